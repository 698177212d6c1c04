"""What the suite ran on, and the rates that it can reach."""

import functools
import importlib.metadata
import platform
import re
from pathlib import Path

import jax
import jax.numpy as jnp

from benchmarks.suite import on_cpu
from benchmarks.timing import timed
from ptrjax.api.selftest import environment
from ptrjax.devices.machine import num_cores


def description():
    listing = Path("/proc/cpuinfo")
    found = dict(re.findall(r"(model name|cpu family)\s*: (.*)", listing.read_text())) if listing.exists() else {}
    cpu = f"{found.get('model name', platform.processor())}, family {found.get('cpu family')}, {num_cores()} cores"
    return environment() | {"jaxlib": importlib.metadata.version("jaxlib"), "cpu": cpu, "system": platform.platform()}


@functools.cache
def rates(dtype, tiny):
    """A second's worth of each resource, as XLA reaches it on one large operation."""
    size = 64 if tiny else 1024 if on_cpu() else 8192

    def per_second(function, argument, amount):
        jitted = jax.jit(function)
        return 1e3 * amount / timed(lambda: jitted(argument).block_until_ready(), 0.3)["ms"]

    def exponentials(x):
        """Independent ones, which overlap; as tanh, since that is what the additive pointer needs and is no slower."""
        return sum(jnp.tanh(x + number) for number in range(16))

    long = jnp.ones(size * size * (16 if on_cpu() else 4))
    return {
        "products": per_second(lambda x: x @ x, jnp.ones((size, size), dtype), 2 * size**3),
        "bandwidth": per_second(jnp.sum, long, long.nbytes),
        "exponentials": per_second(exponentials, jnp.ones((size, size)), 16 * size**2),
    }


def share_of_limit(work, ms, dtype, tiny):
    """The columns for `work`, which counts what the operation needs of each resource."""
    least, bound = max((amount / rates(dtype, tiny)[name], name) for name, amount in work.items())
    return {"% of limit": 1e5 * least / ms, "limit": bound}
