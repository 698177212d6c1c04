"""What every trained model has."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import jax

from ptrjax.base import Params
from ptrjax.formats.text import PathLike
from ptrjax.recipes.base import TrainConfig
from ptrjax.runs.folder import save_run
from ptrjax.tasks.task import TaskConfig
from ptrjax.training.base import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Trained[TaskT: TaskConfig, RecipeT: TrainConfig, NetT]:
    """Base class of `Run` and `Summarizer`: a network with its parameters, and how they were trained.

    Attributes:
        task: the task that it was trained on.
        recipe: the settings of the network and of its training.
        net: the Flax module.
        params: its variables.
        history: a list of records, each with `step`, `seconds`, and the mean training metrics since the record before.
            Some also have `test_*` or `val_*` metrics, from a few held-out instances.
        path: the folder or file that it is saved in, if any.
    """

    task: TaskT
    recipe: RecipeT
    net: NetT
    params: Params
    history: list[Record]
    path: Path | None = None

    def attachments(self) -> dict[str, str]:
        """Returns the text of the extra files that its run folder needs, such as a vocabulary, by name."""
        return {}

    def closing_scores(self) -> Mapping[str, float | str]:
        """Gives the test scores that `ptrjax train` prints at its end, from a sample if the test set is large."""
        raise NotImplementedError

    def save(self, path: PathLike) -> None:
        """Saves the model, so that `load` and every command open it. It has no optimiser state, so it cannot resume.

        Args:
            path: a new or empty folder, or a new `.npz` file.
        """
        save_run(self, Path(path))

    def plot(self) -> "Figure":
        """Returns a matplotlib figure of the learning curves."""
        from ptrjax import plots

        return plots.learning_curves(self.history)

    def __repr__(self) -> str:
        size = sum(x.size for x in jax.tree.leaves(self.params))
        last = self.history[-1] if self.history else {"step": 0, "seconds": 0}
        place = f", saved in {self.path}" if self.path else ""
        training = f"{last['step']:,} steps in {last['seconds']:.0f} s"
        return f"{type(self).__name__}({self.task}, {size:,} parameters, {training}{place})"
