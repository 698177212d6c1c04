"""The decode loop as one kernel launch, for the networks and rules that allow it."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.base import Item, Position
from ptrjax.decoding.walker import Walker
from ptrjax.kernels.attention.api import pallas_objection
from ptrjax.kernels.dispatch import Backend, Call, choose, pallas_backend
from ptrjax.kernels.rollout.base import Network, Problem, Settings
from ptrjax.kernels.rollout.elementwise import objection
from ptrjax.nets import ClippedDotPointer, GlimpseDecoder, Memory, PointerNet
from ptrjax.tasks import ElementwiseRule

MAX_ITEMS = 1024  # beyond it, gathering a pair table by products costs more than the rest of a step


def fused_roll_out(
    net: PointerNet,
    memory: Memory,
    walker: Walker,
    num_rollouts: int,
    seeds: Array | None,
    forced: Array | None,
    temperature: float,
) -> tuple[Array, Array, Position] | None:
    """The choices, feasibility and positions; or None if the scan is to run, with kernels inside its steps or not."""
    decoder, rule = net.decoder, walker.rule
    if type(decoder) is not GlimpseDecoder or type(net.pointer) is not ClippedDotPointer:
        return None
    if not isinstance(rule, ElementwiseRule) or not rule.is_purely_elementwise() or walker.mask.shape[1] > MAX_ITEMS:
        return None
    pointer_keys, bias = memory.pointer
    network = lax.stop_gradient(Network(**memory.decoder._asdict(), pointer=pointer_keys, bias=bias))
    (batch, num_items, width), dtype = network.keys.shape, network.keys.dtype
    sizes = {"batch": batch, "steps": num_rollouts, "items": num_items, "width": width, "heads": decoder.num_heads}

    def cannot_fuse(call: Call) -> str | None:
        if pointer_keys.dtype != dtype:
            return f"the decoder works in {dtype} and the pointer in {pointer_keys.dtype}"
        return pallas_objection(call) or why_not_fused(walker)

    pallas = pallas_backend("ptrjax.kernels.rollout.pallas:rollout", cannot_fuse, "ptrjax.decoding.selftest:trial_for")
    backends = pallas, Backend("xla", "")
    backend = choose(backends, decoder.implementation, Call("rollout", dtype.name, sizes), (rule, seeds is not None))
    if backend.name == "xla":
        return None
    settings = Settings(decoder.num_heads, num_rollouts, walker.max_steps, net.pointer.clip, temperature)
    forced = None if forced is None else forced.astype(jnp.int32)
    return backend.load()(network, _problem(rule, walker), rule, settings, seeds, forced)


def _problem(rule: ElementwiseRule, walker: Walker) -> Problem:
    walks = jax.tree.map(lambda x: x[:, 0], walker.begin(1))
    values, pair_costs = jax.vmap(lambda x: (rule.item_values(x), rule.pair_costs(x)))(walker.instances)
    return Problem(walker.mask, walks.first, walks.state, values, pair_costs)


def why_not_fused(walker: Walker) -> str | None:
    """What keeps the walker's rule out of the kernel, if anything."""
    rule = walker.rule
    if not isinstance(rule, ElementwiseRule) or not rule.is_purely_elementwise():
        return "it defines allowed, advance or done, which are not elementwise"
    problem = jax.eval_shape(lambda: _problem(rule, walker))
    leaves: list[Any] = jax.tree.leaves(problem)
    if odd := {x.dtype.name for x in leaves} - {"bool", "int32", "float32"}:
        return f"a rule's values must be bool, int32 or float32, not {odd.pop()}"
    if any(x.ndim != 1 for x in jax.tree.leaves(problem.state)):
        return "an elementwise rule's state must hold scalars only"
    item = Item(problem.origin, problem.real, problem.pair_costs, problem.values)  # only its dtypes matter
    objections = [objection(function, problem.state, item) for function in (rule.allows, rule.needs, rule.update)]
    return next(filter(None, objections), None) or objection(rule.observe, problem.state)
