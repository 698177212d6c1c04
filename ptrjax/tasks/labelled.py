"""One's own labelled data: sets or sequences of feature vectors, each with the indices to point at."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import NONE, Example, Features, Item, Mean
from ptrjax.tasks import conventions
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk
from ptrjax.tasks.task import Task

STOP = 0  # the slot to point at to end an output; item i is in slot i + 1
_FARTHEST = 1e12  # standard deviations; the network squares its inputs, which must not overflow float32


class Labels(NamedTuple):
    """An instance of `Labelled`: standardised items, their mask, and the correct choices, with -1 after their end."""

    items: Float[Array, "*batch N F"]
    mask: Bool[Array, "*batch N"]
    path: Int[Array, "*batch T"] | None


class Progress(NamedTuple):
    """The rule's state: the steps taken, the number of real items, and whether stop has been chosen."""

    steps: Array
    num_items: Array
    stopped: Array


@dataclasses.dataclass(frozen=True)
class UntilStop(ElementwiseRule):
    """Ends a path at the stop slot or, without `stops`, once it has every item. The fields are `Labelled`'s."""

    repeats: bool
    stops: bool
    max_output: int

    def initial(self, instance: Labels) -> Progress:
        return Progress(jnp.int32(0), instance.mask[1:].sum(), jnp.bool_(False))

    def allows(self, state: Progress, item: Item) -> Array:
        if not self.repeats:
            return ~item.chosen
        return (state.steps < jnp.maximum(self.max_output, 2 * state.num_items)) | (item.number == STOP)

    def needs(self, state: Progress, item: Item) -> Array:
        return ~state.stopped if self.stops else ~item.chosen

    def update(self, state: Progress, item: Item) -> Progress:
        return Progress(state.steps + 1, state.num_items, item.number == STOP)

    def observe(self, state: Progress) -> tuple[Array, ...]:
        early = (jnp.where(state.steps == step, 1.0, 0.0) for step in range(8))
        return state.steps / jnp.maximum(state.num_items, 1), jnp.minimum(state.steps / 16, 2.0), *early

    def max_steps(self, num_items: int) -> int:
        return max(self.max_output, 2 * (num_items - 1)) + 1 if self.repeats else num_items


