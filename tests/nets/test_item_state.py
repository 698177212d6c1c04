"""Values per item, which a rule gives at each step."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ptrjax import decoding, nets
from ptrjax.decoding.fused_rollout import why_not_fused
from ptrjax.tasks import TSP, ElementwiseRule, Features, Rule, Task
from tests.nets.fitting import fit, in_batches
from tests.support import draw


def earliest_starts(instance, walk):
    return jnp.maximum(instance["release"], walk.state[instance["machine"]])


class Machines(Rule):
    """The state is the time at which each machine is free."""

    def initial(self, instance):
        return jnp.zeros(3)

    def advance(self, instance, walk, job):
        end = earliest_starts(instance, walk)[job] + instance["duration"][job]
        return walk.state.at[instance["machine"][job]].set(end)

    def observe(self, free):
        return tuple(free)


class MachinesAndStarts(Machines):
    def observe_items(self, instance, walk):
        return (earliest_starts(instance, walk),)


@dataclasses.dataclass(frozen=True)
class EarliestFirst(Task):
    """Dispatch a job that can start soonest. The features leave out which machine a job needs."""

    shown: bool = True

    @property
    def rule(self):
        return MachinesAndStarts() if self.shown else Machines()

    def sample(self, key):
        release, duration, machine = jax.random.uniform(key, (3, 8))
        return {"release": release / 2, "duration": duration, "machine": (3 * machine).astype(int)}

    def features(self, instance):
        return Features(jnp.column_stack([instance["release"], instance["duration"]]), jnp.ones(8, bool))

    def targets(self, instance, walk):
        starts = jnp.where(walk.chosen, jnp.inf, earliest_starts(instance, walk))
        return starts == starts.min()


@pytest.mark.slow
def test_a_task_that_needs_them_is_learnt_with_them_and_not_without():
    batches = in_batches(draw(EarliestFirst(), 300 * 32), 32)
    losses = [fit(EarliestFirst(shown), batches, num_layers=0, implementation="xla")["loss"] for shown in (True, False)]
    assert losses[0] < 0.1 and losses[1] > 0.5, losses


class Ahead(ElementwiseRule):
    def observe_items(self, instance, walk):
        return jnp.where(walk.chosen, jnp.nan, jnp.arange(len(walk.chosen)) - walk.length), walk.real


def test_positions_hold_them_and_the_rollout_kernel_steps_aside():
    walker = decoding.Walker(Ahead(), jnp.zeros(1), jnp.ones((1, 4), bool))
    position = jax.jit(lambda: walker.position(walker.advance(walker.begin(1), jnp.array([[2]]))))()
    np.testing.assert_array_equal(position.item_state[0, 0], [[-1, 1], [0, 1], [0, 0], [2, 1]])
    assert "observe_items" in why_not_fused(walker)


def test_a_rule_without_them_adds_no_parameter():
    net = nets.PointerNet(nets.RoutingEncoder(8, 2, 0), nets.GlimpseDecoder(8, 2), nets.ClippedDotPointer(8))
    params = jax.eval_shape(lambda: decoding.init_params(net, TSP(4), jax.random.key(0)))["params"]
    assert {name: list(x) for name, x in params.items()} == {
        "encoder": ["embed"],
        "decoder": ["first", "key", "last", "value"],
        "pointer": ["item"],
    }


def test_a_bias_is_added_to_either_kind_of_scores():
    table, rows, mask = jnp.array([[[1.0, 2], [3, 4]]]), jnp.array([[1, -1]]), jnp.ones((1, 2, 2), bool)
    arguments = {"queries": jnp.ones((1, 2, 1)), "keys": jnp.ones((2, 1)), "bias": table, "bias_rows": rows}
    fused = nets.FusedScores(arguments | {"implementation": "xla"})
    for scores in fused, nets.DenseScores(jnp.array([[[4.0, 5], [1, 1]]]), mask):
        assert jax.jit(lambda x, scores=scores: scores.plus(x).raw())(10 * table).tolist() == [[[14, 25], [31, 41]]]
