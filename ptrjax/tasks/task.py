"""`Task`, the interface that a problem implements so that the library can train on it and decode it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array, Bool, Int, Key, Num

from ptrjax.base import Example, Features, Instance, Mean
from ptrjax.tasks.examples import by_field_name
from ptrjax.tasks.graph import Graph
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def fixed_batch(sample: Callable[[Array], Instance], count: int) -> Instance:
    """Returns `count` instances from `sample`, drawn with a fixed key so that a test set is always the same."""
    return jax.jit(lambda key: jax.vmap(sample)(jax.random.split(key, count)))(jax.random.key(2**31 - 1))


@dataclasses.dataclass(frozen=True)
class TaskConfig:
    """Base class of everything that `train` accepts as a task: a frozen dataclass of settings.

    Its fields must be JSON values, because the run folder records them. It also remembers which fields the caller
    passed explicitly; those are its "stated" settings.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # `TSP(size=50)` equals `TSP()`, but only the first overrides the size of a saved run.
        self = super().__new__(cls)
        positional = [field.name for field in dataclasses.fields(cls) if field.init and not field.kw_only]
        object.__setattr__(self, "_stated", frozenset([*positional[: len(args)], *kwargs]))
        return self

    def stated(self) -> dict[str, Any]:
        """Returns the settings that were passed explicitly, as opposed to left at their defaults."""
        return {name: getattr(self, name) for name in self.settings() if name in vars(self)["_stated"]}

    def stating(self, **values: Any) -> Self:
        """Returns a copy in which `values` replace settings and count as stated.

        `dataclasses.replace` would make every setting count as stated.
        """
        changed = dataclasses.replace(self, **values)
        object.__setattr__(changed, "_stated", frozenset(self.stated() | values))
        return changed

    def differences_from(self, saved: Self) -> dict[str, Any]:
        """Returns the stated settings that differ from those of `saved`, the task of a saved run.

        In a task that fills in settings by `for_run` or `for_data`, a stated None means "fill in" and is no difference.
        """
        fills = type(self).for_run is not TaskConfig.for_run or (isinstance(self, Task) and self.defines("for_data"))
        return {name: x for name, x in self.stated().items() if x != getattr(saved, name) and not (fills and x is None)}

    def for_run(self, seed: int) -> Self:
        """Returns the task with anything that is drawn once per run, such as a hold-out, fixed by `seed`."""
        return self

    def after(self, earlier: Self, given: Self) -> Self:
        """Returns the task for a run that starts from an earlier run's parameters.

        Settings that were drawn or fitted, rather than given, take the earlier run's values, since the parameters were
        trained with those.

        Args:
            earlier: the earlier run's task.
            given: this task as the user gave it, before `for_run` and `for_data`.
        """
        drawn = [name for name, value in self.settings().items() if value != getattr(given, name)]
        return dataclasses.replace(self, **{name: getattr(earlier, name) for name in drawn})

    def settings(self) -> dict[str, Any]:
        """Returns every field by name."""
        return dataclasses.asdict(self)