@dataclasses.dataclass(frozen=True)
class Labelled(Task):
    """Supervised learning on your own examples: predict each one's `output`, a list of indices, from its `items`.

    Training infers each setting that is None from the data.

    Attributes:
        positions: whether the network also sees each item's place in its list. Turn it off for sets.
        repeats: whether an output may name an item more than once.
        closed: whether every output ends with its first index, as a round trip does. That is not counted as a repeat.
        stops: whether the network decides where an output ends. Otherwise it names every item once.
        max_output: with `repeats`, an output ends by this length or by twice the number of items, whichever is more.
        mean: the mean of each feature, which is subtracted from it.
        scale: the standard deviation of each feature, which it is then divided by.
    """

    positions: bool = True
    repeats: bool | None = None
    closed: bool | None = None
    stops: bool | None = None
    max_output: int | None = None
    mean: tuple[float, ...] | None = dataclasses.field(default=None, repr=False)
    scale: tuple[float, ...] | None = dataclasses.field(default=None, repr=False)

    @property
    def rule(self) -> Rule:
        return UntilStop(bool(self.repeats), bool(self.stops or self.repeats), self.max_output or 0)

    def sample(self, key: Array) -> Labels:
        raise ValueError("labelled needs examples: give --data FILE, or data= in Python")

    def for_data(self, examples: Sequence[Example]) -> Self:
        # Malformed examples are skipped here; `read` reports them later.
        width = examples[0]["items"].shape[1:] if "items" in examples[0] else ()
        usable = {
            n: x for n, x in enumerate(examples, 1) if "items" in x and x["items"].shape[1:] == width and "output" in x
        }
        if not usable or len(width) != 1:
            raise ValueError("To be trained on, an example needs `items` [items, features] and an `output` of indices")
        items = {number: x["items"] for number, x in usable.items()}
        outputs = {number: x["output"].ravel().tolist() for number, x in usable.items()}
        closed = conventions.is_closed(outputs) if self.closed is None else self.closed
        outputs = {number: x[:-1] for number, x in outputs.items()} if closed else outputs
        repeats = conventions.has_repeats(outputs, items) if self.repeats is None else self.repeats
        stops = (repeats or conventions.leaves_items_out(outputs, items)) if self.stops is None else self.stops
        if self.mean is None:  # these checks are for a user's settings, not for those of a task that is already fitted
            if repeats and not stops:
                raise ValueError("stops cannot be false with repeats: the network must decide where an output ends")
            if self.max_output is not None and not repeats:
                raise ValueError("max_output does not apply without repeats")
        features = np.concatenate(list(items.values())[:: 1 + len(items) // 20_000], dtype=np.float64)
        found: dict[str, Any] = {
            "closed": closed,
            "repeats": repeats,
            "stops": stops,
            "max_output": max(map(len, outputs.values())),
            "mean": tuple(features.mean(0).tolist()),
            "scale": tuple(np.where(np.ptp(features, axis=0) > 0, features.std(0), 1).tolist()),
        }
        return dataclasses.replace(self, **{name: x for name, x in found.items() if getattr(self, name) is None})

    def after(self, earlier: Self, given: Self) -> Self:
        kept = [name for name in ("positions", "mean", "scale") if given.stated().get(name) is None]
        return dataclasses.replace(self, **{name: getattr(earlier, name) for name in kept})

    def read(self, example: Example, slots: int) -> Labels:
        if self.mean is None or self.scale is None:
            raise ValueError("this task has not seen its data yet; take the one from the run")
        items = (column(example, "items", (None, len(self.mean))) - self.mean) / self.scale
        if np.abs(items).max() > _FARTHEST:
            raise ValueError(f"one of its features is over {_FARTHEST:g} standard deviations from the training data's")
        mask = np.roll(np.arange(slots + 1) < len(items), 1)
        mask[STOP] = self.stops or self.repeats
        path = self._path(example, len(items), self.rule.max_steps(slots + 1)) if "output" in example else None
        return Labels(np.roll(padded(items, slots + 1), 1, axis=0), mask, path)  # type: ignore[arg-type]

    def _path(self, example: Example, count: int, steps: int) -> Any:
        output = column(example, "output", (None,), whole=range(count)).tolist()
        if self.closed and (len(output) < 2 or output.pop() != output[0]):
            raise ValueError("its output does not end with its first index, but closed is true")
        if not self.repeats and len(set(output)) < len(output):
            raise ValueError("its output names an item twice, but repeats is false")
        if not (self.stops or self.repeats) and len(output) != count:
            raise ValueError("its output leaves items out, but stops is false")
        if len(output) > max(self.max_output or 0, 2 * count):
            raise ValueError(f"its output has {len(output)} indices, but max_output is {self.max_output}")
        stop = [STOP] if self.stops or self.repeats else []
        return padded(np.array([index + 1 for index in output] + stop), steps, NONE)

    def features(self, instance: Labels) -> Features:
        slot, count = jnp.arange(len(instance.mask)), instance.mask[1:].sum()
        columns = [instance.items, slot == STOP]
        if self.positions:
            phases = slot[:, None] * (jnp.pi / 2.0 ** jnp.arange(1, 6))
            columns += [slot / count, slot == 1, slot == count, jnp.sin(phases), jnp.cos(phases)]
        return Features(jnp.column_stack(columns), instance.mask)

    def targets(self, instance: Labels, walk: Walk) -> Array:
        if instance.path is None:
            raise ValueError("The examples have no output to compare with")
        return jnp.arange(len(walk.chosen)) == instance.path[walk.length]

    def metrics(self, instance: Labels, choices: Array) -> dict[str, Mean]:
        assert instance.path is not None
        same = choices == instance.path
        # Accuracy does not count stop as a step: the last index is right only if the output also ends there.
        missed_end = jnp.roll((instance.path == STOP) & ~same, -1)
        counted = (instance.path > STOP) | (jnp.arange(len(same)) == 0)
        return {"exact_fraction": Mean.of(same.all()), "accuracy": Mean.of(same & ~missed_end, counted)}

    def output(self, instance: Labels, choices: np.ndarray) -> list[int]:
        indices = (choices[choices > STOP] - 1).tolist()
        return indices + indices[:1] if self.closed else indices
