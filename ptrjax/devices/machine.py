"""This machine: its cores, its cache folder and its fastest dtype."""

import contextlib
import os
import tempfile
from pathlib import Path

import jax

_MOST_CPU_DEVICES = 16


def num_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cache_folder() -> Path | None:
    """ptrjax's folder in `$XDG_CACHE_HOME` or `~/.cache`, made if need be. None if it cannot be written."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "ptrjax").expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):  # the second is for a user who has no home
        return None
    return folder


def use_all_cores() -> None:
    """Makes each CPU core a JAX device, which is faster for these small operations than one threaded device.

    It has no effect once JAX has computed anything, or if the number of devices is set. The commands, `train`, `load`
    and `solve` call it themselves.
    """
    is_set = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] < 0 and not is_set:
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(num_cores(), _MOST_CPU_DEVICES))


def device_dtype() -> str:
    """bfloat16 where it is fast: not on a CPU, nor on an NVIDIA GPU from before compute capability 8.0."""
    device = jax.local_devices()[0]
    major = str(getattr(device, "compute_capability", "")).partition(".")[0]  # AMD's are names, such as gfx90a
    return "float32" if device.platform == "cpu" or (major.isdigit() and int(major) < 8) else "bfloat16"
