"""Every setting of a task or a recipe changes what is computed, or is refused."""

import dataclasses
import functools
import re

import jax
import numpy as np
import optax
import pytest
from typer.testing import CliRunner

import ptrjax
from ptrjax import cli
from ptrjax.pointing.labels import Labels
from ptrjax.tasks import BUILT_IN, CVRP, TSP, Hull, JobShop, Knapsack, Sort
from ptrjax.testing import check_task
from ptrjax.training import Recipe, build_net, default_recipe, optimizers
from ptrjax.training.algorithms import Reinforce, Supervised
from ptrjax.training.base import Algorithm, Setup
from ptrjax.training.trainer import Trainer
from tests.support import TINY, objective_of, with_settings


def program(function, *arguments):
    """Its text and constants, which are equal if nothing that it depends on has changed."""
    traced = jax.make_jaxpr(function)(*arguments)
    return re.sub("0x[0-9a-f]+", "", str(traced)), [np.asarray(x).tobytes() for x in traced.consts]


@functools.cache
def loss_program(recipe):
    task, net, key = TSP(4), build_net(recipe), jax.random.key(0)
    baseline = Reinforce(net, task, recipe, 4).baseline
    params = jax.eval_shape(functools.partial(ptrjax.decoding.init_params, net, task), key)
    instances, state = jax.eval_shape(lambda x: (jax.vmap(task.sample)(key[None]), baseline.init(x)), params)
    return program(objective_of(net, task, recipe), params, instances, key[None], state)


def update_program(recipe):
    optimizer, params = optimizers.build_optimizer(recipe), np.ones((2, 2), np.float32)
    return program(lambda x: optimizer.update(x, optimizer.init(x), x, step=x[0, 0], progress=x[0, 1]), params)


OF_THE_LOSS = {
    "precision": "bfloat16",
    "encoder": "transformer",
    "decoder": "gru",
    "pointer": "dot",
    "width": 8,
    "num_heads": 1,
    "num_layers": 0,
    "expansion": 1,
    "clip": 3.0,
    "objective": "reinforce",
    "num_rollouts": 3,
    "scored_rollouts": 2,
    "preference_scale": 0.5,
    "temperature": 2.0,
    "entropy_bonus": 0.5,
}
OF_THE_UPDATE = {
    "optimizer": "sgd",
    "learning_rate": 0.5,
    "warmup_steps": 7,
    "decay_fraction": 0.5,
    "l2": 0.5,
    "weight_decay": 0.5,
    "max_gradient_norm": 0.5,
}
OF_REINFORCE = {"baseline": "none", "discount": 0.5}
TESTED_ELSEWHERE = {
    *("seed", "steps", "batch_size", "chunk_size", "baseline_interval", "conditioning"),  # below
    *("minutes", "checkpoint_seconds", "data", "implementation"),  # budget, faults, own_data, training
    *("validation", "validation_interval", "patience"),  # test_validation.py
    *("window", "labels", "scored_steps"),  # below
}


def test_no_setting_of_the_recipe_is_left_out_here():
    names = {field.name for field in dataclasses.fields(Recipe)}
    assert names == {*OF_THE_LOSS, *OF_THE_UPDATE, *OF_REINFORCE, *TESTED_ELSEWHERE}


@pytest.mark.parametrize(("name", "value"), (OF_THE_LOSS | OF_THE_UPDATE | OF_REINFORCE).items())
def test_a_setting_of_the_recipe_changes_the_program(name, value):
    recipe = Recipe(**TINY, implementation="xla", objective="reinforce" if name in OF_REINFORCE else "preference")
    traced = update_program if name in OF_THE_UPDATE else loss_program
    assert traced(dataclasses.replace(recipe, **{name: value})) != traced(recipe)


@pytest.mark.parametrize("traced", [loss_program, update_program])
def test_a_setting_of_the_host_does_not(traced):
    recipe = Recipe(**TINY, implementation="xla")
    assert traced(dataclasses.replace(recipe, checkpoint_seconds=1.0)) == traced(recipe)


