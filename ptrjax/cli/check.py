"""`ptrjax check`."""

import typer

from ptrjax.cli.common import show, start_jax


def check() -> None:
    """Show versions and devices, and run every kernel against its reference on this machine."""
    start_jax()
    from ptrjax.api import selftest

    show(selftest.environment())
    failed = False
    for result in selftest.check():
        verdict = "ok" if result.passed else "FAILED"
        measured = f"error {result.error:.1e}, limit {result.tolerance:g}"
        typer.echo(f"{verdict:<6} {result.implementation:<6} {result.name}: {measured}")
        failed |= not result.passed
    raise typer.Exit(int(failed))
