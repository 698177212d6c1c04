"""Whether this installation computes the right numbers."""

import importlib.metadata
import platform
from collections.abc import Iterator
from typing import NamedTuple

import jax

from ptrjax.decoding.cases import ROLLOUT_CHECKS, RolloutCase
from ptrjax.kernels import Implementation, pallas_obstacle
from ptrjax.kernels.cases import CHECKS, TOLERANCES, Case


class KernelCheck(NamedTuple):
    name: str
    implementation: Implementation
    error: float  # the worst over outputs and gradients, relative to each one's largest magnitude
    tolerance: float

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance


def environment() -> dict[str, str]:
    versions = {
        name: importlib.metadata.version(name) for name in ("ptrjax", "jax", "flax", "optax", "orbax-checkpoint")
    }
    obstacle = pallas_obstacle()
    return versions | {
        "python": platform.python_version(),
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        "kernels": f"not used, so everything runs through XLA: {obstacle}" if obstacle else "available",
    }


def check() -> Iterator[KernelCheck]:
    """Runs each kernel against its definition in full float32. Where kernels cannot run, it runs XLA's version."""
    implementation: Implementation = "xla" if pallas_obstacle() else "pallas"
    case: Case | RolloutCase
    for case in (*CHECKS, *(ROLLOUT_CHECKS if implementation == "pallas" else ())):
        # With XLA, a float32 case would be compared with itself.
        if implementation == "pallas" or case.dtype != "float32":
            yield KernelCheck(str(case), implementation, case.error(implementation), TOLERANCES[case.dtype])
