"""Changing a task and a recipe by name, with each value checked."""

import dataclasses
import difflib
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from ptrjax.tasks.task import TaskConfig

TaskT = TypeVar("TaskT", bound=TaskConfig)


def check_types(kind: type, values: Mapping[str, Any]) -> None:
    """Raises if a value does not fit the annotation of the field of that name."""
    hints = typing.get_type_hints(kind)
    for name, value in values.items():
        if fault := _type_fault(hints[name], value):
            raise ValueError(f"{name} must be {fault}, not {value!r}")


def _type_fault(hint: Any, value: Any) -> str | None:
    is_choice = typing.get_origin(hint) in (Literal, typing.Union, types.UnionType)
    options = typing.get_args(hint) if is_choice else (hint,)
    if typing.get_origin(hint) is Literal:
        return None if value in options else f"one of {', '.join(map(str, options))}"
    is_number = float in options and type(value) is not bool and isinstance(value, int | float)
    if set(options) <= {bool, int, float, str, type(None)} and not (type(value) in options or is_number):
        return f"of type {options[0].__name__}"
    return None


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
            fitting = [owner for owner in owners if not _type_fault(typing.get_type_hints(kinds[owner])[name], value)]
            owners = ["recipe"] if name in task.stated() or f"task.{name}" in settings else fitting
        if len(owners) != 1:
            raise ValueError(f"{name} is a setting of both the task and the recipe. Give task.{name} or recipe.{name}.")
        if name in found[owners[0]]:
            raise ValueError(f"{name} is given twice")
        found[owners[0]][name] = value
    return found["task"], found["recipe"]


def changed_task(task: TaskT, settings: Mapping[str, Any]) -> TaskT:
    values = {name: hashable(value) for name, value in settings.items()}
    check_types(type(task), values)
    return task.stating(**values)


def changed_recipe(recipe: Any, settings: Mapping[str, Any]) -> Any:
    """A budget replaces the earlier one, be that in steps or in minutes."""
    budget = {"steps": None, "minutes": None} if settings.keys() & {"steps", "minutes"} else {}
    return dataclasses.replace(recipe, **budget | dict(settings))


def with_settings(task: TaskT, recipe: Any, settings: Mapping[str, Any]) -> tuple[TaskT, Any]:
    """Applies each setting to whichever of the task and the recipe has it."""
    for_task, for_recipe = split_settings(task, type(recipe), settings)
    return changed_task(task, for_task), changed_recipe(recipe, for_recipe)
