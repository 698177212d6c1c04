"""Training and decoding with the pointer network: every task, decoder and pointer layer, and their growth."""

import dataclasses
import functools
import typing

import jax
import numpy as np
import optax

from benchmarks.suite import case, training_step
from benchmarks.timing import first_and_later, peer
from ptrjax import decoding
from ptrjax.decoding.search import affordable_starts
from ptrjax.devices import sharding
from ptrjax.devices.memory import decoding_chunk
from ptrjax.formats import read_examples
from ptrjax.pointing import datasets
from ptrjax.pointing.setup import pointer_setup
from ptrjax.recipes.defaults import SORTING
from ptrjax.tasks import BUILT_IN, CVRP, TSP, JobShop, Labelled, Pickup, Sort
from ptrjax.training import Recipe, build_net, default_recipe
from ptrjax.training.algorithms import ALGORITHMS
from ptrjax.training.trainer import Trainer

_TINY = {"width": 32, "num_heads": 2, "num_layers": 0, "batch_size": 2, "optimizer": "sgd"}
# The network and batch that landoskape/dominoes sorts with.
_PUBLISHED = {"encoder": "transformer", "decoder": "transformer", "pointer": "standard", "entropy_bonus": 0.0}
_PUBLISHED |= {"width": 48, "num_heads": 1, "expansion": 4, "batch_size": 512}
_GPU_TARGETS_MS = {"tsp": (4.5, 8), "cvrp": (6, 11)}


def cases(setup):
    def both(name, task, recipe, count, quick=(), targets=(None, None), speed_ups=(None, None), peer_task=None):
        recipe = dataclasses.replace(recipe, **setup.pick(_TINY, {}))
        works = {"training": (training, recipe.batch_size), "decoding": (decode, setup.pick(2, count))}
        for (work, (measure, amount)), target, speed_up in zip(works.items(), targets, speed_ups, strict=True):
            options = {"quick": work in quick, "target_ms": target, "speed_up": speed_up}
            yield case(
                f"{work}: {name}, {amount} instances", measure, setup, task, recipe, amount, peer_task, **options
            )

    size, published = setup.pick(4, 50, 100), dataclasses.replace(SORTING, **_PUBLISHED)
    for name, targets in _GPU_TARGETS_MS.items():
        yield from both(
            f"{name}{size} with rl4co's network",
            BUILT_IN[name](size),
            Recipe(num_rollouts=size),
            setup.pick(2, 200, 1000),
            ("training", "decoding") if name == "tsp" else (),
            setup.pick((None, None), (None, None), targets),
            setup.pick((None, None), (7, 8) if name == "tsp" else (5, 7), (30, 30)),
            name,
        )
    for name in () if setup.tiny else ("vrp", "orienteering", "pickup"):
        recipe = Recipe(num_rollouts=_starts(BUILT_IN[name](size)))
        title, count = f"{name}{size} with rl4co's network", setup.pick(2, 200, 1000)
        yield from both(title, BUILT_IN[name](size), recipe, count, speed_ups=(3, 3), peer_task=name)
    if not setup.tiny:  # its network is of another kind, so each has its own default
        shop = JobShop()
        yield from both(
            "jobshop beside rl4co's network", shop, default_recipe(shop), 200, speed_ups=(3, 3), peer_task="jobshop"
        )
    sort = Sort(setup.pick(4, 12))
    yield from both("sort as published", sort, published, 512, ["training"], (setup.pick(None, 45, 1), None))
    hints = typing.get_type_hints(Recipe)
    for part in ("decoder", "pointer"):
        for choice in typing.get_args(hints[part])[: setup.pick(1, None)]:  # the others differ only in the network
            if choice not in (getattr(published, part), "window", "outlook"):  # tiles have no distances or outlook
                # At the tiny size, the cheapest partner will do.
                changes = setup.pick({"decoder": "glimpse"}, {}) | {part: choice}
                if choice == "glimpse":  # the GPU's kernel takes no head of 48
                    changes |= setup.pick({}, {}, {"width": 64})
                yield from both(f"sort, {part} {choice}", sort, dataclasses.replace(published, **changes), 512)
    for name in setup.pick(("hull", "jobshop"), BUILT_IN):  # the tests of each task train and decode the others
        task = BUILT_IN[name](**setup.pick({"size": 4}, {}))
        yield from both(f"{name} by default", task, default_recipe(task), 200, ["training"] * (name == "hull"))
    for kind in () if setup.tiny else (TSP, CVRP):
        window = default_recipe(kind(), {"decoder": "window", "objective": "self_improve"})
        yield from both(f"{kind.__name__.lower()} with the window decoder", kind(), window, 20)
    yield from both("labelled by default", Labelled(), default_recipe(Labelled()), 200)
    setup = setup._replace(times_xla=False)  # the rest have the same operations, and compiling is most of their time
    for name in () if setup.tiny else ALGORITHMS:
        task = TSP(12 if name == "supervised" else 50)  # which solves each instance exactly
        recipe = default_recipe(task, {"objective": name})
        if name == "imitate":  # the window decoder makes its own labels
            recipe = dataclasses.replace(default_recipe(task, {"decoder": "window"}), labels=8)
        for factor in 1, 10:
            larger = dataclasses.replace(recipe, batch_size=factor * recipe.batch_size)
            title = f"training: tsp{task.size} by {name}, {larger.batch_size} instances"
            yield case(title, training, setup, task, larger, larger.batch_size, None)
    for name in () if setup.tiny else ("hull", "atsp", "vrp", "orienteering", "pickup", "jobshop"):
        for size in 6, 10 * BUILT_IN[name]().size:
            yield from both(f"growth, {name}{size}", BUILT_IN[name](size), default_recipe(BUILT_IN[name](size)), 2)
    usual = default_recipe(TSP())
    yield case(
        "training: tsp by default, beside optax's Muon",
        muon,
        setup,
        dataclasses.replace(usual, **setup.pick(_TINY | {"optimizer": "muon"}, {})),
        speed_up=1,
    )
    for factor in () if setup.tiny else (3, 10):
        yield from both(f"growth, tsp{50 * factor}", TSP(50 * factor), usual, 2)
        larger = dataclasses.replace(usual, batch_size=factor * usual.batch_size)
        yield from both(f"growth, tsp50, {factor} times the batch", TSP(), larger, 200 * factor)


