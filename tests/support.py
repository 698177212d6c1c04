import dataclasses
import functools
import re
from pathlib import Path

import jax

from ptrjax import decoding
from ptrjax.recipes.settings import changed_recipe, changed_task, split_settings
from ptrjax.tasks import TSP
from ptrjax.training import Recipe, build_net
from ptrjax.training.algorithms import find_algorithm
from ptrjax.training.base import chunk_loss

ROOT = Path(__file__).parents[1]
RUNS = ROOT / "tests" / "runs" / "saved"  # by earlier versions
TINY = {"width": 16, "num_heads": 2, "num_layers": 1, "expansion": 2, "precision": "float32"}


def tiny_model(task, seed=0, instances=None, **settings):
    """A network with random parameters."""
    net = build_net(dataclasses.replace(Recipe(), **TINY | settings))
    plain = build_net(dataclasses.replace(Recipe(), **TINY | settings | {"implementation": "xla"}))
    return net, decoding.init_params(plain, task, jax.random.key(seed), instances)


@functools.cache
def draw(task, count, seed=0):
    return jax.jit(jax.vmap(task.sample))(jax.random.split(jax.random.key(seed), count))


def with_rule(rule, size=4):
    return dataclasses.make_dataclass("Constrained", [], bases=(TSP,), namespace={"rule": rule}, frozen=True)(size)


def lower_for_cuda(function, *arguments):
    jitted = function if hasattr(function, "trace") else jax.jit(function)  # a whole program cannot be nested
    return jitted.trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()


def kernels_in(function, *arguments):
    """The names of the Pallas kernels in the program lowered for CUDA."""
    calls = [line for line in lower_for_cuda(function, *arguments).splitlines() if "@mosaic_gpu" in line]
    return {
        re.search(r"(pointer|attention|gather|gru)_(forward|backward_queries|backward)|rollout", line)[0]
        for line in calls
    }


def objective_of(net, task, recipe, num_items=None):
    """The function that training differentiates: (params, instances, keys, state) -> (loss, (metrics, collected))."""
    num_items = num_items or len(jax.eval_shape(lambda: task.features(task.sample(jax.random.key(0)))).mask)
    return functools.partial(chunk_loss, find_algorithm(recipe.objective)(net, task, recipe, num_items))


def with_settings(task, recipe, settings):
    for_task, for_recipe = split_settings(task, type(recipe), settings)
    return changed_task(task, for_task), changed_recipe(recipe, for_recipe)
