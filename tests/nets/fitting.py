"""A bare training loop, which compiles in a third of the time of `ptrjax.train`."""

import jax
import optax

from ptrjax.training import Recipe
from tests.support import objective_of, tiny_model


def fit(task, batches, objective="supervised", rate=0.02, **settings):
    """Takes a step on each of `batches` [steps, B, ...], none twice. Gives the mean metrics of the last 20 steps."""
    first, shape = jax.tree.map(lambda x: x[0], batches), jax.tree.leaves(batches)[0].shape[:2]
    net, params = tiny_model(task, instances=first, **settings)
    size = jax.eval_shape(jax.vmap(task.features), first).mask.shape[1]
    gradient_of = jax.grad(objective_of(net, task, Recipe(objective=objective), size), has_aux=True)
    optimizer = optax.adam(optax.linear_schedule(rate, 0, shape[0]))

    def step(state, batch):
        gradient, (metrics, _) = gradient_of(state[0], *batch, ())
        updates, moments = optimizer.update(gradient, state[1])
        return (optax.apply_updates(state[0], updates), moments), metrics

    @jax.jit
    def run(params, batches):
        return jax.lax.scan(
            step, (params, optimizer.init(params)), (batches, jax.random.split(jax.random.key(0), shape))
        )

    metrics = jax.device_get(run(params, batches)[1])
    return {name: x.total[-20:].sum() / x.weight[-20:].sum() for name, x in metrics.items()}


def in_batches(instances, size):
    return jax.tree.map(lambda x: x.reshape(len(x) // size, size, *x.shape[1:]), jax.device_get(instances))