def _starts(task):
    """Every first move."""
    size = getattr(task, "size", 20)
    return affordable_starts(size // 2 if isinstance(task, Pickup) else size, 2**24) if task.multi_start else 1


def _with_data(setup, task, count):
    """The task, a dataset if it needs one, and fresh instances."""
    if not isinstance(task, Labelled):
        keys = jax.random.split(jax.random.key(setup.seed), count)
        return task, None, jax.device_get(jax.jit(jax.vmap(task.sample))(keys))
    items = np.random.default_rng(setup.seed).random((count, setup.pick(3, 20)))
    examples = read_examples({"items": items, "output": items.argsort()})
    task = task.for_data(examples)
    return task, datasets.split(task, examples), datasets.stack(task, examples)


def training(setup, task, recipe, batch, peer_task):
    task, dataset, _ = _with_data(setup, task, batch)
    for name in setup.implementations():
        own = dataclasses.replace(recipe, implementation=name, seed=setup.seed)
        yield {"by": name} | training_step(setup, Trainer(pointer_setup(build_net(own), task, own, dataset), own))
    sizes = getattr(task, "size", 0), batch, recipe.num_rollouts
    yield from peer(peer_task and setup.peer_python, "routing", "train", peer_task, *sizes)


def muon(setup, recipe):
    """A whole step with each form of the optimiser. They make the same updates."""
    task, theirs = TSP(setup.pick(4, 50, 100)), optax.contrib.muon(recipe.learning_rate, consistent_rms=0.2)
    clipped = optax.chain(optax.clip_by_global_norm(recipe.max_gradient_norm), theirs)
    for name, optimizer in {"ptrjax": None, "optax.contrib.muon": clipped}.items():
        yield {"by": name} | training_step(
            setup, Trainer(pointer_setup(build_net(recipe), task, recipe), recipe, optimizer)
        )


def decode(setup, task, recipe, count, peer_task):
    """Greedy, from every start if the task has several; from instances on the host to their best paths on the host."""
    task, _, instances = _with_data(setup, task, count)
    size, starts = getattr(task, "size", 20), _starts(task)
    chunk = min(decoding_chunk(starts, size), -(-count // jax.device_count()))
    plain = build_net(dataclasses.replace(recipe, implementation="xla"))
    params = decoding.init_params(plain, task, jax.random.key(0), instances)
    for name in setup.implementations():
        net = build_net(dataclasses.replace(recipe, implementation=name))

        def best_path(params, instances, net=net):
            return decoding.best_path(net, params, task, instances, num_starts=starts)

        solve = functools.partial(sharding.sharded_map(best_path, chunk), params, instances)
        best, columns = first_and_later(solve, setup.pick(0, 1))
        assert np.isfinite(best.cost).all()
        for row in range(count) if task.defines("is_valid") else ():
            assert task.is_valid(jax.tree.map(lambda x, row=row: x[row], instances), best.choices[row])
        yield {"by": name} | columns
    yield from peer(peer_task and setup.peer_python, "routing", "solve", peer_task, size, count, starts)
