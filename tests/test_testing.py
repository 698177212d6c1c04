"""`check_task` names each kind of fault."""

import dataclasses

import jax
import jax.numpy as jnp
import pytest

from ptrjax.tasks import TSP, ElementwiseRule, Knapsack, Sort, Task, Tokens
from ptrjax.testing import TaskError, check_task


def changed(base, **methods):
    return type("Changed", (base,), methods)


def rule(**methods):
    return changed(TSP, rule=changed(ElementwiseRule, **methods)())(4)


def features(change):
    return changed(TSP, features=lambda self, x: change(TSP.features(self, x)))(4)


class Undecorated(TSP):
    slack: float = 1.0


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (TSP, "Pass an instance"),
        (Undecorated(), "needs @dataclasses.dataclass"),
        (Task(), "nothing to learn"),
        (dataclasses.make_dataclass("L", [("x", list, None)], bases=(TSP,), frozen=True)(x=[]), "fields must be"),
        (changed(TSP, sample=lambda self, key: 1 / 0)(), r"sample\(key\) raised ZeroDivisionError"),
        (features(lambda x: x if x.items[0, 0] > 0 else None), "cannot be traced"),
        (changed(TSP, sample=lambda self, key: TSP.sample(self, jax.random.key(0)))(4), "the same instance"),
        (features(lambda x: x[:2]), r"must give Features\(items, mask\)"),
        (features(lambda x: x._replace(mask=None)), "an array for each"),
        (rule(origin=lambda self, x: 7), "an index below 4"),
        (rule(allows=lambda self, state, item: None), "must give an array, not NoneType"),
        (changed(Sort, targets=lambda self, x, walk: walk.last)(), r"targets must give bool \[12\]"),
        (changed(Knapsack, metrics=lambda self, x, choices: {"first": choices[0]})(4), "Mean.of"),
        (features(lambda x: x._replace(mask=x.mask * 1.0)), r"mask must be bool \[4\], not float32"),
        (features(lambda x: x._replace(items=jnp.log(-x.items))), "items holds NaN"),
        (features(lambda x: x._replace(context=jnp.zeros((1, 3)))), "as wide as the items"),
        (features(lambda x: x._replace(pairs=x.distances)), r"pairs must be \[4, 4, channels\], not \[4, 4\]"),
        (features(lambda x: x._replace(pairs=1 / x.distances[..., None])), "pairs holds NaN or infinity"),
        (
            features(lambda x: x._replace(tokens=Tokens(9, jnp.arange(4)))),
            r"items must be signed integers \[4, length\]",
        ),
        (features(lambda x: x._replace(tokens=Tokens(3, context=jnp.arange(4)))), "ids from 0 to 2"),
        (rule(observe_items=lambda self, x, walk: walk.chosen), r"a tuple of arrays \[4\], not a single array \[4\]"),
        (rule(observe_items=lambda self, x, walk: (1 / walk.chosen,)), "observe_items gives NaN or infinity"),
        (rule(allows=lambda self, state, item: 1 - item.chosen), "allowed must give bool"),
        (rule(initial=lambda self, x: jnp.int32(0), update=lambda self, x, item: x + 0.5), "must keep its form"),
        (rule(allows=lambda self, state, item: item.chosen), "No path takes a step"),
        (rule(max_steps=lambda self, count: 2), r"No path is done after max_steps \(2\)"),
        (
            rule(allows=lambda s, _, x: x.number >= 0, needs=lambda s, _, x: (x.number == 0) & ~x.chosen),
            "targets|is_valid",
        ),
        (changed(TSP, cost=lambda self, x, choices: x.points[choices, 0])(4), "cost must give a scalar"),
        (changed(Knapsack, rewards=lambda self, x, choices: x.values[choices])(6), "0 where a choice is -1"),
        (changed(Knapsack, rewards=Task.rewards, cost=lambda s, x, c: x.values[c].sum())(6), "ignore choices of -1"),
        (changed(TSP, symmetries=lambda s, x: Task.symmetries(s, x._replace(points=x.points / 2)))(4), "symmetries"),
        (changed(Sort, targets=lambda self, x, walk: walk.chosen | (walk.length < 1))(), "the rule forbids"),
        (changed(Sort, is_valid=lambda self, x, choices: choices[0] == 0)(), "is_valid rejects"),
    ],
)
def test_faults(task, message):
    with pytest.raises(TaskError, match=message):
        check_task(task, count=4)


def test_a_rule_that_cannot_be_fused_gets_a_remark():
    (remark,) = check_task(rule(allows=lambda self, state, item: ~item.chosen & (jnp.sin(item.number) < 2)), count=4)
    assert "uses sin" in remark
