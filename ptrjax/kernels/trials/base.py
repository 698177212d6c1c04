"""The types shared by the process that asks for a trial and the process that runs it."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

# "untried" says nothing about the kernel: the trial could not start or get memory, or XLA's side of it failed.
Outcome = Literal["right", "wrong", "crashed", "hung", "untried"]
Phase = Literal["start", "inputs", "kernel", "xla"]

MARK = "ptrjax trial: "  # begins the lines of the child's output that are messages, in JSON
NO_START = "its trial could not start"


class Subject(Protocol):
    """A reproducible test case that any back end of an operation can run. It must be picklable."""

    @property
    def dtype(self) -> str: ...

    def inputs(self) -> tuple[Any, ...]:
        """Returns the arguments of `program`."""

    def program(self, implementation: Any) -> Callable[..., Any]:
        """Returns the function to run and time. That gives the values, and the gradients if there are any."""

    def error_of(self, found: Any, inputs: tuple[Any, ...]) -> float:
        """Returns the error of `program`'s result against the definition, as `selftest.TOLERANCES` measures it."""


class Trial(NamedTuple):
    """A test case, and the name of the class of similar calls to which its verdict applies."""

    shape_class: str
    case: Subject


class Verdict(NamedTuple):
    """The result of a trial. The kernel wins if it is right and faster. `speed_up` is XLA's time over the kernel's."""

    outcome: Outcome
    reason: str = ""  # why the kernel lost, if it did
    error: float | None = None
    speed_up: float | None = None

    @property
    def won(self) -> bool:
        return self.outcome == "right" and not self.reason


def failure(outcome: Literal["crashed", "hung"], phase: Phase, what: str, output: str = "") -> Verdict:
    """Returns the verdict on a trial that ended early. The kernel is blamed only if it was running at the time."""
    text = f"{what} {output}".lower()
    if any(sign in text for sign in ("resource_exhausted", "out of memory", "out_of_memory", "memoryerror")):
        return Verdict("untried", "its trial could not get memory")
    if phase == "kernel":
        return Verdict(outcome, f"it {what}")
    who = {"start": f"{NO_START}: it", "inputs": "making its trial's inputs", "xla": "XLA's version"}
    return Verdict("untried", f"{who[phase]} {what}")
