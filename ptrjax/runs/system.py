"""The contract between `train` and `load` and a kind of model."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

from ptrjax.base import Params
from ptrjax.kernels.dispatch import Implementation
from ptrjax.recipes.base import TrainConfig
from ptrjax.recipes.settings import changed_recipe, refuse_idle
from ptrjax.runs.base import Trained
from ptrjax.tasks.task import TaskConfig
from ptrjax.training.base import Setup


class Request(NamedTuple):
    """What a user asks of `train`, beside the task."""

    settings: dict[str, Any]  # of the recipe, as JSON values
    objects: dict[str, Any]  # what a run folder cannot hold: any `net`, `optimizer`, `objective`, or `data` in memory


class System[TaskT: TaskConfig, RecipeT: TrainConfig, RunT: Trained](abc.ABC):
    """A kind of model: its recipe, how its training is set up, and how a saved run is restored.

    Each method gives a run that has no parameters or history yet.
    """

    task_type: type[TaskT]
    recipe_type: type[RecipeT]
    movable: tuple[str, ...] = ()  # the task's settings that name files, which may move before a run is resumed

    @abc.abstractmethod
    def begin(self, task: TaskT, request: Request, source: RunT | None) -> tuple[RunT, Setup]:
        """Sets up a new run, which starts from the parameters of `source` if there is one."""

    @abc.abstractmethod
    def resume(self, saved: RunT, task: TaskT, request: Request) -> tuple[RunT, Setup]:
        """Sets a restored run up again. `task` and `request` may say where its data now is."""

    @abc.abstractmethod
    def restore(
        self, task: TaskT, recipe: RecipeT, net: Any, texts: dict[str, str], implementation: Implementation
    ) -> RunT:
        """Rebuilds a run from its settings and its `attachments`. Without `net`, the recipe describes the network."""

    def tested_on(self, run: RunT, settings: Mapping[str, Any]) -> TaskT:
        """The run's task with other settings, which must change what it is tested on."""
        raise ValueError(f"{min(settings)} does not apply to a run whose test set is saved with it")

    @abc.abstractmethod
    def parameter_shapes(self, run: RunT) -> Params | None:
        """What the run's parameters must look like, or None if that cannot be told."""


def requested_recipe[RecipeT: TrainConfig](
    default: RecipeT, request: Request, source: Trained | None
) -> tuple[RecipeT, list[str]]:
    """The recipe, and the names of the settings that differ from their defaults. One that has no effect is refused."""
    default = default.with_network_of(source.recipe) if source else default
    recipe = changed_recipe(default, request.settings).as_used("net" in request.objects)
    changes = [name for name, x in request.settings.items() if x != getattr(default, name)]
    refuse_idle(recipe, changes)
    return recipe, changes


def other_data(saved: Trained) -> ValueError:
    return ValueError(f"The data is not what {saved.path} was trained on. Start a run from it with init.")
