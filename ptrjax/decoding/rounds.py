"""Ways to go on searching, a round at a time. Memory depends on a round's size, and not on how many there are."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.base import Instance, Params
from ptrjax.decoding.best import Best, better, cheapest, in_view, with_costs
from ptrjax.decoding.guided import guided_search
from ptrjax.decoding.policy import BoundPolicy, bind
from ptrjax.decoding.rollout import Paths, roll_out
from ptrjax.nets import Policy
from ptrjax.tasks import Task
from ptrjax.tasks.rules import is_new

DRAWN_AT_ONCE = 64  # samples for each instance


class Turn(NamedTuple):
    """What a round knows of each of B instances."""

    number: Any  # of the round
    seeds: Array
    num_samples: Any  # of this round's that count
    best: Best  # so far
    state: Any

    @property
    def keys(self) -> Array:
        return jax.vmap(lambda seed, number: jax.random.fold_in(jax.random.key(seed), number))(self.seeds, self.number)


@dataclasses.dataclass(frozen=True)
class Sampling:
    """Draws paths. Sample i depends only on the instance's seed and on i."""

    net: Policy
    task: Task
    symmetries: bool
    temperature: float
    top_k: int | None
    top_p: float | None
    size: int = dataclasses.field(default=DRAWN_AT_ONCE, kw_only=True)  # samples that share a pass of the encoder

    def init(self, params: Params, instances: Instance) -> Any:
        """What is kept for each instance from round to round."""
        return ()

    def __call__(self, params: Params, instances: Instance, turn: Turn) -> tuple[Best, Any]:
        """The best paths so far, and the next state."""
        policy = self.bind(params, instances, turn.number)
        return self.in_parts(turn, DRAWN_AT_ONCE, lambda own: (self.best(instances, self.sample(policy, own), own), ()))

    def in_parts(self, turn: Turn, width: int, draw: Callable[[Turn], tuple[Best, Any]]) -> tuple[Best, Any]:
        """Runs the round as turns of `width` samples. `draw` gives a turn's best paths, and the next state."""

        def part(number: Array, carry: tuple[Best, Any]) -> tuple[Best, Any]:
            left = turn.num_samples - number * width
            found, state = draw(Turn(turn.number * (self.size // width) + number, turn.seeds, left, *carry))
            return better(carry[0], found), state

        return lax.fori_loop(0, -(-turn.num_samples.max() // width), part, (turn.best, turn.state))

    def bind(self, params: Params, instances: Instance, numbers: Array) -> BoundPolicy:
        return bind(
            self.net, params, self.task, in_view(self.task, instances, numbers) if self.symmetries else instances
        )

    def first_moves(self, policy: BoundPolicy, turn: Turn, count: int) -> Array | None:
        """The legal first moves in an order of the round's own, and round again if there are fewer than `count`."""
        if not self.task.multi_start:
            return None
        moves = policy.walker.starts(policy.walker.mask.shape[1])

        def pick(moves: Array, key: Array) -> Array:
            is_first = is_new(moves)
            order = jnp.argsort(
                jnp.where(is_first, jax.vmap(lambda x: jax.random.uniform(jax.random.fold_in(key, ~x)))(moves), 1)
            )
            return moves[order[jnp.arange(count) % is_first.sum()]]

        return jax.vmap(pick)(moves, turn.keys)

    def sample(self, policy: BoundPolicy, turn: Turn) -> Paths:
        moves = self.first_moves(policy, turn, DRAWN_AT_ONCE)
        return roll_out(
            policy,
            DRAWN_AT_ONCE,
            key=turn.keys,
            forced=None if moves is None else moves[..., None],
            temperature=self.temperature,
            top_k=self.top_k,
            top_p=self.top_p,
        )

    def best(self, instances: Instance, paths: Paths, turn: Turn) -> Best:
        counted = paths.feasible & (jnp.arange(DRAWN_AT_ONCE) < turn.num_samples[:, None])
        return cheapest(with_costs(self.task, instances, paths._replace(feasible=counted)))


@dataclasses.dataclass(frozen=True)
class Guided(Sampling):
    """A simulation-guided beam search from new first moves, and in the next symmetric view."""

    width: int

    def __call__(self, params: Params, instances: Instance, turn: Turn) -> tuple[Best, Any]:
        policy = self.bind(params, instances, turn.number)
        keys = None if self.task.multi_start else turn.keys  # else every round would be the same
        found = guided_search(policy, self.task, self.first_moves(policy, turn, self.width), self.width, keys)
        return better(turn.best, found), ()
