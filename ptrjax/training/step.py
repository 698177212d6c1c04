"""The jitted training loop: many steps a dispatch, data drawn on the device, the batch spread over all devices."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.sharding import Mesh, PartitionSpec

from ptrjax.base import Instance, Params
from ptrjax.devices.compiling import jit_program
from ptrjax.devices.sharding import AXIS, largest_divisor, mean_over_devices
from ptrjax.recipes.base import TrainConfig
from ptrjax.training.base import Collected, Metrics, Setup, TrainState, chunk_loss
from ptrjax.training.epochs import Slot

# (state, number of steps, progress through the budget at step 0, and per step, data) -> (state, summed metrics)
TrainSteps = Callable[[TrainState, int, float, float, Any], tuple[TrainState, Metrics]]


def make_train_steps(
    setup: Setup, optimizer: optax.GradientTransformationExtraArgs, config: TrainConfig, mesh: Mesh
) -> TrainSteps:
    """Compiles once: the number of steps and the budget are ordinary arguments. The state's buffers are donated.

    Each device adds up the gradients of its chunks of instances.
    """
    algorithm, share = setup.algorithm, config.batch_size // mesh.size
    chunk_size = largest_divisor(share, config.chunk_size or setup.chunk_size)
    num_chunks = share // chunk_size

    def draw(state: TrainState, data: Any, step: Array, row: Array) -> tuple[Instance, Array]:
        run_key = jax.random.wrap_key_data(state.key)
        data_key, key = jax.random.split(jax.random.fold_in(jax.random.fold_in(run_key, step), row))
        return setup.draw(data, Slot(data_key, run_key, step, row)), key

    @jax.jit  # traced once for both its shapes and its use
    def chunk_sums(state: TrainState, data: Any, chunk: Array, earlier: Collected | None) -> tuple[Any, Any]:
        """The loss, gradient, metrics and statistics of a chunk; and what it collected, if a later pass needs that."""
        rows = (lax.axis_index(AXIS) * num_chunks + chunk) * chunk_size + jnp.arange(chunk_size)
        instances, keys = jax.vmap(lambda row: draw(state, data, state.step, row))(rows)
        (loss, (metrics, collected)), gradient = jax.value_and_grad(chunk_loss, 1, has_aux=True)(
            algorithm, state.params, instances, keys, state.algorithm_state, earlier
        )
        return (loss, gradient, metrics, collected.statistics), collected if algorithm.num_passes > 1 else None

    def run(state: TrainState, num_steps: Array, origin: Array, pace: Array, data: Any) -> tuple[TrainState, Metrics]:
        chunks = jnp.arange(num_chunks)
        zeros = optax.tree.zeros_like(jax.eval_shape(chunk_sums, state, data, chunks[0], None)[0])

        def one_pass(state: TrainState, earlier: Collected | None) -> tuple[TrainState, Metrics, Any, Any]:
            def add_chunk(sums: Any, chunk: tuple[Array, Collected | None]) -> tuple[Any, Any]:
                found, collected = chunk_sums(state, data, *chunk)
                return optax.tree.add(sums, found), collected

            (loss, gradient, metrics, statistics), collected = lax.scan(add_chunk, zeros, (chunks, earlier))
            loss, gradient = jax.tree.map(lambda x: x / num_chunks, mean_over_devices((loss, gradient)))
            state = _optimized(state, optimizer, loss, gradient, origin + state.step * pace)
            return state, metrics, statistics, collected

        def step(_: Array, carry: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
            state, metrics, statistics, collected = one_pass(carry[0], None)
            if collected is not None:
                state = lax.fori_loop(1, algorithm.num_passes, lambda _, x: one_pass(x, collected)[0], state)
            if len(state.params) > 1:  # it has collections beside "params"
                rows = lax.axis_index(AXIS) * share + jnp.arange(share)
                instances = jax.vmap(lambda row: draw(state, data, state.step, row)[0])(rows)
                statistics_now = lax.pmean(algorithm.running_statistics(state.params, instances), AXIS)
                state = state._replace(params={**state.params, **statistics_now})
            own = algorithm.update(
                state.algorithm_state,
                state.params,
                state.step + 1,
                lax.psum(statistics, AXIS),
                lambda number, row: draw(state, data, ~number, row)[0],  # no training step has a negative number
            )
            return state._replace(step=state.step + 1, algorithm_state=own), optax.tree.add(carry[1], metrics)

        state, metrics = lax.fori_loop(0, num_steps, step, (state, zeros[2]))
        # Rollouts of a broken network strand and leave the loss finite, so the parameters must speak through it.
        broken = jnp.where(jnp.isfinite(optax.tree.norm(state.params)), 0, jnp.nan)
        metrics["loss"] = metrics["loss"]._replace(total=metrics["loss"].total + broken)
        return state, lax.psum(metrics, AXIS)

    whole = PartitionSpec()
    sharded = jax.shard_map(run, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)
    return jit_program(sharded, donate_argnums=0)


def _optimized(
    state: TrainState, optimizer: optax.GradientTransformationExtraArgs, loss: Array, gradient: Params, progress: Array
) -> TrainState:
    """The state after one update. Flax's other collections, such as frozen batch statistics, are not learnt."""
    frozen = {name: x for name, x in state.params.items() if name != "params"}
    gradient = {**gradient, **optax.tree.zeros_like(frozen)}
    updates, optimizer_state = optimizer.update(
        gradient, state.optimizer_state, state.params, value=loss, step=state.step, progress=progress
    )
    return state._replace(
        params={**optax.apply_updates(state.params, updates), **frozen}, optimizer_state=optimizer_state
    )
