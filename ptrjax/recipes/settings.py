"""Changing a task and a recipe by name, with each value checked."""

import dataclasses
import difflib
from collections.abc import Container, Mapping, Sequence
from typing import Any

from ptrjax.recipes.base import TrainConfig
from ptrjax.recipes.validation import find_fault, validate
from ptrjax.tasks.task import TaskConfig


def hashable(value: Any) -> Any:
    """JSON has only lists, and a task must be hashable to be compiled."""
    return tuple(map(hashable, value)) if isinstance(value, list | tuple) else value


def split_settings(
    task: TaskConfig, recipe: type, settings: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings of the task, and those of this class of recipe. `task.NAME` and `recipe.NAME` say whose one is.

    A bare name that both have is the recipe's if the task has been given its value. Otherwise it goes to the only
    one whose type it fits, or is refused.
    """
    kinds = {"task": type(task), "recipe": recipe}
    names = {owner: [field.name for field in dataclasses.fields(kind)] for owner, kind in kinds.items()}
    found: dict[str, dict[str, Any]] = {"task": {}, "recipe": {}}
    for key, value in settings.items():
        prefix, _, name = key.rpartition(".")
        owners = [owner for owner in kinds if name in names[owner] and prefix in ("", owner)]
        if not owners:
            known = names.get(prefix, [*names["task"], *names["recipe"]])
            close = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The settings are: {', '.join(known)}."
            raise ValueError(f"There is no setting {key!r}. {hint}")
        if len(owners) > 1:
            fitting = [owner for owner in owners if not find_fault(kinds[owner], {name: value})]
            owners = ["recipe"] if name in task.stated() or f"task.{name}" in settings else fitting
        if len(owners) != 1:
            raise ValueError(f"{name} is a setting of both the task and the recipe. Give task.{name} or recipe.{name}.")
        if name in found[owners[0]]:
            raise ValueError(f"{name} is given twice")
        found[owners[0]][name] = value
    return found["task"], found["recipe"]


def changed_task[TaskT: TaskConfig](task: TaskT, settings: Mapping[str, Any]) -> TaskT:
    values = {name: hashable(value) for name, value in settings.items()}
    validate(type(task), values)
    return task.stating(**values)


def changed_recipe[RecipeT: TrainConfig](recipe: RecipeT, settings: Mapping[str, Any]) -> RecipeT:
    """A budget replaces the earlier one, be that in steps or in minutes."""
    budget: dict[str, Any] = {"steps": None, "minutes": None} if settings.keys() & {"steps", "minutes"} else {}
    return dataclasses.replace(recipe, **budget | dict(settings))


def refuse(names: Sequence[str], settings: Container[str], reason: str) -> None:
    """Raises if `settings` has any of these names, which would have no effect."""
    if given := [name for name in names if name in settings]:
        raise ValueError(f"{given[0]} does not apply {reason}")


def refuse_idle(recipe: TrainConfig, changes: Container[str]) -> None:
    """Raises if a changed setting has no effect, given the recipe's others."""
    for name, other, values in recipe.needs:
        if (found := getattr(recipe, other)) not in values:
            refuse([name], changes, f"where {other} is {found}; it needs {other} to be {' or '.join(values)}")
