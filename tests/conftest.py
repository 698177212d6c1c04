import gc
import os
import re
from pathlib import Path

import jax
import pytest
from jax.experimental.compilation_cache import compilation_cache as compilation_cache_module

from ptrjax import kernels

jax.config.update("jax_num_cpu_devices", 2)  # so that training and evaluation really shard

# The level of `jit_program`. Level 0 would compile faster still, but JAX 0.12.2 then decodes forced choices wrongly.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=2")
os.environ.setdefault("PJRT_NPROC", "5")  # the interpreter needs a thread for the launch and each warpgroup

gc.set_threshold(50_000)  # tracing makes a great many objects

# With a worker for each core, XLA's further threads would only get in each other's way.
if hasattr(os, "sched_getaffinity") and "PYTEST_XDIST_WORKER" in os.environ:
    cores = sorted(os.sched_getaffinity(0))
    if int(os.environ["PYTEST_XDIST_WORKER_COUNT"]) == len(cores):
        os.sched_setaffinity(0, {cores[int(os.environ["PYTEST_XDIST_WORKER"].removeprefix("gw")) % len(cores)]})

SHARED = Path(__file__).resolve().parents[2] / "shared"
_THOROUGH = Path(__file__).with_name("thorough.txt")


@pytest.fixture(scope="session")
def shared():
    """Third-party data and parity vectors, which are kept beside the repository."""
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory, worker_id):
    """A new one, which the workers and the processes that they start share. `.ci/run` names one for all its runs."""
    base = tmp_path_factory.getbasetemp()
    folder = os.environ.get("PTRJAX_TEST_CACHE") or (base if worker_id == "master" else base.parent) / "compiled"
    settings = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0.0,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            jax.config.update(name, value)
            patch.setenv(name.upper(), str(value))
        compilation_cache_module.reset_cache()
        yield


@pytest.fixture(scope="module", autouse=True)
def release_programs():
    yield
    jax.clear_caches()


def _offline(mode):
    with kernels.offline(mode):
        if obstacle := kernels.pallas_obstacle():
            give_up = pytest.fail if os.environ.get("PTRJAX_REQUIRE_KERNELS") else pytest.skip
            give_up(f"Pallas kernels: {obstacle}")
        yield


@pytest.fixture
def lowering():
    yield from _offline("lower")


@pytest.fixture
def run_kernels():
    """On a GPU that can run the kernels, runs them there. Elsewhere interprets them, and fails on a data race."""
    yield from _offline("interpret") if kernels.pallas_obstacle() else [None]


@pytest.fixture(params=["pallas", "numba"])
def implementation(request):
    """Each kind of kernel."""
    if request.param == "pallas":
        request.getfixturevalue("run_kernels")
    elif jax.default_backend() != "cpu":
        pytest.skip("the Numba kernels run on a CPU only")
    return request.param


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all that has been imported


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    patterns = [line for line in _THOROUGH.read_text().splitlines() if line and not line.startswith("#")]
    is_thorough = re.compile("|".join(patterns)).search
    for item in items:
        if is_thorough(item.nodeid):
            item.add_marker("thorough")
            item.add_marker("slow")
        if "shared" in item.fixturenames:  # parity vectors and real files
            item.add_marker("slow")
        if {"lowering", "run_kernels", "implementation"} & set(item.fixturenames):
            item.add_marker("kernels")
            parameters = item.callspec.params if hasattr(item, "callspec") else {}
            if parameters.get("implementation") != "numba":
                item.add_marker("slow")
