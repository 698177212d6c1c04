import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import ptrjax
from ptrjax import decoding
from ptrjax.devices import sharding
from ptrjax.pointing.setup import pointer_setup
from ptrjax.tasks import CVRP, TSP, Sort
from ptrjax.training import Recipe, build_net, default_recipe
from ptrjax.training.algorithms.preference import preference_loss
from ptrjax.training.muon import scale_by_muon
from ptrjax.training.optimizers import scale_by_budget
from ptrjax.training.trainer import Trainer
from tests.support import TINY, draw, kernels_in, objective_of, tiny_model, with_settings
from tests.windows import TimeWindows


@pytest.mark.slow
def test_the_default_recipe_sorts_hands_with_held_out_tiles():
    run = ptrjax.train(Sort(), progress_bar=False)
    metrics = run.evaluate()
    assert metrics["loss"] < 0.05
    assert metrics["sorted_fraction_held_out"] >= 0.99
    assert run.history[0]["test_sorted_fraction"] < 0.2
    assert [axes.get_title() for axes in run.plot().axes] == ["loss", "reward", "sorted fraction"]


def trained_and_untrained(task, **settings):
    settings |= TINY | {"width": 32, "batch_size": 16, "warmup_steps": 10, "learning_rate": 5e-3, "clip": 10.0}
    run = ptrjax.train(task, steps=400, progress_bar=False, **settings)
    return run, dataclasses.replace(run, params=tiny_model(task, **settings)[1])


def test_policy_gradients_approach_optimal_tours():
    task = TSP(7)
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, 7))])
    stops = np.asarray(task.test_set().points)[:, tours]
    optimal = np.linalg.norm(stops - np.roll(stops, 1, axis=2), axis=-1).sum(-1).min(-1)
    after, before = (x.evaluate(reference=optimal)["gap_percent"] for x in trained_and_untrained(task))
    assert -1e-4 < after < 0.5
    assert after < before / 4


@pytest.mark.slow
def test_chunks_and_dispatches_do_not_change_training():
    def trained(dispatches, **settings):
        recipe = Recipe(steps=4, minutes=None, batch_size=4, warmup_steps=0, **TINY | settings)
        trainer = Trainer(pointer_setup(build_net(recipe), TSP(6), recipe), recipe)
        state = sharding.replicate(trainer.initial_state(), trainer.mesh)
        for steps in dispatches:
            state, _ = trainer.train_steps(state, steps, 0.0, 0.25, ())
        assert trainer.train_steps._cache_size() == 1
        return state.params["params"]["encoder"]["layer_0"]["query"]["kernel"]

    with jax.default_matmul_precision("highest"):
        np.testing.assert_allclose(trained([1, 3], chunk_size=1), trained([4]), atol=5e-5)


def test_muon_makes_the_updates_of_optax():
    shapes = {"wide": (16, 48), "tall": (48, 16), "square": (32, 32), "bias": (16,)}
    random = np.random.default_rng(0)
    ours, theirs = optax.chain(scale_by_muon(), optax.scale(-1)), optax.contrib.muon(1.0, consistent_rms=0.2)
    params = {name: jnp.zeros(shape) for name, shape in shapes.items()}
    our_state, their_state = ours.init(params), theirs.init(params)
    with jax.default_matmul_precision("highest"):
        for _ in range(150):  # they correct the momentum's bias differently, which fades
            gradient = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
            found, our_state = jax.jit(ours.update)(gradient, our_state, params)
            expected, their_state = jax.jit(theirs.update)(gradient, their_state, params)
    for name in shapes:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-3)


def test_the_rate_rises_holds_and_falls_to_zero():
    schedule = scale_by_budget(warmup_steps=100, decay_fraction=0.7)
    factors = [schedule.update(jnp.ones(()), (), step=x, progress=x / 1000)[0] for x in (0, 49, 200, 650, 1000)]
    np.testing.assert_allclose(factors, [0.01, 0.5, 1, 0.5, 0], atol=1e-6)


def test_preference_favours_cheaper_rollouts_and_ignores_rounding():
    gradient = jax.grad(lambda x: preference_loss(jnp.array([[1.0, 1.0000001, 2]]), x, 1.0).sum())(jnp.zeros((1, 3)))[0]
    assert gradient[0] == gradient[1] < 0 < gradient[2]


def test_the_default_recipe_takes_a_task_whose_size_is_no_number():
    grid = dataclasses.make_dataclass("Grid", [("size", tuple, (3, 4))], bases=(TimeWindows,), frozen=True)()
    assert default_recipe(grid) == default_recipe(TSP())


