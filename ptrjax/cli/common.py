"""What the commands share."""

import functools
import glob
import importlib
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import ptrjax

if TYPE_CHECKING:
    from ptrjax.tasks.task import TaskConfig

USER_ERRORS = (ValueError, OSError, FloatingPointError, NotImplementedError, MemoryError)
ImplementationOption = Annotated[
    Literal["auto", "xla", "pallas", "cudnn", "numba"], typer.Option(help="Which version of the kernels runs.")
]
BeamOption = Annotated[int | None, typer.Option(help="The beam's width; 1 is greedy.  [default: the run's]")]
StartsOption = Annotated[int | None, typer.Option(help="First moves to try.  [default: all, up to 1,024 items]")]
SamplesOption = Annotated[int | None, typer.Option(help="Also draw this many paths, and keep the best.")]
SecondsOption = Annotated[float | None, typer.Option(help="Go on searching for this long, for each instance.")]
AdaptFlag = Annotated[bool, typer.Option("--adapt", help="Sample with bonuses that are tuned to each instance.")]
PiecesOption = Annotated[
    int | None, typer.Option(help="For the window decoder: decode each part of the best path again this many times.")
]
TaskOption = Annotated[str | None, typer.Option(metavar="MODULE:CLASS", help="The run's task, if it is your own.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object per input, and nothing else.")]


def start_jax(hosts: str | None = None) -> None:
    import jax

    from ptrjax.devices.machine import cache_folder, use_all_cores

    use_all_cores()
    if hosts == "auto":
        jax.distributed.initialize()
    elif hosts:
        if not (parts := re.fullmatch(r"(.+:\d+),(\d+),(\d+)", hosts)) or int(parts[3]) >= int(parts[2]):
            raise ValueError(f"--hosts takes auto, or HOST:PORT,COUNT,INDEX with INDEX below COUNT; not {hosts!r}")
        jax.distributed.initialize(parts[1], int(parts[2]), int(parts[3]))
    if jax.config.values["jax_compilation_cache_dir"] is None and (folder := cache_folder()):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        warnings.showwarning = functools.partial(_drop_cut_programs, folder, warnings.showwarning)
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _drop_cut_programs(folder: Path, show_warning: Callable[..., None], message: Any, *where: Any) -> None:
    """JAX writes its cache in place. It would keep a file that a full disk has cut, and warn of it ever after."""
    if cut := re.match(r"Error \w+ persistent compilation cache entry for '([^']+)'", str(message)):
        for file in folder.glob(f"{glob.escape(cut[1])}-*-cache"):
            file.unlink(missing_ok=True)
    else:
        show_warning(message, *where)


def find_task(name: str) -> type["TaskConfig"]:
    from ptrjax.tasks import BY_NAME, Task

    if name in BY_NAME:
        return BY_NAME[name]
    module, _, attribute = name.partition(":")
    if not attribute:
        raise ValueError(f"There is no task {name!r}. Choose from {', '.join(BY_NAME)}, or give module:Class.")
    sys.path.append(os.getcwd())
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ImportError as error:
        raise ValueError(f"Cannot import the task {name}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise ValueError(f"{name} is not a subclass of ptrjax.tasks.Task")
    return found


def check_plot(plot: Path | None, *other_files: Path | None) -> None:
    if plot and (plot.suffix.lower() not in (".png", ".svg", ".pdf") or plot in other_files):
        raise ValueError(f"--plot must name a .png, .svg or .pdf file of its own, not {plot}")


def report(error: Exception) -> None:
    if os.environ.get("PTRJAX_TRACEBACK"):
        raise error
    message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    typer.echo(f"Error: {ptrjax.formats.printable(message or type(error).__name__)}", err=True)


def show(values: Mapping[str, Any], as_json: bool = False) -> None:
    if as_json:
        typer.echo(json.dumps(values))
        return
    width = max(map(len, values), default=0)
    for name, value in values.items():
        typer.echo(f"{name:<{width}}  {f'{value:.6g}' if isinstance(value, float) else value}")
