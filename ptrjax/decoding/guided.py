"""Simulation-guided beam search (Choo et al., 2022): a beam that is ranked by the cost of finishing each prefix."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.base import NONE
from ptrjax.decoding.best import Best, better, cheapest
from ptrjax.decoding.fused_step import fused_choose
from ptrjax.decoding.loop import run_loop, seeds_from
from ptrjax.decoding.policy import BoundPolicy
from ptrjax.decoding.rollout import policy_stepper
from ptrjax.kernels import noise
from ptrjax.tasks import Task
from ptrjax.tasks.rules import is_new

BRANCHING = 3  # the children of each prefix that are tried


def guided_search(policy: BoundPolicy, task: Task, first_moves: Array | None, width: int, keys: Array | None) -> Best:
    """At each step, finishes each prefix's likeliest children and keeps the `width` whose finished paths cost least.

    Args:
        policy: the network, bound to B instances.
        task: gives the cost.
        first_moves: [B, width], or None to let the network choose.
        width: of the beam.
        keys: [B], to finish the paths by sampling; without them, greedily.
    """
    walker = policy.walker
    batch, num_steps = len(walker.mask), walker.max_steps
    branching, rows = min(BRANCHING, walker.mask.shape[1]), jnp.arange(batch)[:, None]
    stepper, state = policy_stepper(policy, width)
    finisher = stepper._replace(choose=fused_choose(policy, width * branching, 1.0))
    seeds = seeds_from(keys, batch, width * branching)

    def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        depth, state, prefixes, alive, best = carry
        scores, allowed, _ = stepper.score(state)
        scores, children = lax.top_k(jnp.where(allowed & alive[..., None], scores, -jnp.inf), branching)
        children, exists = children.reshape(batch, -1), scores.reshape(batch, -1) > -jnp.inf
        state, prefixes = jax.tree.map(lambda x: jnp.repeat(x, branching, axis=1), (state, prefixes))
        state, prefixes = stepper.advance(state, children), prefixes.at[:, :, depth].set(children)
        ends = run_loop(finisher, state, num_steps, seeds=None if seeds is None else noise.step_seed(seeds, depth))
        paths = jnp.where(jnp.arange(num_steps) <= depth, prefixes, jnp.roll(ends.choices, depth + 1, axis=2))
        in_time = (ends.choices >= 0).sum(-1) + depth < num_steps
        costs = jnp.where(exists & ends.feasible & in_time, walker.each(task.cost, paths), jnp.inf)
        # A prefix that was not finished feasibly may still lead somewhere, so it ranks last but stays.
        ranks = jnp.where(exists & ~stepper.done(state), jnp.minimum(costs, jnp.finfo(costs.dtype).max), jnp.inf)
        ranks, kept = lax.top_k(-ranks, width)
        state, prefixes = jax.tree.map(lambda x: x[rows, kept], (state, prefixes))
        return depth + 1, state, prefixes, ranks > -jnp.inf, better(best, cheapest(Best(paths, costs)))

    prefixes, alive = jnp.full((batch, width, num_steps), NONE), ~stepper.done(state)
    if first_moves is None:
        alive &= jnp.arange(width) == 0
    else:
        state, prefixes = stepper.advance(state, jnp.maximum(first_moves, 0)), prefixes.at[:, :, 0].set(first_moves)
        alive &= (first_moves >= 0) & jax.vmap(is_new)(first_moves) & ~stepper.done(state)
    start = jnp.int32(first_moves is not None), state, prefixes, alive, Best(prefixes[:, 0], jnp.full(batch, jnp.inf))
    return lax.while_loop(lambda carry: (carry[0] < num_steps) & carry[3].any(), step, start)[-1]
