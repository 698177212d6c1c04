"""Values per item, which a rule gives at each step."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ptrjax
from ptrjax import decoding, nets
from ptrjax.tasks import TSP, ElementwiseRule, Features, Rule, Task
from ptrjax.testing import check_task
from tests.support import draw, tiny_model, with_rule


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
    def loss(shown):
        settings = {"width": 16, "num_heads": 2, "num_layers": 0, "learning_rate": 0.02, "warmup_steps": 10}
        return ptrjax.train(EarliestFirst(shown), steps=300, progress_bar=False, **settings).history[-1]["loss"]

    losses = loss(True), loss(False)
    assert losses[0] < 0.1 and losses[1] > 0.5, losses


class Ahead(ElementwiseRule):
    def observe_items(self, instance, walk):
        return jnp.where(walk.chosen, jnp.nan, jnp.arange(len(walk.chosen)) - walk.length), walk.real


@pytest.mark.slow
def test_positions_hold_them_and_the_kernels_step_aside():
    task = with_rule(Ahead())
    net, params = tiny_model(task, num_layers=0)
    forced = jnp.array([[[2, 0, 3, 1]]])
    paths = decoding.decode(net, params, task, draw(task, 1), forced=forced)
    np.testing.assert_array_equal(paths.positions.item_state[0, 0, 1], [[-1, 1], [0, 1], [0, 0], [2, 1]])

    @jax.jit
    def scored(positions):
        return decoding.bind(net, params, task, draw(task, 1)).score(positions, forced).log_prob

    np.testing.assert_allclose(scored(paths.positions), paths.log_probs, atol=1e-4)
    assert (
        abs(scored(paths.positions._replace(item_state=0 * paths.positions.item_state)) - paths.log_probs).max() > 0.1
    )
    assert "observe_items" in check_task(task, count=2)[0]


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