def test_conditioning_and_the_baseline_s_interval_reach_their_objects():
    net = build_net(Recipe(encoder="transformer", conditioning="shared"))
    recipe = Recipe(objective="reinforce", baseline="rollout", baseline_interval=7)
    assert (net.encoder.conditioning, Reinforce(net, TSP(4), recipe, 4).baseline.interval) == ("shared", 7)


def test_the_window_decoder_s_settings_reach_their_objects():
    task, recipe = TSP(6), Recipe(**TINY, decoder="window", window=9, labels=3, scored_steps=2)
    net, labels, key = build_net(recipe), Labels(task, recipe), jax.random.key(0)
    params = jax.eval_shape(functools.partial(ptrjax.decoding.init_params, net, task), key)
    algorithm = Supervised(net, labels.task, recipe, labels.slots)
    collected = jax.eval_shape(
        lambda *x: algorithm.collect(algorithm.encode(*x), x[1], key[None], ()), params, labels.example
    )
    assert (net.window, len(labels.cutters), collected.experience[0][0].last.shape) == (9, 3, (1, 1, 2))


def test_seed_steps_batch_size_and_chunk_size():
    chunks = []

    class Counting(Algorithm):
        def loss(self, params, instances, keys):
            chunks.append(len(instances))
            return params["params"].sum(), {"loss": ptrjax.tasks.Mean.of(instances)}

    setup = Setup(
        lambda key: {"params": jax.random.uniform(key, (2,))}, lambda _, slot: slot.row, Counting(), 64, lambda _: {}
    )
    recipe = Recipe(steps=3, minutes=None, batch_size=12, chunk_size=3, optimizer="sgd")
    first, second = (Trainer(setup, dataclasses.replace(recipe, seed=seed)) for seed in (0, 1))
    assert (first.initial_state().params["params"] != second.initial_state().params["params"]).all()
    state = first.fit(first.initial_state(), history := [], 0.0, progress_bar=False)
    assert (state.step, set(chunks), history[-1]["loss"]) == (3, {3}, np.arange(12).mean())


OTHER_VALUES = {
    "size": 6,
    "min_size": 5,
    "highest_pip": 8,
    "train_fraction": 0.9,
    "split_seed": 1,
    "scoring": "pips",
    "masked": False,
    "encoding": "published",
    "clustered_fraction": 0.5,
    "fixed_start": True,
    "capacity": 11,
    "capacity_spread": 3.0,
    "fill": 0.25,
    "machines": 3,
    "variant": "OVRP",
    "limit": 1.5,
    "directed_fraction": 0.5,
    "varied_fraction": 0.5,
}


@pytest.mark.parametrize("kind", BUILT_IN.values())
def test_each_setting_of_a_task_changes_its_instances_its_rule_or_its_cost(kind):
    def traced(task):
        def everything(key):
            instance = task.sample(key)
            return task.features(instance), task.has_cost and task.cost(instance, np.arange(5))

        return program(everything, jax.random.key(0)), vars(task.rule)

    usual = traced(kind(size=7))
    assert traced(kind(size=7)) == usual
    assert [name for name in kind().settings() if traced(kind(**{"size": 7, name: OTHER_VALUES[name]})) == usual] == []


POINTS = [np.eye(5, 2)]