@dataclasses.dataclass(frozen=True)
class Task(TaskConfig):
    """Base class of problems that are solved by pointing at items one after another.

    A subclass is a frozen dataclass whose fields are JSON values. It must define `sample`, `features`, and what to
    learn from: `targets` for supervised learning, or `cost` or `rewards` for reinforcement learning. The rest is
    optional. `ptrjax.testing.check_task` finds most mistakes in a new task.

    Each method handles one instance; the library adds the batch axes with `jax.vmap`. Methods must be traceable by JAX,
    unless they say that they run on the host. These arguments recur:

    - `instance`: one problem, as any pytree of arrays that `sample` returns.
    - `choices`: a path, as [T] item indices, with -1 after its end.
    - `walk`: the path so far, as a `Walk`.

    Attributes:
        infeasible_penalty: a class variable. In training, a rollout that cannot be completed pays this, plus the
            range of its instance's costs, once and again for each step that it has left unused.

    Examples:
        >>> import dataclasses, jax, jax.numpy as jnp
        >>> from ptrjax.tasks import Features, Task
        >>> @dataclasses.dataclass(frozen=True)
        ... class Ascending(Task):
        ...     size: int = 3
        ...     def sample(self, key):
        ...         return jax.random.uniform(key, (self.size,))
        ...     def features(self, instance):
        ...         return Features(instance[:, None], jnp.ones(self.size, bool))
        ...     def targets(self, instance, walk):
        ...         return instance == jnp.where(walk.chosen, jnp.inf, instance).min()
        >>> Ascending().features(jnp.array([0.3, 0.1, 0.2])).items.shape
        (3, 1)
    """

    infeasible_penalty: ClassVar[float] = 100.0

    @property
    def rule(self) -> Rule:
        """The `Rule` that says which items may come next and when a path ends. By default, each real item once."""
        return ElementwiseRule()

    @property
    def multi_start(self) -> bool:
        """Whether to roll out from every first move and keep the best path, as POMO does.

        It is true by default if the task has a cost. Set it to false to let the network choose the first item too.
        """
        return self.has_cost

    @property
    def forces_starts(self) -> bool:
        """Whether training, like search, gives each rollout another first move. By default it is `multi_start`.

        Set it to false if some first moves are far worse than others, which would hide what the later moves are worth.
        """
        return self.multi_start

    @property
    def has_cost(self) -> bool:
        """Whether the task defines `cost` or `rewards`."""
        return self.defines("cost") or self.defines("rewards")

    @property
    def has_graph(self) -> bool:
        """Whether the task defines `graph`. A subclass that changes the rule or the cost must define it again."""
        latest = next(x for x in type(self).__mro__ if vars(x).keys() & {"graph", "rule", "cost", "rewards"})
        return latest is not Task and "graph" in vars(latest)

    def sample(self, key: Key[Array, ""]) -> Instance:
        """Draws one training instance with the random `key`. Its shapes must not depend on the key."""
        raise NotImplementedError(f"{type(self).__name__} must define sample(key)")

    def features(self, instance: Instance) -> Features:
        """Returns the network's input for the instance."""
        raise NotImplementedError(f"{type(self).__name__} must define features(instance)")

    def targets(self, instance: Instance, walk: Walk) -> Bool[Array, " N"]:
        """Returns a mask [N] of the correct next choices, for supervised learning. Any of them counts as right."""
        raise NotImplementedError(f"{type(self).__name__} must define targets(instance, walk) to be taught")

    def with_answer(self, instance: Instance) -> Instance:
        """Returns the instance with anything that `targets` needs precomputed, such as an optimal path."""
        return instance

    def rewards(self, instance: Instance, choices: Int[Array, " T"]) -> Num[Array, " T"]:
        """Returns the reward [T] of each step, which must be 0 after the path's end."""
        raise NotImplementedError(f"{type(self).__name__} must define cost or rewards(instance, choices)")

    def cost(self, instance: Instance, choices: Int[Array, " T"]) -> Num[Array, ""]:
        """Returns the path's cost, a scalar; lower is better. By default it is minus the sum of the rewards."""
        return -self.rewards(instance, choices).sum()

    def usual_steps(self) -> int | None:
        """Returns a length that training paths rarely exceed, or None to use the rule's `max_steps`.

        Define it if paths are usually far shorter than that bound. Training then saves time by computing gradients for
        only this many steps. Later steps still count in the cost.
        """
        return None

    def test_set(self, count: int = 1000) -> Instance:
        """Returns the fixed batch of instances that evaluation uses; by default they are from `sample`.

        Args:
            count: how many. A larger set begins with a smaller one. An override may leave this argument out.
        """
        return fixed_batch(self.sample, count)

    def metrics(self, instance: Instance, choices: Int[Array, " T"]) -> dict[str, Mean]:
        """Returns further figures for evaluation to report about a path, by name. Make each with `Mean.of`."""
        return {}

    def symmetries(self, instance: Instance) -> Instance:
        """Returns equivalent views of the instance, such as rotations, stacked on a new first axis.

        A path must have the same cost in every view, and the first view must be the instance itself. Search can decode
        each view and keep the best path.
        """
        return jax.tree.map(lambda x: x[None], instance)

    def graph(self, instance: Instance) -> Graph:
        """Returns the instance as a plain tour or vehicle routing problem, if it is one. It runs on the host.

        The window decoder can then make its own labels, and decode pieces of an answer again. The task's rule must be
        a `tsp.RoundTrip` or a `cvrp.CapacityRule`.
        """
        raise NotImplementedError(f"{type(self).__name__} is not a plain routing problem, so it has no graph")

    def is_valid(self, instance: Instance, choices: Int[np.ndarray, " T"]) -> bool:
        """Returns whether a path is a legal answer. It runs on the host, and should not rely on the rule."""
        raise NotImplementedError(f"{type(self).__name__} has no validity check")

    def heuristic(self, instance: Instance) -> Int[Any, " T"]:
        """Returns the path of a simple method to compare a network with. It runs on the host."""
        raise NotImplementedError(f"{type(self).__name__} has no heuristic")

    def draw(self, axes: "Axes", instance: Instance, choices: Int[np.ndarray, " T"]) -> None:
        """Draws the instance and its path on the matplotlib `axes`. It runs on the host."""
        raise NotImplementedError(f"{type(self).__name__} has no drawing")

    def for_data(self, examples: Sequence[Example]) -> Self:
        """Returns the task fitted to the training `examples`, for instance with the scale of their features."""
        return self

    def sized_for(self, examples: Sequence[Example]) -> Self:
        """Returns the task with room for the `examples` that a trained run is given, in any size beside `slots`."""
        return self

    def read(self, example: Example, slots: int) -> Instance:
        """Converts a user's example to an instance. It runs on the host.

        By default the example must hold the instance's own fields by name, or `items` if the instance is one array.

        Args:
            example: NumPy arrays by name, as `formats.read_examples` gives them.
            slots: the length to pad `items` to. Examples that are padded alike share one compiled program.

        Returns:
            An instance with the structure of those from `sample`.
        """
        return by_field_name(example, self.sample)

    def output(self, instance: Instance, choices: Int[np.ndarray, " T"]) -> list[int]:
        """Converts a path to the list of indices that `predict` reports. It runs on the host."""
        return choices[choices >= 0].tolist()

    def defines(self, method: str) -> bool:
        """Returns whether this task's class overrides the named `method` of `Task`."""
        return getattr(type(self), method) is not getattr(Task, method)
