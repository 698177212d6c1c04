"""Which GPU the kernels are traced for, and what keeps them from running on it."""

from contextlib import AbstractContextManager
from typing import Any, Literal

import jax

Capability = tuple[int, int]  # NVIDIA's compute capability
Mode = Literal["interpret", "lower"]

AMPERE, HOPPER = (8, 0), (9, 0)
_OLDEST_JAX = (0, 11, 2)
_INSTALL = 'for a GPU, run `pip install ".[cuda13]"` or `".[cuda12]"` in the source folder'
_pretence = jax.make_user_context(None)  # a mode and a capability


def offline(mode: Mode) -> AbstractContextManager[Any]:
    """Lets `implementation="pallas"` or `"cudnn"` be used without a GPU, for testing. They are traced for an H100.

    Args:
        mode: under "interpret", the Pallas kernels run on the CPU, slowly and with race detection (JAX 0.12 or later),
            and JAX's plain attention stands in for cuDNN's. Under "lower", the Pallas kernels can be lowered or
            compiled for CUDA, but not run.

    Returns:
        A context manager, within which the mode holds.
    """
    return offline_for(mode, HOPPER)


def offline_for(mode: Mode, capability: Capability) -> AbstractContextManager[Any]:
    """`offline` for any GPU. To lower, Mosaic must be told of the GPU too, as `benchmarks/targets.py` does."""
    return _pretence((mode, capability))


def is_offline() -> bool:
    return _pretence.value is not None


def interpreting() -> bool:
    return is_offline() and _pretence.value[0] == "interpret"


def capability() -> Capability:
    """That of the GPU, or (0, 0) on a device that is not NVIDIA's."""
    if is_offline():
        return _pretence.value[1]
    major, _, minor = str(getattr(jax.local_devices()[0], "compute_capability", "")).partition(".")
    return (int(major), int(minor)) if major.isdigit() else (0, 0)  # AMD's are names, such as gfx90a


def pallas_obstacle() -> str | None:
    """Returns the reason why the Pallas kernels cannot all run in this process, or None if they can."""
    return _mosaic_obstacle(capability() == HOPPER, "a Hopper GPU (H100 or H200)")


def portable_obstacle() -> str | None:
    """`pallas_obstacle` for a kernel that leaves its products and copies to `mosaic.instructions`."""
    return _mosaic_obstacle(capability()[0] in (8, 9, 12), "an NVIDIA GPU of compute capability 8, 9 or 12")


def cudnn_obstacle() -> str | None:
    """Returns the reason why cuDNN's attention cannot run in this process, or None if it can."""
    return _device_obstacle(capability() >= AMPERE, "an NVIDIA GPU of compute capability 8.0 or more")


def _mosaic_obstacle(suits: bool, needed: str) -> str | None:
    oldest = (0, 12, 0) if interpreting() else _OLDEST_JAX
    if jax.__version_info__ < oldest:
        return f"they need JAX {'.'.join(map(str, oldest))} or later, and this is {jax.__version__} ({_INSTALL})"
    return _device_obstacle(suits, needed)


def _device_obstacle(suits: bool, needed: str) -> str | None:
    if not suits:
        device = jax.local_devices()[0]
        hint = f" ({_INSTALL})" if device.platform == "cpu" else ""
        return f"they need {needed}, and the device is {device.device_kind}{hint}"
    if getattr(jax.config, "jax_default_matmul_precision", None) in ("highest", "float32", "F32_F32_F32"):
        return "the matrix units have no full float32 product, which jax_default_matmul_precision asks for"
    return None
