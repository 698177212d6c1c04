"""The decode loop as one kernel launch, for the networks and rules that allow it."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.base import Item, Position
from ptrjax.decoding.policy import BoundPolicy
from ptrjax.decoding.walker import Walker
from ptrjax.kernels.attention.api import pallas_objection
from ptrjax.kernels.dispatch import Backend, Call, choose, pallas_backend
from ptrjax.kernels.rollout.base import RolloutOptions, RuleInputs
from ptrjax.kernels.rollout.elementwise import objection
from ptrjax.nets.fused import fused_call
from ptrjax.tasks import ElementwiseRule

MAX_ITEMS = 1024  # beyond it, gathering a pair table by products costs more than the rest of a step


def fused_roll_out(
    policy: BoundPolicy, num_rollouts: int, seeds: Array | None, forced: Array | None, temperature: float
) -> tuple[Array, Array, Position] | None:
    """The choices, feasibility and positions; or None if the scan is to run, with kernels inside its steps or not."""
    fusable, walker, rule = policy.fusable, policy.walker, policy.walker.rule
    is_elementwise = isinstance(rule, ElementwiseRule) and rule.is_purely_elementwise()
    if not fusable or not is_elementwise or walker.mask.shape[1] > MAX_ITEMS:
        return None
    tables = lax.stop_gradient(fusable.tables)

    def cannot_fuse(call: Call) -> str | None:
        if tables.pointer.dtype != tables.keys.dtype:
            return f"the decoder works in {tables.keys.dtype} and the pointer in {tables.pointer.dtype}"
        return pallas_objection(call) or why_not_fused(walker)

    pallas = pallas_backend("ptrjax.kernels.rollout.pallas:rollout", cannot_fuse, "ptrjax.decoding.selftest:trial_for")
    call = fused_call("rollout", fusable, num_rollouts)
    if choose((pallas, Backend("xla", "")), fusable.implementation, call, (rule, seeds is not None)) is not pallas:
        return None
    settings = RolloutOptions(fusable.num_heads, num_rollouts, walker.max_steps, fusable.clip, temperature)
    forced = None if forced is None else forced.astype(jnp.int32)
    return pallas.load()(tables, _problem(rule, walker), rule, settings, seeds, forced)


def _problem(rule: Any, walker: Walker) -> RuleInputs:
    walks = jax.tree.map(lambda x: x[:, 0], walker.begin(1))
    items = jnp.arange(walker.mask.shape[1])
    values = jax.vmap(rule.item_values)(walker.instances)
    pair_costs = jax.vmap(lambda x: jax.vmap(lambda source: rule.costs_from(x, source, items))(items))(walker.instances)
    return RuleInputs(walker.mask, walks.first, walks.state, values, pair_costs)


def why_not_fused(walker: Walker) -> str | None:
    """What keeps the walker's rule out of the kernel, if anything."""
    rule = walker.rule
    if not isinstance(rule, ElementwiseRule) or not rule.is_purely_elementwise():
        return "it defines allowed, advance or done, which are not elementwise"
    if walker.observes_items:
        return "it defines observe_items, which the kernel cannot show to the pointer"
    problem = jax.eval_shape(lambda: _problem(rule, walker))
    leaves: list[Any] = jax.tree.leaves(problem)
    if odd := {x.dtype.name for x in leaves} - {"bool", "int32", "float32"}:
        return f"a rule's values must be bool, int32 or float32, not {odd.pop()}"
    if any(x.ndim != 1 for x in jax.tree.leaves(problem.state)):
        return "an elementwise rule's state must hold scalars only"
    item = Item(problem.origin, problem.real, problem.pair_costs, problem.values)  # only its dtypes matter
    objections = [objection(function, problem.state, item) for function in (rule.allows, rule.needs, rule.update)]
    return next(filter(None, objections), None) or objection(rule.observe, problem.state)
