"""What is chosen from a GPU's description, with a stand-in for the GPU."""

import types

import jax
import pytest

from ptrjax.devices import hosts
from ptrjax.devices.memory import decoding_chunk, training_chunk
from ptrjax.recipes.networks import compute_dtype
from ptrjax.training import Recipe

TSP100_BYTES = 7.5e9 / 64  # an instance with 100 rollouts in training, through XLA compiled for an H100
PAIRS100_BYTES = 3.94e6  # decoding an asymmetric TSP from every start, through XLA compiled for a CPU


@pytest.fixture
def gpus(monkeypatch):
    def install(*limits, capability="9.0"):
        def device(limit):
            stats = limit and {"bytes_limit": int(limit)}
            return types.SimpleNamespace(platform="gpu", compute_capability=capability, memory_stats=lambda: stats)

        monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
        monkeypatch.setattr(jax, "local_devices", lambda: [device(x) for x in limits])

    return install


@pytest.mark.parametrize("limit", [1e9, 3e9, 6e9, 12e9])
def test_a_training_chunk_fits_the_gpu_and_uses_it(gpus, limit):
    gpus(limit)
    assert limit / 4 < training_chunk(100, 100) * TSP100_BYTES < limit / 2


@pytest.mark.parametrize("limit", [1e9, 3e9, 6e9])
def test_a_decoding_chunk_has_room_for_embedded_pairs(gpus, limit):
    gpus(limit)
    assert limit / 4 < decoding_chunk(100, 100) * PAIRS100_BYTES < limit / 2


def test_chunks_follow_the_smallest_gpu_of_any_host(gpus, monkeypatch):
    def chunks(*limits):
        gpus(*limits)
        return training_chunk(100, 100), decoding_chunk(100, 100)

    small = chunks(3e9)
    assert chunks(60e9) == (134, 1024)
    assert small == chunks(60e9, 3e9) == (10, 234)
    assert chunks(None) == chunks(6e9)
    assert chunks(1e6) == (1, 1)
    monkeypatch.setattr(hosts, "max_over_hosts", lambda value: max(value, -3e9))
    assert chunks(60e9) == small


@pytest.mark.parametrize(
    ("capability", "dtype"),
    [("6.1", "float32"), ("7.5", "float32"), ("8.0", "bfloat16"), ("10.0", "bfloat16"), ("gfx90a", "bfloat16")],
)
def test_bfloat16_is_the_default_from_compute_capability_8(gpus, capability, dtype):
    gpus(6e9, capability=capability)
    assert compute_dtype(Recipe()) == dtype
    assert compute_dtype(Recipe(precision="bfloat16")) == "bfloat16"
