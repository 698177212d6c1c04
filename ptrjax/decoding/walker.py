"""A task's rule, applied to every rollout of a batch."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from ptrjax.base import NONE, Instance, Position
from ptrjax.tasks import Rule, Walk


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Walker:
    """A task's rule, bound to a batch of B instances, which applies it to R rollouts of each at once.

    The `walks` that its methods take and return are a `tasks.Walk` with the leading axes [B, R].

    Attributes:
        rule: the task's rule.
        instances: the batch.
        mask: [B, N], true for real items.
        looks_ahead: whether a position has the rule's `outlook`.
    """

    rule: Rule = dataclasses.field(metadata={"static": True})
    instances: Instance
    mask: Bool[Array, "B N"]
    looks_ahead: bool = dataclasses.field(default=False, metadata={"static": True})

    @property
    def max_steps(self) -> int:
        """The rule's upper bound T on a path's length."""
        return self.rule.max_steps(self.mask.shape[1])

    @property
    def num_states(self) -> int:
        """The number of scalars that the rule's `observe` gives."""
        return jax.eval_shape(lambda: self.position(self.begin(1))).state.shape[-1]

    @property
    def observes_items(self) -> bool:
        """Whether the rule's `observe_items` gives anything, which the fused kernels could not see."""
        return bool(jax.tree.leaves(jax.eval_shape(lambda: self.each(self.rule.observe_items, self.begin(1)))))

    def each(self, function: Callable[..., Any], *per_rollout: Any) -> Any:
        """Calls `function` for each rollout, with its instance and its entries of the [B, R] pytrees `per_rollout`."""
        mapped = jax.vmap(lambda instance, *x: jax.vmap(lambda *y: function(instance, *y))(*x))
        return mapped(self.instances, *per_rollout)

    def begin(self, num_rollouts: int) -> Walk:
        """Returns `num_rollouts` walks for each instance that have made no choice yet."""

        def one(instance: Instance, real: Array) -> Walk:
            origin = jnp.asarray(self.rule.origin(instance), jnp.int32)
            chosen = ~real | (jnp.arange(len(real)) == origin)
            return Walk(real, chosen, origin, origin, jnp.int32(0), self.rule.initial(instance))

        walks = jax.vmap(one)(self.instances, self.mask)
        return jax.tree.map(lambda x: jnp.broadcast_to(x[:, None], (len(x), num_rollouts, *x.shape[1:])), walks)

    def position(self, walks: Walk) -> Position:
        """Returns what the network observes of each walk, including the items that are allowed next."""

        def one(instance: Instance, walk: Walk) -> Position:
            state = jnp.array(self.rule.observe(walk.state), jnp.float32)
            allowed = walk.among_real(self.rule.allowed(instance, walk))
            item_state = _item_state(self.rule, instance, walk, allowed)
            outlook = self.rule.outlook(instance, walk) if self.looks_ahead else None
            return Position(walk.first, walk.last, allowed, state, item_state, outlook)

        return self.each(one, walks)

    def advance(self, walks: Walk, choices: Int[Array, "B R"]) -> Walk:
        """Returns the walks after each has taken its item in `choices` [B, R]."""

        def one(instance: Instance, walk: Walk, choice: Array) -> Walk:
            chosen = walk.chosen | (jnp.arange(len(walk.chosen)) == choice)
            first = jnp.where(walk.first == NONE, choice, walk.first)
            return Walk(walk.real, chosen, first, choice, walk.length + 1, self.rule.advance(instance, walk, choice))

        return self.each(one, walks, choices)

    def done(self, walks: Walk) -> Bool[Array, "B R"]:
        """Returns whether each walk has ended, [B, R]."""
        return self.each(self.rule.done, walks)

    def starts(self, num_rollouts: int) -> Int[Array, "B R"]:
        """Returns a first move for each of `num_rollouts` rollouts, [B, R], for multi-start decoding.

        With fewer rollouts than legal first moves, they are spread evenly over those. With more, the moves repeat.
        """
        walks = self.begin(1)
        legal = (self.each(self.rule.first_moves, walks) & self.position(walks).allowed)[:, 0]
        count = legal.sum(-1, keepdims=True)
        rollout = jnp.arange(num_rollouts)
        rank = jnp.where(count > num_rollouts, rollout * count // num_rollouts, rollout % jnp.maximum(count, 1))
        return jnp.where(count > 0, (legal.cumsum(-1)[:, None] <= rank[..., None]).sum(-1), NONE).astype(jnp.int32)


def _item_state(rule: Rule, instance: Instance, walk: Walk, allowed: Array) -> Array | None:
    columns = rule.observe_items(instance, walk)
    if not isinstance(columns, tuple | list) or any(jnp.shape(x) != allowed.shape for x in columns):
        found = jax.tree.map(lambda x: list(jnp.shape(x)), columns)
        found = f"a single array {found}" if hasattr(columns, "shape") else found
        raise ValueError(f"The rule's observe_items must give a tuple of arrays [{len(allowed)}], not {found}")
    return jnp.where(allowed[:, None], jnp.stack(columns, -1, dtype=jnp.float32), 0) if columns else None
