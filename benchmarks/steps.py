"""Timing the jitted training loop."""

import time

import jax
import numpy as np

from benchmarks.timing import median_ms
from ptrjax.training import sharding


def training_step(trainer):
    """Milliseconds a step, the optimiser and data included; compile seconds; temporary MB on a device."""
    state, data = sharding.replicate((trainer.initial_state(), trainer.lesson.data), trainer.mesh)
    steps = 1 if jax.default_backend() == "cpu" else 20
    start = time.perf_counter()
    program = trainer.train_steps.lower(state, steps, 0.0, 0.0, data).compile()
    compile_seconds = time.perf_counter() - start

    def run():
        nonlocal state
        state, metrics = jax.block_until_ready(program(state, steps, 0.0, 0.0, data))
        assert np.isfinite(metrics["loss"].total)

    return median_ms(run) / steps, compile_seconds, program.memory_analysis().temp_size_in_bytes / 1e6