@pytest.mark.parametrize(
    ("task", "name", "settings"),
    [
        (Sort(), "num_rollouts", {"num_rollouts": 4}),
        (Sort(), "temperature", {"temperature": 2.0}),
        (TSP(), "preference_scale", {"preference_scale": 1.0, "objective": "reinforce"}),
        (TSP(), "scored_rollouts", {"scored_rollouts": 2, "objective": "reinforce"}),
        (JobShop(), "num_heads", {"num_heads": 2}),
        (TSP(), "baseline_interval", {"baseline_interval": 5}),
        (TSP(), "clip", {"clip": 5.0, "pointer": "dot"}),
        (TSP(), "conditioning", {"conditioning": "shared"}),
        (TSP(), "checkpoint_seconds", {"checkpoint_seconds": 1}),
        (TSP(), "learning_rate", {"learning_rate": 0.1, "optimizer": optax.sgd(1.0)}),
        (TSP(), "width", {"width": 8, "net": build_net(Recipe())}),
        (TSP(), "precision", {"precision": "bfloat16", "net": build_net(Recipe())}),
        (TSP(), "size", {"size": 50, "data": POINTS}),
        (TSP(size=50), "size", {"data": POINTS}),
        (CVRP(4, capacity=20), "capacity", {"data": POINTS}),
        (Knapsack(5, 0.25), "fill", {"data": POINTS}),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(task, name, settings):
    with pytest.raises(ValueError, match=f"^{name} does not apply"):
        ptrjax.train(task, **settings)


@dataclasses.dataclass(frozen=True)
class Strip(TSP):
    width: float = 1.0
    baseline: str = "length"


@pytest.mark.parametrize(
    ("task", "settings", "expected"),
    [
        (Strip(), {"task.width": 3, "recipe.width": 8}, (3, "length", 8, "shared")),
        (Strip(), {"task.baseline": "time", "recipe.baseline": "none"}, (1, "time", 128, "none")),
        (Strip(), {"width": 0.5, "baseline": "time"}, (0.5, "time", 128, "shared")),
        (Strip(width=3, baseline="time"), {"width": 8, "baseline": "none"}, (3, "time", 8, "none")),
    ],
)
def test_a_name_that_the_task_and_the_recipe_share_can_be_set_for_each(task, settings, expected):
    task, recipe = with_settings(task, Recipe(), settings)
    assert (task.width, task.baseline, recipe.width, recipe.baseline) == expected


def test_a_shared_name_that_fits_both_is_refused():
    with pytest.raises(ValueError, match=r"Give task\.width or recipe\.width"):
        ptrjax.train(Strip(), width=8)


class Planned(Exception):
    pass


def planned(monkeypatch, *arguments):
    """The task and the recipe that `ptrjax train` goes on to train by."""

    def stop(net, task, recipe, *_):
        raise Planned(task, recipe)

    monkeypatch.setattr("ptrjax.pointing.system.pointer_setup", stop)
    return CliRunner().invoke(cli.app, ["train", *arguments]).exception.args


def test_the_command_s_options_reach_the_task_and_the_recipe(monkeypatch):
    monkeypatch.setitem(ptrjax.tasks.BY_NAME, "strip", Strip)
    options = [
        "--size=30",
        "--minutes=3",
        "--seed=4",
        "--set=task.width=2",
        "--set=recipe.width=8",
        "--set=baseline=time",
    ]
    expected = dataclasses.replace(default_recipe(TSP(30)), minutes=3, seed=4, width=8)
    assert planned(monkeypatch, "strip", *options) == (Strip(30, width=2, baseline="time"), expected)
    assert planned(monkeypatch, "tsp", "--steps=2", "--set=steps=3") == (
        "steps is given twice: by --steps and by --set",
    )


def test_the_command_starts_from_init_s_network(monkeypatch):
    run = ptrjax.pretrained("cvrp")
    _, recipe = planned(monkeypatch, "cvrp", f"--init={run.path}", "--steps=5")
    assert (recipe.steps, recipe.width, recipe.num_layers) == (5, run.recipe.width, run.recipe.num_layers)


def test_check_task_takes_as_many_instances_as_count_says():
    sound = ptrjax.tasks.task.fixed_batch(TSP(4).sample, 2)
    instances = sound._replace(points=sound.points.at[1].set(np.nan))
    assert check_task(TSP(4), instances, count=1) == []
    with pytest.raises(ValueError, match=r"NaN|finite"):
        check_task(TSP(4), instances)


@pytest.mark.parametrize("settings", [{"decoder": "glimpse"}, {"pointer": "dot"}, {"num_heads": 2}, {"clip": 5}])
def test_a_hull_keeps_its_encoder_for_a_setting_or_a_subclass_that_needs_one(settings):
    assert default_recipe(Hull(), {"width": 16}).decoder == "outlook"
    assert default_recipe(Hull(), settings).decoder == default_recipe(type("Own", (Hull,), {})()).decoder == "glimpse"