def test_a_cost_that_is_not_finite_stops_the_run():
    @dataclasses.dataclass(frozen=True)
    class Unbounded(TSP):
        def cost(self, instance, choices):
            return jnp.where(choices[0] == 1, jnp.inf, 1.0)

    with pytest.raises(FloatingPointError, match=r"cost\(\) gave inf"):
        ptrjax.train(Unbounded(4), steps=1, batch_size=2, progress_bar=False, **TINY)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rat": 1}, "Did you mean 'learning_rate'"),
        ({"steps": 5, "minutes": 1}, "either steps or minutes"),
        ({"steps": 0}, "'steps' must be > 0"),
        ({"width": "wide"}, "'width' must be of type int"),
        ({"size": 7.5}, "'size' must be of type int"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"pointer": "laser"}, "'pointer' must be in .*clipped_dot"),
        ({"num_heads": 5}, "multiple of num_heads"),
        ({"objective": "supervised"}, "up to 16 items"),
        ({"optimizer": "newton"}, "such as adam"),
        ({"optimizer": "clip"}, "such as adam"),
        (
            {"objective": "luck"},
            "objective must be one of preference, reinforce, ppo, self_improve, supervised, imitate",
        ),
        ({"steps": True}, "'steps' must be of type int"),
        ({"objective": "preference", "baseline": "rollout"}, "baseline does not apply where objective is preference"),
    ],
)
def test_bad_settings_are_named_and_leave_no_folder(settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        ptrjax.train(TSP(), out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


SCORING = {"pointer_forward", "pointer_backward", "attention_forward", "attention_backward", "gather_backward"}


@pytest.mark.parametrize(
    ("task", "settings", "in_training", "in_decoding"),
    [
        (Sort(), {}, SCORING, {"attention_forward", "rollout"}),
        (CVRP(20), {}, SCORING | {"rollout"}, {"attention_forward", "rollout"}),
        (
            Sort(),
            {"encoder": "transformer", "decoder": "transformer", "pointer": "standard", "precision": "float32"},
            {"pointer_forward", "pointer_backward"},
            {"pointer_forward"},
        ),
    ],
    ids=["sort", "cvrp", "additive"],
)
def test_training_and_decoding_call_the_kernels(lowering, task, settings, in_training, in_decoding):
    _, recipe = with_settings(task, default_recipe(task), {"implementation": "pallas", "num_layers": 1} | settings)
    net, params = tiny_model(task, **dataclasses.asdict(recipe))
    instances, keys = draw(task, 2), jax.random.split(jax.random.key(0), 2)
    gradient = jax.grad(objective_of(net, task, recipe), has_aux=True)
    assert kernels_in(gradient, params, instances, keys, ()) == in_training
    assert kernels_in(lambda params: decoding.decode(net, params, task, instances).choices, params) == in_decoding


def test_a_training_gradient_through_the_kernels_is_that_of_xla(run_kernels):
    task = CVRP(4, capacity=12)
    instances, keys = draw(task, 1), jax.random.split(jax.random.key(0), 1)

    def gradient(implementation):
        net, params = tiny_model(task, width=32, precision="bfloat16", implementation=implementation)
        objective = objective_of(net, task, Recipe())
        found, _ = jax.jit(jax.grad(objective, has_aux=True))(params, instances, keys, ())
        return np.concatenate([x.ravel() for x in jax.tree.leaves(found)])

    fused, plain = gradient("pallas"), gradient("xla")
    assert np.linalg.norm(fused - plain) < 0.05 * np.linalg.norm(plain)


@pytest.mark.slow
def test_cvrp_approaches_optimal_routes():
    task = CVRP(6, capacity=15, min_size=5, clustered_fraction=0.3)
    points, _, demands = (x[:200] for x in jax.device_get(task.test_set())[:3])
    orders = np.array(list(itertools.permutations(range(1, 7))))
    stops, loads = points[:, orders], demands[:, orders]
    legs, home = np.linalg.norm(np.diff(stops, axis=2), axis=-1), np.linalg.norm(stops - points[:, None, :1], axis=-1)
    best = [0.0]  # the cheapest way to cut each order's first customers into routes
    for end in range(1, 7):
        ways = [
            np.where(loads[..., i:end].sum(-1) <= 15, best[i] + home[..., i] + legs[..., i : end - 1].sum(-1), np.inf)
            for i in range(end)
        ]
        best.append(np.min(ways, axis=0) + home[..., end - 1])
    after, before = (
        x.evaluate(count=200, reference=best[6].min(-1))["gap_percent"] for x in trained_and_untrained(task)
    )
    assert -1e-4 < after < 2 < 5 < before


@pytest.mark.slow
def test_a_task_that_can_strand_learns_not_to():
    task = TimeWindows(7, slack=2.0)
    visits = jax.device_get(task.test_set())
    costs, orders = (
        np.asarray(jax.vmap(task.rule.pair_costs)(visits)),
        np.array(list(itertools.permutations(range(1, 7)))),
    )
    clock, last, on_time = 0, np.zeros(len(orders), int), True
    for stop in orders.T:
        arrival = clock + costs[:, last, stop]
        clock, last, on_time = (
            np.maximum(arrival, visits.opens[:, stop]),
            stop,
            on_time & (arrival <= visits.closes[:, stop]),
        )
    after, before = (x.evaluate()["feasible_fraction"] / on_time.any(-1).mean() for x in trained_and_untrained(task))
    assert before < 0.7 < 0.85 < after <= 1


def test_the_whole_sharded_loop_lowers_with_the_kernels(lowering):
    recipe = Recipe(implementation="pallas", width=32, num_heads=2, num_layers=1, batch_size=4)
    trainer = Trainer(pointer_setup(build_net(recipe), TSP(20), recipe), recipe)
    state = jax.eval_shape(trainer.initial_state)
    assert kernels_in(trainer.train_steps, state, 1, 0.0, 0.0, ()) == SCORING | {"rollout"}
