"""The run folder on disk. docs/run-folder.md describes the format."""

import contextlib
import dataclasses
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock

from ptrjax.base import Params
from ptrjax.devices import hosts
from ptrjax.formats.files import final_name, write_atomically, written_whole
from ptrjax.formats.text import check_new
from ptrjax.recipes.settings import hashable
from ptrjax.runs import checkpoints
from ptrjax.runs.weights import read_weights, write_weights
from ptrjax.tasks import BY_NAME
from ptrjax.tasks.task import TaskConfig
from ptrjax.training.base import Record, TrainState

if TYPE_CHECKING:
    from ptrjax.runs.base import Trained

FORMAT_VERSION = 2
_WITH_WEIGHTS = ("settings.json", "vocabulary.json", "corpus.json", "data.json")
_ATTACHED = (*_WITH_WEIGHTS, "test.jsonl")
_LOCK = "training.lock"


def task_name(task: TaskConfig | type[TaskConfig]) -> str:
    kind = task if isinstance(task, type) else type(task)
    return next((name for name, known in BY_NAME.items() if known is kind), f"{kind.__module__}:{kind.__qualname__}")


def parse_settings(
    text: str, source: Path, task: TaskConfig | type[TaskConfig] | None
) -> tuple[TaskConfig, dict[str, Any], bool]:
    """The task, the recipe's fields, and whether the network was the user's own.

    It never imports what the text names: a task of one's own must be passed again.
    """
    try:
        saved = json.loads(text)
        if not isinstance(saved, dict) or "format_version" not in saved:
            raise ValueError("they have no format_version, so ptrjax did not write them")
        if saved["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"it has format {saved['format_version']}, from a newer ptrjax; this one reads {FORMAT_VERSION}"
            )
        name, task_settings, recipe = saved["task"], dict(saved["task_settings"]), dict(saved["recipe"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot read the settings of {source}: {error}") from error
    kind = BY_NAME.get(name) if task is None else task if isinstance(task, type) else type(task)
    if kind is None:
        raise ValueError(
            f"{source} was trained on the task {name!r}. Pass it again, to load as task= or to eval as --task."
        )
    if task_name(kind).rpartition(":")[2] != name.rpartition(":")[2]:
        raise ValueError(f"{source} was trained on the task {name!r}, not {task_name(kind)!r}")
    if unknown := task_settings.keys() - {field.name for field in dataclasses.fields(kind)}:
        raise ValueError(f"{source} has the setting {min(unknown)!r}, which {kind.__name__} does not")
    return kind(**{key: hashable(x) for key, x in task_settings.items()}), recipe, bool(saved.get("own_net"))


def save_run(run: "Trained", path: Path) -> None:
    """Writes a new `.npz` file, or a new folder without a checkpoint."""
    texts = _texts(run, resumable=False)
    if path.suffix == ".npz":
        check_new(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        return _save_weights(path, run, texts, len(run.history))
    RunFolder(path).check_unused()
    path.mkdir(parents=True, exist_ok=True)
    _save_weights(path / "weights.npz", run, texts, len(run.history))
    for name, content in texts.items():
        write_atomically(path / name, content)


def _texts(run: "Trained", **more: Any) -> dict[str, str]:
    """The files that describe a run, with `settings.json` last."""
    attachments = run.attachments()
    settings = {
        "format_version": FORMAT_VERSION,
        "task": task_name(run.task),
        "task_settings": run.task.settings(),
        "recipe": dataclasses.asdict(run.recipe),
        "own_net": run.recipe.has_own_net,
        **more,
        "files": {name: len(text) for name, text in attachments.items()},
    }
    return attachments | {"settings.json": json.dumps(settings, indent=2) + "\n"}


def _save_weights(file: Path, run: "Trained", texts: dict[str, str], num_records: int = 1) -> None:
    texts = {name: text for name, text in texts.items() if name in _WITH_WEIGHTS}
    write_weights(file, run.params, texts | {"metrics.json": json.dumps(run.history[-num_records:])})


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """Of several processes, each reads and only the first writes."""

    path: Path

    def has_run(self) -> bool:
        return (self.path / "settings.json").exists()

    def check_unused(self) -> None:
        """A run that was stopped before it had its settings has left its lock, and nothing worth keeping."""
        names = {final_name(entry.name) for entry in self.path.iterdir()} if self.path.exists() else set()
        is_abandoned = _LOCK in names and names <= {_LOCK, "checkpoints", "metrics.jsonl", *_ATTACHED}
        if self.has_run() or (names and not (is_abandoned and checkpoints.latest_step(self.path) in (None, 0))):
            raise FileExistsError(f"{self.path} is not empty. Choose another folder, or resume the run in it.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps a second training out. The system frees the lock when a process dies."""
        hosts.wait_for_all()  # each has looked at the folder as it was
        with contextlib.ExitStack() as stack:
            if hosts.is_leader():
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(filelock.FileLock(self.path / _LOCK, blocking=False))
                except filelock.Timeout:
                    raise OSError(f"Another process is training in {self.path}") from None
            yield
        hosts.wait_for_all()

    def create(self, run: "Trained", state: TrainState, init: str | None) -> None:
        """The settings come last, so a folder that has them can be resumed. `init` names the run it starts from."""
        texts = _texts(run, init=init)
        if hosts.is_leader():
            self.check_unused()
            self.clear()
            self.save(state, [])
            for name, content in texts.items():
                write_atomically(self.path / name, content)

    def clear(self) -> None:
        """Removes a run that has nothing worth keeping, so that the folder can be used again."""
        if hosts.is_leader():
            for name in (*_ATTACHED, "metrics.jsonl"):
                (self.path / name).unlink(missing_ok=True)
            shutil.rmtree(self.path / "checkpoints", ignore_errors=True)

    def check_init(self, init: str) -> None:
        """The command that began a run may be repeated to resume it. Format 1 did not record its `init`."""
        saved = json.loads(self.attachments()["settings.json"]).get("init", init)
        if saved != init:
            raise ValueError(f"A resumed run keeps its settings: init is {saved!r}, not {init!r}. Leave init out.")

    def check_at(self, step: int) -> None:
        """A checkpoint is read before the lock is taken, so another process may have trained on since."""
        if hosts.is_leader() and checkpoints.latest_step(self.path) != step:
            raise OSError(f"Another process has been training in {self.path}. Resume again.")

    def attachments(self) -> dict[str, str]:
        files = (self.path / name for name in _ATTACHED)
        texts = {file.name: file.read_text(encoding="utf-8") for file in files if file.exists()}
        for name, length in json.loads(texts["settings.json"]).get("files", {}).items():
            if (found := len(texts.get(name, ""))) != length:
                raise ValueError(f"{self.path / name} is missing or damaged: it has {found:,} characters of {length:,}")
        return texts

    def settings(self) -> str:
        if not self.has_run():
            raise FileNotFoundError(f"{self.path} is not a run folder: it has no settings.json")
        return (self.path / "settings.json").read_text(errors="replace")

    def finish(self, run: "Trained") -> None:
        if hosts.is_leader():
            _save_weights(self.path / "weights.npz", run, self.attachments())
            with written_whole(self.path / "training.png") as file:
                run.plot().savefig(file, format="png")

    def save(self, state: TrainState, history: list[Record]) -> None:
        """The history goes first, so it never lags behind the checkpoint."""
        if hosts.is_leader():
            write_atomically(self.path / "metrics.jsonl", "".join(json.dumps(record) + "\n" for record in history))
            checkpoints.save(self.path, state)

    def model(self) -> tuple[Params, list[Record]]:
        """The parameters that the run stands for, which are the best if it validates, and its history."""
        if not self.is_resumable():
            params, texts = read_weights(self.path / "weights.npz")
            return params, json.loads(texts["metrics.json"])
        state, history = self.restore()
        return state.kept_params, history

    def is_resumable(self) -> bool:
        return json.loads(self.settings()).get("resumable", True)

    def restore(self) -> tuple[TrainState, list[Record]]:
        """The latest state, as `checkpoints.restore` gives it, and the history up to it."""
        state, file = checkpoints.restore(self.path), self.path / "metrics.jsonl"
        try:
            history = [x for x in map(json.loads, file.read_text().splitlines()) if x["step"] <= state.step]
            if state.step and [x["step"] for x in history[-1:]] != [state.step]:
                raise ValueError(f"it does not reach the checkpoint's step, {state.step}")
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{file} is damaged: {error}") from None
        return state, history
