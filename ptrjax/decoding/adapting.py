"""Active search with a table (EAS-Tab; Hottung et al., 2022), on the ends of a path that keeps improving.

A sample of a long path from its beginning goes wrong in many places, which hides the one where it did better. So each
sample keeps most of the instance's current path, and the table draws the rest towards that path too.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.base import NONE, Instance, Params, Position
from ptrjax.decoding.best import Best, cheapest
from ptrjax.decoding.fused_step import fused_choose
from ptrjax.decoding.loop import run_loop, seeds_from, where_rows
from ptrjax.decoding.policy import BoundPolicy, walker_for
from ptrjax.decoding.rollout import follow, policy_stepper
from ptrjax.decoding.rounds import Sampling, Turn
from ptrjax.decoding.walker import Walker
from ptrjax.kernels.gather.reference import take_items
from ptrjax.nets.policy import Fusable

_WIDTH = 32  # samples between two changes of the table
_STRETCH = 80  # the most steps that are sampled, beyond those back to the nearest place where the path could begin
_FIRST_BONUS, _MOST_BONUS = 5.0, 20.0  # in logits
_REPEATS = 0.2  # the bonus is tuned until this share of the samples repeat the current path
_RATE = 0.5
_TOLERANCE = 0.03  # the mean rise in cost that is accepted, as a share of the samples' mean change
_PROBES = 8  # rotations that must all hold
_SAME_COST = 2e-6  # relative


class Freedom(NamedTuple):
    """The ways to walk a path that keep its cost and obey the rule, for each instance."""

    rotates: Any
    reverses: Any


class State(NamedTuple):
    current: Best  # the path that samples start from; it may be worse than the best
    bonus: Array  # [B], in logits


@dataclasses.dataclass(frozen=True)
class _Biased(BoundPolicy):
    """Any policy, with a table [B, N, N] by last item and item added to its scores."""

    table: Any = None

    @property
    def fusable(self) -> Fusable | None:
        if (fusable := super().fusable) is None:
            return None
        own = fusable.tables.bias
        bias = (self.table if own is None else own + self.table).astype(fusable.tables.keys.dtype)
        return fusable._replace(tables=fusable.tables._replace(bias=bias))

    def step(self, carry: Any, position: Position) -> tuple[Array, Any]:
        scores, carry = super().step(carry, position)
        return scores + take_items(self.table, position.last), carry


@dataclasses.dataclass(frozen=True)
class Adapting(Sampling):
    """Samples new ends for each instance's current path, and moves on to the best of them."""

    size: int = dataclasses.field(default=16 * _WIDTH, kw_only=True)

    def init(self, params: Params, instances: Instance) -> State:
        walker = walker_for(self.task, instances)
        count = len(walker.mask)
        nothing = Best(jnp.full((count, walker.max_steps), NONE), jnp.full(count, jnp.inf, jnp.float32))
        return State(nothing, jnp.full(count, _FIRST_BONUS, jnp.float32))

    def __call__(self, params: Params, instances: Instance, turn: Turn) -> tuple[Best, State]:
        policy, state = self.bind(params, instances, turn.number), turn.state
        origins = policy.walker.begin(1).first[:, 0]
        is_first = (turn.number == 0) & (turn.best.cost < jnp.inf)
        state = state._replace(current=_where(is_first, turn.best, state.current))
        freedom = self.freedom(policy.walker, origins, state.current, turn.keys)

        def change(own: Turn) -> tuple[Best, State]:
            state = own.state
            keys = jax.vmap(lambda key: jax.random.split(key, 3), out_axes=1)(own.keys)
            forms, cuts = jax.vmap(_beginnings)(state.current.choices, origins, freedom, keys[0])
            if (moves := self.first_moves(policy, own, _WIDTH)) is not None:
                forms, cuts = forms.at[:, :, 0].set(jnp.where(cuts == 0, moves, forms[:, :, 0])), jnp.maximum(cuts, 1)
            biased = _biased(policy, state, origins, freedom)
            paths, feasible = _finish(biased, forms, cuts, keys[1], self.temperature)
            feasible &= jnp.arange(_WIDTH) < own.num_samples[:, None]
            costs = jax.vmap(jax.vmap(self.task.cost, (None, 0)))(instances, paths)
            found = Best(paths, jnp.where(feasible, costs, jnp.inf).astype(jnp.float32))
            return cheapest(found), _moved_on(state, found, keys[2])

        return self.in_parts(turn._replace(state=state), _WIDTH, change)

    def freedom(self, walker: Walker, origins: Array, path: Best, keys: Array) -> Freedom:
        """Tries a few of each way. A wrong guess only wastes samples, since each is walked under the rule."""

        def probes(path: Array, origin: Array, key: Array) -> Array:
            rotated = _forms(path, origin, jax.random.uniform(key, (_PROBES,)), jnp.zeros(_PROBES, bool))
            return jnp.vstack([rotated, _forms(path, origin, jnp.zeros(1), jnp.ones(1, bool))])

        forms = jax.vmap(probes)(path.choices, origins, keys)
        holds = follow(walker, forms).feasible & _is_same(walker.each(self.task.cost, forms), path.cost[:, None])
        return Freedom(holds[:, :-1].all(1), holds[:, -1])


