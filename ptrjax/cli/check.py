"""`ptrjax check`."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ptrjax.cli.common import show, start_jax

if TYPE_CHECKING:
    from ptrjax.api.selftest import KernelCheck

_ROW = "{:<30}{:<12}{:<9}{:<7}{:<10}{}"


def check(as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead.")] = False) -> None:
    """Show versions and devices, and for each operation what `auto` takes here, its error and its speed-up over XLA."""
    start_jax()
    from ptrjax.api import selftest

    if as_json:
        results = list(selftest.check())
        operations, passed_over = ([_record(x) for x in results if x.taken == taken] for taken in (True, False))
        show({"environment": selftest.environment(), "operations": operations, "passed_over": passed_over}, True)
    else:
        show(selftest.environment())
        typer.echo("\n" + _ROW.format("operation", "auto takes", "error", "limit", "speed-up", "").rstrip())
        results = []
        for result in selftest.check():
            typer.echo(_line(result))
            results.append(result)
    raise typer.Exit(int(not all(x.passed for x in results)))


def _record(result: "KernelCheck") -> dict[str, Any]:
    fields = result._asdict() | {"passed": result.passed}
    return {name: None if isinstance(x, float) and not math.isfinite(x) else x for name, x in fields.items()}


def _line(result: "KernelCheck") -> str:
    remarks = ("FAILED" if not result.passed else "ok" if result.taken else "", result.reason)
    return _ROW.format(
        result.operation,
        result.implementation if result.taken else f"not {result.implementation}",
        "-" if math.isnan(result.error) else f"{result.error:.1e}",
        f"{result.tolerance:g}",
        "-" if math.isnan(result.speed_up) else f"{result.speed_up:.2f}x",
        f"{': '.join(filter(None, remarks))}  ({result.name})",
    )
