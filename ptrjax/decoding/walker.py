"""A task's rule, applied to every rollout of a batch."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.base import NONE, Instance, Position
from ptrjax.tasks import Rule, Walk


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Walker:
    """Walks are [B, R], over instances [B] whose real items `mask` [B, N] marks."""

    rule: Rule = dataclasses.field(metadata={"static": True})
    instances: Instance
    mask: Array

    @property
    def max_steps(self) -> int:
        return self.rule.max_steps(self.mask.shape[1])

    @property
    def num_states(self) -> int:
        return jax.eval_shape(lambda: self.position(self.begin(1))).state.shape[-1]

    def each(self, function: Callable[..., Any], *per_rollout: Any) -> Any:
        """`function(instance, *arguments)` for every rollout."""
        return jax.vmap(lambda instance, *x: jax.vmap(lambda *y: function(instance, *y))(*x))(
            self.instances, *per_rollout
        )

    def begin(self, num_rollouts: int) -> Walk:
        def one(instance: Instance, real: Array) -> Walk:
            origin = jnp.asarray(self.rule.origin(instance), jnp.int32)
            chosen = ~real | (jnp.arange(len(real)) == origin)
            return Walk(real, chosen, origin, origin, jnp.int32(0), self.rule.initial(instance))

        walks = jax.vmap(one)(self.instances, self.mask)
        return jax.tree.map(lambda x: jnp.broadcast_to(x[:, None], (len(x), num_rollouts, *x.shape[1:])), walks)

    def position(self, walks: Walk) -> Position:
        def one(instance: Instance, walk: Walk) -> Position:
            state = jnp.array(self.rule.observe(walk.state), jnp.float32)
            return Position(walk.first, walk.last, walk.among_real(self.rule.allowed(instance, walk)), state)

        return self.each(one, walks)

    def advance(self, walks: Walk, choices: Array) -> Walk:
        def one(instance: Instance, walk: Walk, choice: Array) -> Walk:
            chosen = walk.chosen | (jnp.arange(len(walk.chosen)) == choice)
            first = jnp.where(walk.first == NONE, choice, walk.first)
            return Walk(walk.real, chosen, first, choice, walk.length + 1, self.rule.advance(instance, walk, choice))

        return self.each(one, walks, choices)

    def done(self, walks: Walk) -> Array:
        return self.each(self.rule.done, walks)

    def starts(self, num_rollouts: int) -> Array:
        """[B, R] first moves. Fewer rollouts than legal moves spread evenly over them; more go round again."""
        walks = self.begin(1)
        legal = (self.each(self.rule.first_moves, walks) & self.position(walks).allowed)[:, 0]
        count = legal.sum(-1, keepdims=True)
        rollout = jnp.arange(num_rollouts)
        rank = jnp.where(count > num_rollouts, rollout * count // num_rollouts, rollout % jnp.maximum(count, 1))
        return jnp.where(count > 0, (legal.cumsum(-1)[:, None] <= rank[..., None]).sum(-1), NONE).astype(jnp.int32)