def _is_same(costs: Array, cost: Array) -> Array:
    return jnp.isclose(costs, cost, rtol=_SAME_COST, atol=0)


def _where(rows: Array, chosen: Best, other: Best) -> Best:
    return Best(jnp.where(rows[:, None], chosen.choices, other.choices), jnp.where(rows, chosen.cost, other.cost))


def _round_trip(path: Array, origin: Array) -> tuple[Array, Array, Array]:
    """The path after any origin, [T + 1]; that trip's length; and a mask of the places where it could begin."""
    trip = jnp.where(origin >= 0, jnp.append(origin, path), jnp.append(path, NONE))
    return trip, jnp.maximum((trip >= 0).sum(), 1), jnp.where(origin >= 0, trip == origin, trip >= 0)


def _forms(path: Array, origin: Array, shares: Array, backwards: Array) -> Array:
    """The round trip as paths [R, T] that begin `shares` [R] of the way through its possible beginnings."""
    trip, length, begins = _round_trip(path, origin)
    starts = (begins.cumsum() <= (shares * begins.sum()).astype(jnp.int32)[:, None]).sum(-1, keepdims=True)
    places = starts + jnp.where(backwards, -1, 1)[:, None] * (jnp.arange(len(path)) + (origin >= 0))
    return jnp.where(path >= 0, trip[places % length], NONE)


def _beginnings(path: Array, origin: Array, freedom: Freedom, key: Array) -> tuple[Array, Array]:
    """A form of the path for each sample, and the number of its steps to keep."""
    shares, sides, stretches = jax.random.uniform(key, (3, _WIDTH))
    trip, _, begins = _round_trip(path, origin)
    places, length = jnp.arange(len(trip)), (path >= 0).sum()
    reach = jnp.where(trip >= 0, places - lax.cummax(jnp.where(begins & freedom.rotates, places, 0)), 0).max()
    sampled = 1 + (stretches * jnp.minimum(length, _STRETCH + reach)).astype(jnp.int32)
    forms = _forms(path, origin, shares * freedom.rotates, freedom.reverses & (sides < 0.5))
    return forms, jnp.maximum(length - sampled, 0)


def _biased(policy: BoundPolicy, state: State, origins: Array, freedom: Freedom) -> _Biased:
    """The policy with a bonus for each move of the current path."""
    size = policy.walker.mask.shape[1]

    def table(path: Array, bonus: Array, origin: Array, freedom: Freedom) -> Array:
        trip, length, _ = _round_trip(path, origin)
        places = jnp.arange(len(trip))
        is_move = (trip >= 0) & ((places + 1 < length) | freedom.rotates | freedom.reverses)
        following = trip[(places + 1) % length]
        rows = jnp.where(jnp.append(is_move, is_move & freedom.reverses), jnp.append(trip, following), size)
        return jnp.zeros((size, size)).at[rows, jnp.append(following, trip)].set(bonus, mode="drop")

    tables = jax.vmap(table)(state.current.choices, state.bonus / (policy.net.clip or 1), origins, freedom)
    return _Biased(policy.net, policy.params, policy.memory, policy.walker, table=tables)


def _finish(policy: BoundPolicy, forms: Array, cuts: Array, keys: Array, temperature: float) -> tuple[Array, Array]:
    """Keeps `cuts` [B, R] steps of each form, or as many as the rule allows, and samples the rest.

    Gives the paths and whether they are feasible. The kept steps need the network only if it has a carry.
    """
    walker, (batch, width, num_steps) = policy.walker, forms.shape
    stepper, state = policy_stepper(policy, width)

    def keep(step: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        (state, kept), choices = carry, jnp.maximum(forms[:, :, step], 0)
        is_allowed = jnp.take_along_axis(walker.position(state[0]).allowed, choices[..., None], 2)[..., 0]
        moves = (kept == step) & (step < cuts) & is_allowed & ~stepper.done(state)
        return where_rows(moves, stepper.advance(state, choices), state), kept + moves

    state, kept = lax.fori_loop(0, cuts.max(), keep, (state, jnp.zeros_like(cuts)))
    stepper = stepper._replace(choose=fused_choose(policy, width, temperature))
    ends = run_loop(stepper, state, num_steps, seeds=seeds_from(keys, batch, width), temperature=temperature)
    places = jnp.arange(num_steps) - kept[..., None]
    paths = jnp.where(places < 0, forms, jnp.take_along_axis(ends.choices, jnp.maximum(places, 0), 2))
    return paths, ends.feasible & (kept + (ends.choices >= 0).sum(-1) <= num_steps)


def _moved_on(state: State, found: Best, keys: Array) -> State:
    """Takes the best sample that differs from the current path, even one a little worse, so as not to get stuck."""
    cost, is_feasible = state.current.cost, found.cost < jnp.inf
    repeats = is_feasible & _is_same(found.cost, cost[:, None])
    other = cheapest(found._replace(cost=jnp.where(repeats, jnp.inf, found.cost)))
    spread = jnp.where(is_feasible, abs(found.cost - cost[:, None]), 0).mean(1)
    is_taken = other.cost < cost + _TOLERANCE * spread * jax.vmap(jax.random.exponential)(keys)
    bonus = (state.bonus + _RATE * (_REPEATS - repeats.mean(1))).clip(0, _MOST_BONUS)
    return State(_where(is_taken, other, state.current), bonus)
