"""The jitted training loop: many steps a dispatch, data drawn on the device, the batch spread over all devices."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.sharding import Mesh, PartitionSpec

from ptrjax.base import Instance, Params
from ptrjax.devices.sharding import AXIS, largest_divisor, mean_over_devices
from ptrjax.recipes.base import TrainConfig
from ptrjax.training.algorithms.objectives import FOR_BASELINE
from ptrjax.training.base import Metrics, Setup, TrainState
from ptrjax.training.epochs import Slot
from ptrjax.training.optimizers import rate_factor

# (state, number of steps, progress through the budget at step 0, and per step, data) -> (state, summed metrics)
TrainSteps = Callable[[TrainState, int, float, float, Any], tuple[TrainState, Metrics]]


def make_train_steps(
    lesson: Setup, optimizer: optax.GradientTransformationExtraArgs, recipe: TrainConfig, mesh: Mesh
) -> TrainSteps:
    """Compiles once: the number of steps and the budget are ordinary arguments. The state's buffers are donated.

    Each device adds up the gradients of its chunks of instances.
    """
    share = recipe.batch_size // mesh.size
    chunk_size = largest_divisor(share, recipe.chunk_size or lesson.chunk_size)
    num_chunks = share // chunk_size

    def draw(state: TrainState, data: Any, step: Array, row: Array) -> tuple[Instance, Array]:
        run_key = jax.random.wrap_key_data(state.key)
        data_key, key = jax.random.split(jax.random.fold_in(jax.random.fold_in(run_key, step), row))
        return lesson.draw(data, Slot(data_key, run_key, step, row)), key

    @jax.jit  # traced once for both its shapes and its use
    def chunk_gradient(state: TrainState, chunk: Array, data: Any) -> tuple[tuple[Array, Metrics], Params]:
        rows = chunk * chunk_size + jnp.arange(chunk_size)
        instances, keys = jax.vmap(lambda row: draw(state, data, state.step, row))(rows)
        return jax.value_and_grad(lesson.objective, has_aux=True)(state.params, instances, keys, state.baseline)

    def run(state: TrainState, num_steps: Array, origin: Array, pace: Array, data: Any) -> tuple[TrainState, Metrics]:
        first_chunk = lax.axis_index(AXIS) * num_chunks
        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(chunk_gradient, state, first_chunk, data))

        def step(_: Array, carry: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
            state, sums = carry
            (loss, metrics), gradient = lax.fori_loop(
                0,
                num_chunks,
                lambda chunk, sums: jax.tree.map(jnp.add, sums, chunk_gradient(state, first_chunk + chunk, data)),
                zeros,
            )
            loss, gradient = jax.tree.map(lambda x: x / num_chunks, mean_over_devices((loss, gradient)))
            # Flax's other collections, such as frozen batch statistics, are not learnt.
            frozen = {name: x for name, x in state.params.items() if name != "params"}
            gradient = {**gradient, **optax.tree.zeros_like(frozen)}
            updates, optimizer_state = optimizer.update(gradient, state.optimizer_state, state.params, value=loss)
            factor = rate_factor(recipe, state.step, origin + state.step * pace)
            params = {**jax.tree.map(lambda x, update: x + factor * update, state.params, updates), **frozen}
            baseline = lesson.baseline.update(
                state.baseline,
                params,
                state.step + 1,
                metrics.get(FOR_BASELINE),
                lambda number, row: draw(state, data, ~number, row)[0],  # no training step has a negative number
            )
            state = TrainState(params, optimizer_state, state.key, state.step + 1, baseline)
            return state, jax.tree.map(jnp.add, sums, metrics)

        state, metrics = lax.fori_loop(0, num_steps, step, (state, zeros[0][1]))
        metrics.pop(FOR_BASELINE, None)
        # Rollouts of a broken network strand and leave the loss finite, so the parameters must speak through it.
        broken = jnp.where(jnp.isfinite(optax.tree.norm(state.params)), 0, jnp.nan)
        metrics["loss"] = metrics["loss"]._replace(total=metrics["loss"].total + broken)
        return state, lax.psum(metrics, AXIS)

    whole = PartitionSpec()
    return jax.jit(jax.shard_map(run, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False), donate_argnums=0)
