"""The recipe that each kind of task is trained by, unless the user says otherwise."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, overload

import jax

from ptrjax.recipes.base import TrainConfig
from ptrjax.recipes.pointing import Recipe
from ptrjax.recipes.summarization import SummaryRecipe
from ptrjax.tasks import Hull, JobShop, Labelled, Sequencer, Sort, Summarize, Task

# In the minutes that a CPU has, many small steps of a narrow network get much further than a few large ones.
REINFORCED_ON_CPU = Recipe(width=64, num_heads=4, num_layers=4, batch_size=8, num_rollouts=32)

# A line is short and its rewards are coarse, so it pays to see many hands, and to keep exploring.
SEQUENCING = replace(
    REINFORCED_ON_CPU,
    minutes=2.0,
    num_layers=3,
    expansion=2,
    clip=10.0,
    objective="reinforce",
    batch_size=32,
    num_rollouts=8,
    entropy_bonus=0.05,
)

_FEW_ITEMS = range(2, 17)  # more rollouts than starts would mostly repeat each other

SUPERVISED = Recipe(objective="supervised", batch_size=512)
SUPERVISED_ON_CPU = replace(SUPERVISED, width=64, num_heads=4, num_layers=3, expansion=2, batch_size=32)

# Each step of a path is a row of its own, so a batch has few paths.
WINDOW = Recipe(decoder="window", window=24, width=64, num_heads=4, num_layers=4, expansion=2)
WINDOW_TAUGHT = replace(WINDOW, batch_size=64, scored_steps=32, weight_decay=0.02)
WINDOW_TAUGHT_ON_CPU = replace(WINDOW_TAUGHT, batch_size=32, scored_steps=8, chunk_size=4)
WINDOW_SAMPLING = replace(WINDOW, batch_size=4, num_rollouts=16, chunk_size=1)

# A long path tells little about each of its steps, so a tiny network samples many, and scores only the extremes.
OUTLOOK = Recipe(
    decoder="outlook",
    width=32,
    num_layers=2,
    batch_size=4,
    chunk_size=1,
    num_rollouts=64,
    scored_rollouts=2,
    preference_scale=0.12,
    learning_rate=6e-3,
    warmup_steps=20,
    decay_fraction=0.9,
    weight_decay=0.01,
)

# Seen from the last corner, the next is a matter of direction, which a network without an encoder learns in seconds.
HULL_ON_CPU = replace(OUTLOOK, minutes=1.0, objective="supervised", batch_size=8, chunk_size=None)

# Small and strongly regularised, which is what carries sorting over to tiles that it never saw.
SORTING = Recipe(
    steps=800,
    minutes=None,
    width=32,
    num_heads=2,
    num_layers=1,
    expansion=2,
    clip=10.0,
    objective="supervised",
    entropy_bonus=0.1,  # makes tied choices equally likely, which pins down what they have in common
    optimizer="adam",
    learning_rate=2e-2,
    decay_fraction=1.0,
    l2=1e-3,
)

SORTING_BY_REWARD = replace(
    SORTING, steps=4000, objective="reinforce", batch_size=32, num_rollouts=8, learning_rate=3e-3
)

# At equal time on a CPU, small batches and a narrow network with more blocks get furthest.
HYBRID = SummaryRecipe(
    model="hybrid", width=128, source_length=64, context_length=12, summary_length=16, batch_size=64, dropout=0.1
)

# As published: Adam at a constant rate, with no clipping, dropout or decay, and greedy decoding.
FUNCOM = SummaryRecipe(
    model="attendgru",
    embedding_width=100,
    batch_size=200,
    summary_length=13,
    dropout=0.0,
    beam=1,
    optimizer="adam",
    learning_rate=1e-3,
    warmup_steps=0,
    decay_fraction=0.0,
    weight_decay=0.0,
    max_gradient_norm=1e9,
)


@overload
def default_recipe(task: Task, settings: Mapping[str, Any] | None = None) -> Recipe: ...
@overload
def default_recipe(task: Summarize, settings: Mapping[str, Any] | None = None) -> SummaryRecipe: ...
def default_recipe(task: Task | Summarize, settings: Mapping[str, Any] | None = None) -> TrainConfig:
    """Gives the recipe that a task trains by on this kind of device.

    Args:
        task: the task. A subclass of a built-in task has that task's recipe, except for `Hull`'s, whose network would
            not see a subclass's `features`.
        settings: any that will be changed. A summariser's `model` and a pointer network's `objective` and `decoder`
            have defaults of their own.

    Returns:
        The defaults, without `settings` applied.
    """
    settings = settings or {}
    if isinstance(task, Summarize):
        by_model = {"hybrid": HYBRID, "attendgru": FUNCOM, "ast-attendgru": FUNCOM}
        return by_model.get(str(settings.get("model", "hybrid")), SummaryRecipe())
    objective = settings.get("objective", "reinforce" if settings.keys() & {"baseline", "discount"} else None)
    is_taught = objective is None and task.defines("targets") and not task.has_cost
    if settings.get("decoder") == "window":
        recipe = _window_recipe(task, "supervised" if is_taught else objective)
    elif type(task) is Hull and objective in (None, "supervised") and _leaves_outlook_open(settings):
        recipe = HULL_ON_CPU if jax.default_backend() == "cpu" else replace(HULL_ON_CPU, batch_size=256)
    elif settings.get("decoder") == "outlook":
        recipe = _outlook_recipe(task, "supervised" if is_taught else objective)
    else:
        recipe = _recipe_for(task, "supervised" if is_taught or objective == "imitate" else objective)
    return replace(recipe, baseline="critic") if objective == "ppo" else recipe


def _leaves_outlook_open(settings: Mapping[str, Any]) -> bool:
    """Whether the settings name neither another decoder nor a part that only the others have."""
    parts = {name for name, other, values in Recipe.needs if other != "objective" and "outlook" not in values}
    parts &= set(Recipe.network_settings)
    return settings["decoder"] == "outlook" if "decoder" in settings else not settings.keys() & parts


def _window_recipe(task: Task, objective: str | None) -> Recipe:
    objective = objective or ("imitate" if task.has_graph else "self_improve")
    taught = WINDOW_TAUGHT_ON_CPU if jax.default_backend() == "cpu" else WINDOW_TAUGHT
    return replace(taught if objective in ("imitate", "supervised") else WINDOW_SAMPLING, objective=objective)


@functools.singledispatch
def _recipe_for(task: Task, objective: str | None) -> Recipe:
    """Any task's. One with a recipe of its own is registered below, by its class."""
    on_cpu = jax.default_backend() == "cpu"
    if objective == "supervised":
        return SUPERVISED_ON_CPU if on_cpu else SUPERVISED
    recipe = REINFORCED_ON_CPU if on_cpu else Recipe()
    if on_cpu and task.multi_start and task.settings().get("size") in _FEW_ITEMS:
        recipe = replace(recipe, batch_size=32, num_rollouts=None)
    return replace(recipe, objective=objective or "preference")


@_recipe_for.register
def _(task: Sort, objective: str | None) -> Recipe:
    return SORTING if objective in (None, "supervised") else SORTING_BY_REWARD


@_recipe_for.register
def _(task: Sequencer, objective: str | None) -> Recipe:
    return _recipe_for.dispatch(Task)(task, objective) if objective == "supervised" else SEQUENCING


@_recipe_for.register(JobShop)
def _outlook_recipe(task: Task, objective: str | None) -> Recipe:
    recipe = OUTLOOK if jax.default_backend() == "cpu" else replace(OUTLOOK, width=64, batch_size=64, chunk_size=None)
    return replace(recipe, objective=objective or "preference")


@_recipe_for.register
def _(task: Labelled, objective: str | None) -> Recipe:
    # Only a hidden state can tell which items have been named already, if they may be named again.
    decoder: Any = "transformer" if task.repeats else "glimpse"
    # Instance norm takes away what the items share, such as a context, and blurs which word an item is.
    encoder: Any = "transformer" if task.vocabulary_size or task.context_width else "routing"
    recipe = _recipe_for.dispatch(Task)(task, objective)
    return replace(recipe, steps=3000, minutes=None, encoder=encoder, decoder=decoder)
