"""A run's settings, and each kind of task's defaults."""

import dataclasses
import difflib
import math
import types
import typing
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self, TypeVar

import jax

from ptrjax.corpus import Limits
from ptrjax.kernels import Implementation
from ptrjax.tasks import Task
from ptrjax.tasks.task import Settings

_MAY_BE_ZERO = {"seed", "num_layers", "warmup_steps", "decay_fraction", "l2", "weight_decay", "entropy_bonus"}
_MAY_BE_ZERO |= {"dropout", "length_bonus"}
TaskT = TypeVar("TaskT", bound=Settings)
RecipeT = TypeVar("RecipeT", bound="Schedule")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule:
    """The settings that every run has. docs/training.md explains them."""

    seed: int = 0
    steps: int | None = None
    minutes: float | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    implementation: Implementation = "auto"
    batch_size: int = 64
    chunk_size: int | None = None

    optimizer: Literal["muon", "adam"] = "muon"
    learning_rate: float = 2.5e-3
    warmup_steps: int = 100
    decay_fraction: float = 0.7
    l2: float = 0.0
    weight_decay: float = 0.0
    max_gradient_norm: float = 1.0

    network_settings: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        _check_types(self)
        for name, value in dataclasses.asdict(self).items():
            may_be_zero = name in _MAY_BE_ZERO
            if type(value) in (int, float) and not (0 < value < math.inf or (may_be_zero and value == 0)):
                raise ValueError(f"{name} must be {'zero or more' if may_be_zero else 'positive'}, not {value}")
        if self.steps is not None and self.minutes is not None:
            raise ValueError("Give either steps or minutes, not both")
        if self.seed >= 2**31:
            raise ValueError(f"seed must be below 2**31, not {self.seed}")
        if self.decay_fraction > 1:
            raise ValueError(f"decay_fraction must be at most 1, not {self.decay_fraction}")

    def with_network_of(self, other: Self) -> Self:
        return dataclasses.replace(self, **{name: getattr(other, name) for name in self.network_settings})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe(Schedule):
    """Everything about a pointer network's run but its task. The defaults are for reinforcement on a GPU."""

    minutes: float | None = 10.0

    encoder: Literal["routing", "transformer"] = "routing"
    decoder: Literal["glimpse", "transformer", "gru"] = "glimpse"
    pointer: Literal["clipped_dot", "standard", "dot", "dot_lean", "dot_noln", "attention", "transformer"] = (
        "clipped_dot"
    )
    width: int = 128
    num_heads: int = 8
    num_layers: int = 6
    expansion: int = 4
    conditioning: Literal["separate", "shared"] = "separate"
    clip: float = 50.0

    objective: Literal["preference", "reinforce", "supervised"] = "preference"
    num_rollouts: int | None = None
    preference_scale: float = 0.05
    entropy_bonus: float = 0.0

    network_settings = (
        "encoder",
        "decoder",
        "pointer",
        "width",
        "num_heads",
        "num_layers",
        "expansion",
        "conditioning",
        "clip",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is None and self.minutes is None:
            raise ValueError("Give either steps or minutes")
        if self.num_rollouts == 1:
            raise ValueError("num_rollouts must be at least 2, since an instance's rollouts are compared")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SummaryRecipe(Schedule):
    """Everything about a summariser's run but its corpus. Without a budget it makes a fixed number of passes."""

    model: Literal["copy", "luong", "attendgru", "ast-attendgru"] = "copy"
    score: Literal["dot", "general", "concat"] = "general"
    width: int = 256
    embedding_width: int = 128
    source_length: int = 50
    summary_length: int = 15
    tree_length: int = 100
    source_words: int = 50_000
    summary_words: int = 30_000
    min_count: int = 8

    dropout: float = 0.2
    beam: int = 4
    length_bonus: float = 1.0

    batch_size: int = 128
    learning_rate: float = 5e-3
    weight_decay: float = 0.1

    network_settings = ("model", "score", "width", "embedding_width", "source_length", "summary_length", "tree_length")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dropout >= 1:
            raise ValueError(f"dropout must be below 1, not {self.dropout}")
        if self.summary_length < 3 or min(self.source_words, self.summary_words) < 5:
            raise ValueError("summary_length must be at least 3, and source_words and summary_words at least 5")

    def limits(self) -> Limits:
        return Limits(self.source_length, self.summary_length, self.tree_length * (self.model == "ast-attendgru"))


def _check_types(record: Any, values: Mapping[str, Any] | None = None) -> None:
    hints = typing.get_type_hints(type(record))
    for name, value in (dataclasses.asdict(record) if values is None else values).items():
        is_choice = typing.get_origin(hints[name]) in (Literal, typing.Union, types.UnionType)
        options = typing.get_args(hints[name]) if is_choice else (hints[name],)
        if typing.get_origin(hints[name]) is Literal:
            if value not in options:
                raise ValueError(f"{name} must be one of {', '.join(map(str, options))}, not {value!r}")
        elif set(options) <= {bool, int, float, str, type(None)} and not (
            type(value) in options or (float in options and type(value) is not bool and isinstance(value, int | float))
        ):
            raise ValueError(f"{name} must be of type {options[0].__name__}, not {value!r}")


# Small and strongly regularised, which is what carries sorting over to tiles that it never saw.
SUPERVISED = Recipe(
    steps=4000,
    minutes=None,
    width=32,
    num_heads=2,
    num_layers=1,
    expansion=2,
    clip=10.0,
    objective="supervised",
    entropy_bonus=0.1,  # makes tied choices equally likely, which pins down what they have in common
    optimizer="adam",
    learning_rate=1e-2,
    decay_fraction=1.0,
    l2=1e-3,
)


# In the minutes that a CPU has, many small steps of a narrow network get much further than a few large ones.
REINFORCED_ON_CPU = Recipe(width=64, num_heads=4, num_layers=4, batch_size=8, num_rollouts=32)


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


def default_recipe(task: Settings, model: object = None) -> Any:
    """`model` is a summariser's setting of that name, which has defaults of its own."""
    if not isinstance(task, Task):
        return FUNCOM if model in ("attendgru", "ast-attendgru") else SummaryRecipe()
    if task.defines("targets") and not task.defines("cost"):
        return SUPERVISED
    return REINFORCED_ON_CPU if jax.default_backend() == "cpu" else Recipe()


def hashable(value: Any) -> Any:
    """JSON has only lists, and a task must be hashable to be compiled."""
    return tuple(map(hashable, value)) if isinstance(value, list | tuple) else value


def with_settings(task: TaskT, recipe: RecipeT, settings: Mapping[str, Any]) -> tuple[TaskT, RecipeT]:
    """Applies each setting to whichever of the task and the recipe has it."""
    of_task, of_recipe = task.settings(), dataclasses.asdict(recipe)
    for name in settings:
        if name not in of_task and name not in of_recipe:
            known = [*of_task, *of_recipe]
            close = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The settings are: {', '.join(known)}."
            raise ValueError(f"There is no setting {name!r}. {hint}")
    for_task = {name: hashable(value) for name, value in settings.items() if name in of_task}
    for_recipe = {name: value for name, value in settings.items() if name not in of_task}
    if "steps" in for_recipe or "minutes" in for_recipe:
        for_recipe = {"steps": None, "minutes": None} | for_recipe
    _check_types(task, for_task)
    return dataclasses.replace(task, **for_task), dataclasses.replace(recipe, **for_recipe)
