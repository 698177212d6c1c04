"""The records and helpers that every layer shares.

A mask is true where an item is real or allowed. In shapes, B counts instances, R rollouts, T steps, N items, D a
network's width and F features. `*batch` and `*rows` stand for any leading axes, or none.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Num, Shaped, UInt32

Instance = Any  # a task's own pytree of arrays: one problem or, with a leading axis, a batch of them
Params = Any
Example = dict[str, np.ndarray]  # a user's instance, by name: often `items` [n, F] and the `output` indices
NONE = -1  # "no item": the choice after a path's end, and its first and last item before it has any
PAD, START, END, UNKNOWN = range(4)  # the first ids of a vocabulary


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Tokens:
    """Token ids, for which the encoder learns an embedding. Ids count from 0, and -1 pads a list at its end.

    Attributes:
        vocabulary_size: a Python number above every id.
        items: [N, L], optional: a list of ids for each item, such as a sentence's words.
        context: [K], optional: ids that describe the whole instance, such as a question. They are attended to, but
            never chosen.
    """

    vocabulary_size: int = dataclasses.field(metadata={"static": True})
    items: Int[Array, "*batch N L"] | None = None
    context: Int[Array, "*batch K"] | None = None


class Features(NamedTuple):
    """The network's input: one instance as arrays, or a batch of them with one more axis in front.

    Attributes:
        items: [N, F], a feature vector for each item.
        mask: [N], true for a real item and false for padding.
        distances: [N, N], optional: the distance from each row's item to each column's, scaled as in a unit square.
        context: [M, F], optional: tokens that describe the whole instance. They are attended to, but never chosen.
        pairs: [N, N, C], optional: any number of features of each ordered pair of items, such as the cost of going from
            the row's item to the column's, or whether it must come first. They are learnt from best at a size near 1.
        tokens: optional: token ids of the items, of a context, or of both.
    """

    items: Num[Array, "*batch N F"]
    mask: Bool[Array, "*batch N"]
    distances: Float[Array, "*batch N N"] | None = None
    context: Num[Array, "*batch M F"] | None = None
    pairs: Shaped[Array, "*batch N N C"] | None = None
    tokens: Tokens | None = None


class Outlook(NamedTuple):
    """What is left of a problem, for a policy that poses it afresh at each step.

    Attributes:
        pending: [N], true for the items that the path may still take, now or later.
        values: [N, V], optional: all that such a policy sees of each item beside its distances. Without them it sees
            the task's features and what the rule observes.
    """

    pending: Bool[Array, "*rows N"]
    values: Float[Array, "*rows N V"] | None = None


class Position(NamedTuple):
    """What the decoder observes of a path before it makes a choice.

    The leading axes are [B, R] while decoding, and [B, R, T] when all steps are scored at once.

    Attributes:
        first: the first item on the path, or -1 if there is none yet.
        last: the latest item on the path, or -1.
        allowed: [..., N], true for the items that may be chosen next; or that mask packed by `kernels.pack_mask`.
        state: [..., S], the numbers that the task's `Rule.observe` gives, such as the room left in a vehicle.
        item_state: [..., N, V], the numbers that the rule's `observe_items` gives for each item, such as its earliest
            start; 0 for a forbidden item. It is None if the rule gives none.
        outlook: from the rule's `outlook`, for a policy whose `looks_ahead` is true; otherwise None.
    """

    first: Int[Array, "*rows"]
    last: Int[Array, "*rows"]
    allowed: Bool[Array, "*rows N"] | UInt32[Array, "*rows words"]
    state: Float[Array, "*rows S"]
    item_state: Float[Array, "*rows N V"] | None = None
    outlook: Outlook | None = None


class Item(NamedTuple):
    """What an `ElementwiseRule` is told about an item.

    Write the rule as if each field were a scalar. It may also be called with arrays, to judge many items at once.

    Attributes:
        number: the item's index.
        chosen: whether the path has taken it already.
        cost: the cost of moving to it from the path's last item, from the rule's `pair_costs`. It is 0 before the
            first choice, and None if the rule has no pair costs.
        values: the item's entries of the rule's `item_values`, by name.
    """

    number: Int[Array, "..."]
    chosen: Bool[Array, "..."]
    cost: Num[Array, "..."] | None
    values: dict[str, Array]


class Methods(NamedTuple):
    """A batch of B source-code methods as word ids, padded on the right with `PAD`.

    Words outside the network's vocabulary still have ids of their own, so that it can copy them.

    Attributes:
        source: [B, S], the words of the code.
        summary: [B, C]: `START`, the words of the summary, and `END` if there is room for it. Decoding ignores it.
        tree: [B, A], the flattened syntax tree, for networks that read one.
        context: [B, K], for networks that read it: the words of the method's name, `START`, those of its class's name,
            and `END`.
    """

    source: Int[Array, "B S"]
    summary: Int[Array, "B C"]
    tree: Int[Array, "B A"] | None = None
    context: Int[Array, "B K"] | None = None

    def read(self) -> Int[Array, "B S"]:
        """Returns the words that a network reads: any context, and then as much of the code as fits."""
        if self.context is None:
            return self.source
        xp, slots = self.source.__array_namespace__(), self.context.shape[1]
        places, length = xp.arange(self.source.shape[1]), (self.context != PAD).sum(1, keepdims=True)
        joined = xp.concatenate([self.context, self.source], axis=1)
        return xp.take_along_axis(joined, xp.where(places < length, places, places - length + slots), axis=1)


class Mean(NamedTuple):
    """A metric kept as a sum and a count, so that means over several batches or devices can be combined.

    Attributes:
        total: the sum of the values.
        weight: how many values there are. The mean is `total / weight`.

    Examples:
        >>> import jax.numpy as jnp
        >>> from ptrjax.tasks import Mean
        >>> mean = Mean.of(jnp.array([1.0, 2.0, 9.0]), where=jnp.array([True, True, False]))
        >>> float(mean.total / mean.weight)
        1.5
    """

    total: Array
    weight: Array

    @classmethod
    def of(cls, values: Array, where: Array | bool = True) -> "Mean":
        """Returns the mean of `values`, of any shape, counting only the entries at which `where` is true."""
        counted = jnp.broadcast_to(where, jnp.shape(values))
        return cls(jnp.where(counted, values, 0).sum(dtype=jnp.float32), counted.sum(dtype=jnp.float32))
