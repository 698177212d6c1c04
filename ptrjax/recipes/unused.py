"""TaskConfig that would have no effect on a run, which are refused."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from ptrjax.base import Example
from ptrjax.recipes.pointing import Recipe
from ptrjax.recipes.summarization import SummaryRecipe
from ptrjax.tasks import BUILT_IN, CVRP, TaskConfig

# A setting, the one that it depends on, and the values of that one under which it is used.
_NEEDS: dict[type, list[tuple[str, str, tuple[str, ...]]]] = {
    Recipe: [
        ("num_rollouts", "objective", ("preference", "reinforce")),
        ("temperature", "objective", ("preference", "reinforce")),
        ("preference_scale", "objective", ("preference",)),
        ("baseline_interval", "baseline", ("rollout",)),
        ("clip", "pointer", ("clipped_dot",)),
        ("conditioning", "encoder", ("transformer",)),
    ],
    SummaryRecipe: [
        ("score", "model", ("copy", "luong")),
        ("dropout", "model", ("copy", "luong")),
        ("tree_length", "model", ("ast-attendgru",)),
    ],
}
_OF_DRAWING = ("size", "min_size", "clustered_fraction", "capacity", "capacity_spread", "fill", "train_fraction")


def refuse(names: Sequence[str], settings: Container[str], reason: str) -> None:
    if given := [name for name in names if name in settings]:
        raise ValueError(f"{given[0]} does not apply {reason}")


def check_recipe(recipe: Any, default: Any, settings: Mapping[str, Any]) -> None:
    """`settings` are those that made `recipe` from `default`. One that repeats its default changes nothing."""
    changes = {name: x for name, x in settings.items() if x != getattr(default, name)}
    for name, other, values in _NEEDS[type(recipe)]:
        if (found := getattr(recipe, other)) not in values:
            refuse([name], changes, f"where {other} is {found}; it needs {other} to be {' or '.join(values)}")


def check_drawing(task: TaskConfig, examples: Sequence[Example], earlier: TaskConfig | None) -> None:
    """Examples replace the instances that a built-in task draws. A `size` may only repeat what they show.

    The task of an `earlier` run, which this one starts from, may be passed as it is.
    """
    if type(task) not in BUILT_IN.values() or task == earlier:
        return
    sizes = {len(example.get("items", ())) for example in examples}
    sizes |= {size - 1 for size in sizes} if isinstance(task, CVRP) else set()  # less the depot
    defaults = type(task)().settings()
    idle = [name for name, x in task.stated().items() if (x not in sizes if name == "size" else x != defaults[name])]
    refuse(_OF_DRAWING, idle, "to examples from data, which are trained on as they are")
