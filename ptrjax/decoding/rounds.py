"""Ways to go on searching, a round at a time. Memory depends on a round's size, and not on how many there are."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.base import NONE, Instance, Params
from ptrjax.decoding.best import Best, cheapest, in_view, with_costs
from ptrjax.decoding.guided import guided_search
from ptrjax.decoding.policy import BoundPolicy, bind
from ptrjax.decoding.rollout import Paths, roll_out
from ptrjax.nets import Memory, Policy
from ptrjax.tasks import Task
from ptrjax.tasks.rules import is_new

ROUND_SIZE = 64  # samples for each instance
_ADAPTING_RATE = 0.005
_IMITATION = 0.02  # the weight of the best path so far, beside advantages of unit spread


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

    def init(self, params: Params, instances: Instance) -> Any:
        """What is kept for each instance from round to round."""
        return ()

    def __call__(self, params: Params, instances: Instance, turn: Turn) -> tuple[Best, Any]:
        """The round's best paths, and the next state."""
        paths = self.sample(self.bind(params, instances, turn.number), turn)
        return self.best(instances, paths, turn), ()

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

    def sample(self, policy: BoundPolicy, turn: Turn, forced: Array | None = None) -> Paths:
        if forced is None and (moves := self.first_moves(policy, turn, ROUND_SIZE)) is not None:
            forced = moves[..., None]
        return roll_out(
            policy,
            ROUND_SIZE,
            key=turn.keys,
            forced=forced,
            temperature=self.temperature,
            top_k=self.top_k,
            top_p=self.top_p,
        )

    def best(self, instances: Instance, paths: Paths, turn: Turn) -> Best:
        counted = paths.feasible & (jnp.arange(ROUND_SIZE) < turn.num_samples[:, None])
        return cheapest(with_costs(self.task, instances, paths._replace(feasible=counted)))


@dataclasses.dataclass(frozen=True)
class Guided(Sampling):
    """A simulation-guided beam search from new first moves, and in the next symmetric view."""

    width: int

    def __call__(self, params: Params, instances: Instance, turn: Turn) -> tuple[Best, Any]:
        policy = self.bind(params, instances, turn.number)
        keys = None if self.task.multi_start else turn.keys  # else every round would be the same
        return guided_search(policy, self.task, self.first_moves(policy, turn, self.width), self.width, keys), ()


class Adapting(Sampling):
    """Efficient active search (Hottung et al., 2022): tunes each instance's own pointer keys on its samples."""

    def init(self, params: Params, instances: Instance) -> Any:
        tuned = _tunable(bind(self.net, params, self.task, instances).memory)
        return jax.vmap(lambda x: (zeros := jax.tree.map(jnp.zeros_like, x), _optimizer().init(zeros)))(tuned)

    def __call__(self, params: Params, instances: Instance, turn: Turn) -> tuple[Best, Any]:
        shifts, optimizer_state = turn.state
        policy = bind(self.net, params, self.task, instances)
        # The last rollout repeats the best path so far.
        forced = jnp.full((*turn.best.choices.shape[:1], ROUND_SIZE, turn.best.choices.shape[1]), NONE)
        if (moves := self.first_moves(policy, turn, ROUND_SIZE)) is not None:
            forced = forced.at[:, :, 0].set(moves)
        paths = self.sample(_shifted(policy, shifts), turn, forced.at[:, -1].set(turn.best.choices))
        costs = with_costs(self.task, instances, paths).cost[:, :-1]
        worst = costs.max(1, keepdims=True, where=costs < jnp.inf, initial=-jnp.inf)
        costs = jnp.nan_to_num(jnp.minimum(costs, worst) + (costs == jnp.inf), neginf=0)
        advantages = (costs.mean(1, keepdims=True) - costs) / (
            costs.std(1, keepdims=True) + 1e-6 * abs(costs).mean(1, keepdims=True) + 1e-30
        )
        weights = jnp.column_stack([advantages / ROUND_SIZE, _IMITATION * paths.feasible[:, -1]])
        targets = paths.choices.at[:, :, 0].set(NONE) if self.task.multi_start else paths.choices

        def loss(shifts: Any) -> Array:
            log_probs = _shifted(policy, shifts).score(paths.positions, targets, self.temperature).log_prob
            return -(weights * log_probs.sum(-1)).sum()

        updates, optimizer_state = jax.vmap(_optimizer().update)(jax.grad(loss)(shifts), optimizer_state)
        return self.best(instances, paths, turn), (jax.tree.map(jnp.add, shifts, updates), optimizer_state)


def _optimizer() -> Any:
    import optax  # slow to import, and `solve` does not need it

    return optax.adam(_ADAPTING_RATE)


def _tunable(memory: Any) -> list[Array]:
    """In float32: a `PointerNet`'s tables for its pointer layer, or all of another policy's memory."""
    leaves = jax.tree.leaves(memory.pointer if isinstance(memory, Memory) else memory)
    return [x.astype(jnp.float32) for x in leaves if jnp.issubdtype(x.dtype, jnp.floating)]


def _shifted(policy: BoundPolicy, shifts: list[Array]) -> BoundPolicy:
    """Each shift is in units of its array's root mean square, so that one rate serves all."""
    remaining = iter(shifts)

    def shift(x: Array) -> Array:
        if not jnp.issubdtype(x.dtype, jnp.floating):
            return x
        scale = jnp.sqrt(jax.vmap(jnp.mean)(jnp.square(x.astype(jnp.float32))))
        return x + jax.vmap(jnp.multiply)(scale, next(remaining)).astype(x.dtype)

    memory = policy.memory
    if isinstance(memory, Memory):
        return dataclasses.replace(policy, memory=memory._replace(pointer=jax.tree.map(shift, memory.pointer)))
    return dataclasses.replace(policy, memory=jax.tree.map(shift, memory))
