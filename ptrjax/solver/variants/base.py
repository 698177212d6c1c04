"""`Variant`: all that `solve` needs to know of one kind of problem."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

from ptrjax.formats.text import PathLike
from ptrjax.nets import Policy
from ptrjax.solver import solution
from ptrjax.solver.local_search.annealing import Effort, Map
from ptrjax.solver.views import Model
from ptrjax.tasks import BUILT_IN, Task


class Named(Protocol):
    """What the pipeline needs of a problem, such as a `Problem` or a `Shop`. Its length is its number of items."""

    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> str: ...
    def __len__(self) -> int: ...


class Variant[P: Named, A](abc.ABC):
    """One kind of problem P, whose answers have the form A while they are being improved.

    The class chooses a network and runs it, for several problems at once. An object finishes one problem: the pipeline
    ranks `candidates` by `cost`, has the best polished, and returns their `solution`.

    Attributes:
        task: the name of the built-in task whose networks propose for it.
        can_fail: whether the search may well find no answer. The command then solves each file on its own.
        problem: the problem, as the user stated it.
    """

    task: ClassVar[str]
    can_fail: ClassVar[bool] = False

    def __init__(self, problem: P) -> None:
        self.problem = problem

    @classmethod  # noqa: B027
    def check(cls, problem: P) -> None:
        """Raises a ValueError, before any search, if the problem is too large or plainly has no answer."""

    @classmethod
    def weights(cls, problem: P, polish: bool) -> str:
        """The name of the shipped weights that propose for the problem."""
        return cls.task

    @classmethod
    def check_model(cls, problem: P, net: Policy, task: Task) -> None:
        """Raises a ValueError if a user's network, trained on `task`, cannot propose for the problem."""
        if not isinstance(task, BUILT_IN[cls.task]):
            trained = type(task).__name__
            raise ValueError(
                f"{problem.name} needs a model trained on {cls.task}, and this one was trained on {trained}"
            )

    @classmethod
    def uses_seed(cls, net: Policy) -> bool:
        """Whether the network's answer depends on the seed, where there is no deadline."""
        return net.reencodes

    @classmethod
    @abc.abstractmethod
    def propose(
        cls, model: Model, problems: Sequence[P], deadline: float | None, seed: int, alone: bool
    ) -> list[list[Any]]:
        """Turns problems of about one size into the task's instances, and gives the network's answers to each.

        A deadline is a reading of `time.monotonic`. `alone` says that no polish follows.
        """

    @classmethod  # noqa: B027
    def load_polish(cls) -> None:
        """Compiles or imports the polish. It runs in a thread, while the network proposes."""

    @abc.abstractmethod
    def candidates(self, proposals: Sequence[Any], /) -> list[A]:
        """The network's answers, in the form that `cost` and `polish` take."""

    @abc.abstractmethod
    def cost(self, answer: A, /) -> Any:
        """What ranks answers; the least is the best."""

    @abc.abstractmethod
    def polish(self, starts: Sequence[A], effort: Effort, run: Map = map) -> A:
        """Improves on the starts, of which the first is the best. Each gives a lane, and `run` maps over lanes.

        `effort.rounds` is for the variant to set. Without a deadline the answer must not depend on timing.
        """

    @abc.abstractmethod
    def solution(self, answer: A, proposed: A, /) -> Any:
        """What the user gets. It raises a ValueError that names the violation if `answer` is not valid."""

    @classmethod
    def usual_suffix(cls, problem: Any, source: PathLike = "") -> str:
        """The suffix of the answer to a problem from the file `source`, where the user names only a folder."""
        return solution.usual_suffix(problem, source)

    @classmethod
    def check_destination(cls, problem: Any, path: PathLike) -> None:
        """Raises, before any search, if the answer could not be saved at `path`."""
        solution.check_destination(problem, path)
