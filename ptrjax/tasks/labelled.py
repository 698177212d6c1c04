"""One's own labelled data: sets or sequences of feature vectors or token ids, each with the indices to point at."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import NONE, Example, Features, Item, Mean, Tokens
from ptrjax.tasks import conventions
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk
from ptrjax.tasks.task import Task

STOP = 0  # the slot to point at to end an output; item i is in slot i + 1
_FARTHEST = 1e12  # standard deviations; the network squares its inputs, which must not overflow float32
_MOST_IDS = 2**20  # more is likelier to be hashes than a vocabulary, and each id costs a row of the embedding
# The optional fields of an example, each with the setting that holds its length, which is None if it is not read.
_LENGTHS = {"item_tokens": "max_item_tokens", "context_tokens": "max_context_tokens", "context": "context_width"}


class Labels(NamedTuple):
    """An instance of `Labelled`: standardised items and their mask; the correct choices and any ids, padded with -1."""

    items: Float[Array, "*batch N F"]
    mask: Bool[Array, "*batch N"]
    path: Int[Array, "*batch T"] | None
    item_tokens: Int[Array, "*batch N L"] | None = None
    context_tokens: Int[Array, "*batch K"] | None = None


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

    An example may also have `item_tokens`, an id or a list of ids for each item, beside `items` or in their place; and
    as a context, such as a question, a list `context_tokens` or a vector `context`.

    Training infers each setting that is None from the data.

    Attributes:
        positions: whether the network also sees each item's place in its list. Turn it off for sets.
        repeats: whether an output may name an item more than once.
        closed: whether every output ends with its first index, as a round trip does. That is not counted as a repeat.
        stops: whether the network decides where an output ends. Otherwise it names every item once.
        max_output: with `repeats`, an output ends by this length or by twice the number of items, whichever is more.
        mean: the mean of each feature, which is subtracted from it.
        scale: the standard deviation of each feature, which it is then divided by.
        vocabulary_size: token ids are below this.
        max_item_tokens: the most ids that an item may have.
        max_context_tokens: the most ids that `context_tokens` may have.
        context_width: the length of `context`, which is appended to every item's features.
    """

    positions: bool = True
    repeats: bool | None = None
    closed: bool | None = None
    stops: bool | None = None
    max_output: int | None = None
    mean: tuple[float, ...] | None = dataclasses.field(default=None, repr=False)
    scale: tuple[float, ...] | None = dataclasses.field(default=None, repr=False)
    vocabulary_size: int | None = dataclasses.field(default=None, repr=False)
    max_item_tokens: int | None = dataclasses.field(default=None, repr=False)
    max_context_tokens: int | None = dataclasses.field(default=None, repr=False)
    context_width: int | None = dataclasses.field(default=None, repr=False)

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
            raise ValueError(
                "To be trained on, an example needs `items` [items, features] or `item_tokens`, "
                "and an `output` of indices"
            )
        items = {number: x["items"] if width[0] else x.get("item_tokens", x["items"]) for number, x in usable.items()}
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
        found: dict[str, Any] = self._optional_sizes(examples) if self.mean is None else {}
        context_width = self.context_width or found.get("context_width")
        rows = []
        for number, example in list(usable.items())[:: 1 + len(usable) // 20_000]:
            try:
                rows.append(_with_context(example["items"], example, context_width))
            except ValueError as error:
                raise ValueError(f"example {number}: {error}") from None
        features = np.concatenate(rows, dtype=np.float64)
        found |= {
            "closed": closed,
            "repeats": repeats,
            "stops": stops,
            "max_output": max(map(len, outputs.values())),
            "mean": tuple(features.mean(0).tolist()),
            "scale": tuple(np.where(np.ptp(features, axis=0) > 0, features.std(0), 1).tolist()),
        }
        return dataclasses.replace(self, **{name: x for name, x in found.items() if getattr(self, name) is None})

    def _optional_sizes(self, examples: Sequence[Example]) -> dict[str, int]:
        """The settings that describe the optional fields, for those that the examples have."""
        sizes = {}
        for field, setting in _LENGTHS.items():
            lengths = [np.atleast_1d(x[field]).shape[-1] for x in examples if field in x]
            if any(lengths):
                sizes[setting] = lengths[0] if field == "context" else max(lengths)
            elif getattr(self, setting) is not None:
                raise ValueError(f"{setting} does not apply to examples without {field}")
        ids = [
            x[name].max() for x in examples for name in ("item_tokens", "context_tokens") if np.size(x.get(name, ()))
        ]
        if ids:
            sizes["vocabulary_size"] = int(max(ids)) + 1
            if not 0 < (size := self.vocabulary_size or sizes["vocabulary_size"]) <= _MOST_IDS:
                raise ValueError(f"The vocabulary must have 1 to {_MOST_IDS:,} ids, not {size:,}. Number them from 0.")
        elif self.vocabulary_size is not None:
            raise ValueError("vocabulary_size does not apply to examples without item_tokens or context_tokens")
        return sizes

    def after(self, earlier: Self, given: Self) -> Self:
        for field, setting in _LENGTHS.items():
            if bool(getattr(self, setting)) != bool(getattr(earlier, setting)):
                raise ValueError(f"These examples and the earlier run's must both have {field}, or neither")
        fitted = "positions", "mean", "scale", "vocabulary_size", "context_width"
        kept = [name for name in fitted if given.stated().get(name) is None]
        return dataclasses.replace(self, **{name: getattr(earlier, name) for name in kept})

    def read(self, example: Example, slots: int) -> Labels:
        if self.mean is None or self.scale is None:
            raise ValueError("this task has not seen its data yet; take the one from the run")
        items = column(example, "items", (None, len(self.mean) - (self.context_width or 0)))
        items = (_with_context(items, example, self.context_width) - self.mean) / self.scale
        if np.abs(items).max(initial=0) > _FARTHEST:
            raise ValueError(f"one of its features is over {_FARTHEST:g} standard deviations from the training data's")
        mask = np.roll(np.arange(slots + 1) < len(items), 1)
        mask[STOP] = self.stops or self.repeats
        path = self._path(example, len(items), self.rule.max_steps(slots + 1)) if "output" in example else None
        tokens, context = self._ids(example, "item_tokens", 2), self._ids(example, "context_tokens", 1)
        tokens = None if tokens is None else np.roll(padded(tokens, slots + 1, NONE), 1, axis=0)
        return Labels(np.roll(padded(items, slots + 1), 1, axis=0), mask, path, tokens, context)  # type: ignore[arg-type]

    def _ids(self, example: Example, field: str, num_axes: int) -> Any:
        """A field of token ids, padded to the length that its setting gives; or None if the task does not read it."""
        if (most := getattr(self, _LENGTHS[field])) is None:
            return None
        ids = column(example, field, (None,) * num_axes, whole=range(NONE, 2**31))
        if (largest := ids.max(initial=NONE)) >= (self.vocabulary_size or 0):
            raise ValueError(f"its {field} have the id {largest}, but vocabulary_size is {self.vocabulary_size}")
        if ids.shape[-1] > most:
            raise ValueError(f"its {field} have a list of {ids.shape[-1]} ids, but {_LENGTHS[field]} is {most}")
        return padded(ids.T, most, NONE).T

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
        tokens = (
            Tokens(self.vocabulary_size, instance.item_tokens, instance.context_tokens)
            if self.vocabulary_size
            else None
        )
        return Features(jnp.column_stack(columns), instance.mask, tokens=tokens)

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


def _with_context(items: np.ndarray, example: Example, width: int | None) -> np.ndarray:
    """The items [n, F], each followed by the example's `context` if the task reads one."""
    if width is None:
        return items
    is_number = width == 1 and np.ndim(example.get("context", ())) == 0
    return np.hstack([items, np.tile(column(example, "context", () if is_number else (width,)), (len(items), 1))])
