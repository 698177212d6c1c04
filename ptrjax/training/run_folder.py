"""The run folder on disk. docs/run-folder.md describes the format."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import jax

from ptrjax.base import Params
from ptrjax.tasks import BY_NAME
from ptrjax.tasks.task import Settings
from ptrjax.training.recipes import Recipe, SummaryRecipe, hashable
from ptrjax.training.run import Record, Trained
from ptrjax.training.step import TrainState
from ptrjax.training.weights import write_weights

FORMAT_VERSION = 1
_WITH_WEIGHTS = ("settings.json", "vocabulary.json", "corpus.json")


def task_name(task: Settings | type[Settings]) -> str:
    kind = task if isinstance(task, type) else type(task)
    return next((name for name, known in BY_NAME.items() if known is kind), f"{kind.__module__}:{kind.__qualname__}")


def parse_settings(text: str, source: Path, task: Settings | type[Settings] | None, own_net: bool) -> tuple[Any, Any]:
    """Never imports what the text names: a task or network of one's own must be passed again."""
    try:
        saved = json.loads(text)
        if saved["format_version"] > FORMAT_VERSION:
            raise ValueError(f"it has format {saved['format_version']}, from a newer ptrjax")
        name, task_settings = saved["task"], saved["task_settings"]
        recipe = (SummaryRecipe if name == "summarize" else Recipe)(**saved["recipe"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot read the settings of {source}: {error}") from error
    if saved.get("own_net") and not own_net:
        raise ValueError(f"{source} was trained with a network of your own. Pass it again as net=.")
    kind = BY_NAME.get(name) if task is None else task if isinstance(task, type) else type(task)
    if kind is None:
        raise ValueError(f"{source} was trained on the task {name!r}. Pass it again, with --task or task=.")
    if task_name(kind).rpartition(":")[2] != name.rpartition(":")[2]:
        raise ValueError(f"{source} was trained on the task {name!r}, not {task_name(kind)!r}")
    return kind(**{key: hashable(x) for key, x in task_settings.items()}), recipe


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    def check_unused(self) -> None:
        if self.path.exists() and any(self.path.iterdir()):
            raise FileExistsError(f"{self.path} is not empty. Choose another folder, or resume the run in it.")

    def create(self, run: Trained, own_net: bool) -> None:
        settings = {
            "format_version": FORMAT_VERSION,
            "task": task_name(run.task),
            "task_settings": run.task.settings(),
            "recipe": dataclasses.asdict(run.recipe),
            "own_net": own_net,
        }
        text = json.dumps(settings, indent=2) + "\n"
        self.path.mkdir(parents=True, exist_ok=True)
        with open(self.path / "settings.json", "x") as file:  # fails if another run has just taken the folder
            file.write(text)
        for name, content in run.attachments().items():
            (self.path / name).write_text(content, encoding="utf-8")

    def attachments(self) -> dict[str, str]:
        files = (self.path / name for name in (*_WITH_WEIGHTS, "test.jsonl"))
        return {file.name: file.read_text(encoding="utf-8") for file in files if file.exists()}

    def settings(self, task: Settings | type[Settings] | None, own_net: bool) -> tuple[Any, Any]:
        file = self.path / "settings.json"
        if not file.is_file():
            raise FileNotFoundError(f"{self.path} is not a run folder: it has no settings.json")
        return parse_settings(file.read_text(), self.path, task, own_net)

    def save_weights(self, params: Params, history: list[Record]) -> None:
        texts = {name: text for name, text in self.attachments().items() if name in _WITH_WEIGHTS}
        write_weights(self.path / "weights.npz", params, texts | {"metrics.json": json.dumps(history[-1:])})

    def save(self, state: TrainState, history: list[Record]) -> None:
        """Replaces the checkpoint atomically. The history goes first, so it never lags behind the checkpoint."""
        import orbax.checkpoint as ocp  # slow to import

        draft = self.path / "metrics.jsonl.tmp"
        draft.write_text("".join(json.dumps(record) + "\n" for record in history))
        draft.replace(self.path / "metrics.jsonl")
        state = jax.device_get(state)
        tree = state._asdict() | {"optimizer_state": _by_path(state.optimizer_state)}
        with self._checkpoints(
            max_to_keep=1, cleanup_tmp_directories=True, enable_async_checkpointing=False
        ) as manager:
            manager.save(int(state.step), args=ocp.args.PyTreeSave(tree))

    def has_checkpoint(self) -> bool:
        return any(entry.name.isdigit() for entry in self.path.glob("checkpoints/*"))

    def restore(self) -> tuple[TrainState, list[Record]]:
        """The latest state, on the host, and the history up to it. See `with_structure` for the optimiser's state."""
        import orbax.checkpoint as ocp

        if not self.has_checkpoint():
            raise FileNotFoundError(f"{self.path} has no checkpoint yet")
        with self._checkpoints(create=False) as manager:
            state = TrainState(**manager.restore(manager.latest_step(), args=ocp.args.PyTreeRestore()))
        records = map(json.loads, (self.path / "metrics.jsonl").read_text().splitlines())
        return state, [record for record in records if record["step"] <= state.step]

    def _checkpoints(self, **options: Any) -> Any:
        import orbax.checkpoint as ocp

        return ocp.CheckpointManager(
            self.path.resolve() / "checkpoints", options=ocp.CheckpointManagerOptions(**options)
        )


def _by_path(tree: Any) -> dict[str, Any]:
    """Flat, so that the folder does not depend on optax's classes."""
    return {jax.tree_util.keystr(path, simple=True, separator="-"): x for path, x in jax.tree.leaves_with_path(tree)}


def with_structure(restored: dict[str, Any], template: Any) -> Any:
    """A restored optimiser state in the pytree that its optimiser uses."""
    return jax.tree.unflatten(jax.tree.structure(template), [restored[name] for name in _by_path(template)])
