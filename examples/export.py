"""Exports a policy through XLA, and calls it with JAX alone: python export.py FILE."""

import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp

import ptrjax
from ptrjax.tasks.tsp import Cities

run = ptrjax.load("tsp", implementation="xla")  # the fused kernels live in ptrjax, so they cannot be exported


def tours(points):
    cities = Cities(points, jnp.ones(points.shape[:2], bool))
    return tuple(ptrjax.decoding.best_path(run.net, run.params, run.task, cities, num_starts=8))


exported = jax.export.export(jax.jit(tours))(jax.ShapeDtypeStruct((1, 8, 2), jnp.float32))
Path(sys.argv[1]).write_bytes(exported.serialize())

ELSEWHERE = """
import sys
import jax, numpy as np

sys.modules["ptrjax"] = None  # so that importing it would fail
tours = jax.export.deserialize(bytearray(open(sys.argv[1], "rb").read()))
angles = np.pi / 4 * np.array([0, 4, 2, 6, 1, 5, 3, 7], np.float32)
(tour,), (length,) = tours.call((1 + np.stack([np.cos(angles), np.sin(angles)], -1))[None] / 2)
print(f"tour {tour} of length {length:.4f}")
"""
subprocess.run([sys.executable, "-c", ELSEWHERE, sys.argv[1]], check=True)
