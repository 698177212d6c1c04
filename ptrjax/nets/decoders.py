"""Decoders, which turn a path so far into the query that a pointer layer scores the items against."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ptrjax.base import Position
from ptrjax.kernels import Implementation, masked_attention, take_rows, unpack_mask
from ptrjax.kernels.gather.reference import take_items
from ptrjax.kernels.recurrent.reference import next_state
from ptrjax.nets.attention import Block, KeyValues
from ptrjax.nets.layers import Dense, mean_of_real, uniform
from ptrjax.nets.policy import for_rollouts, scan_steps


class Decoder(nn.Module):
    """Turns a path so far into the query that a pointer layer scores the items against.

    Subclass this and define `prepare` and `__call__`, with any layers made in `setup`. The hidden state may be any
    pytree; by default it is one array, which starts as the mean of the real items and is also the query.
    """

    def prepare(self, encoded: Float[Array, "B N D"], num_states: int) -> Any:
        """Computes whatever depends on the instance alone, once for all steps.

        Args:
            encoded: the items, [B, N, D].
            num_states: the length of `Position.state`.

        Returns:
            Any pytree, which `__call__` gets as `prepared`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define prepare(encoded, num_states)")

    def initial(self, encoded: Float[Array, "B N D"], mask: Bool[Array, "B N"]) -> Any:
        """Gives the hidden state before the first step: a pytree of [B, 1, ...], or None for a decoder that has none.

        Args:
            encoded: the items, [B, N, D].
            mask: [B, N], true for real items.
        """
        return mean_of_real(encoded, mask)

    def __call__(self, prepared: Any, hidden: Any, position: Position) -> Any:
        """Takes one step of every rollout.

        Args:
            prepared: from `prepare`.
            hidden: the hidden state, a pytree of [B, R, ...]; None for a decoder that has none.
            position: [B, R].

        Returns:
            The next hidden state or, for a decoder that has none, the query [B, R, D].
        """
        raise NotImplementedError(f"{type(self).__name__} must define __call__(prepared, hidden, position)")

    def query(self, hidden: Any) -> Float[Array, "B R D"]:
        """Gives the query [B, R, D] for the pointer layer.

        Args:
            hidden: what `__call__` gave.
        """
        return hidden

    def unroll(self, prepared: Any, hidden: Any, positions: Position) -> Float[Array, "B R T D"]:
        """Gives the queries [B, R, T, D] along known paths.

        Args:
            prepared: from `prepare`.
            hidden: from `initial`.
            positions: [B, R, T].
        """

        def step(decoder: Decoder, hidden: Any, position: Position) -> tuple[Any, Array]:
            hidden = decoder(prepared, hidden, position)
            return hidden, checked_query(decoder, hidden, position)

        return scan_steps(step)(self, for_rollouts(hidden, positions.last.shape[1]), positions)[1]


def checked_query(decoder: Decoder, hidden: Any, position: Position) -> Array:
    query = decoder.query(hidden)
    if getattr(query, "shape", ())[:-1] != position.last.shape:
        raise ValueError(f"{type(decoder).__name__}.query must turn its hidden state into one array [B, R, D]")
    return query


class TransformerDecoder(Decoder):
    """A recurrent decoder: at each step, one transformer block lets the state attend to the allowed items and the last.

    Attributes:
        width: the width D of the state, which must be the encoder's.
        num_heads: the number of attention heads, which must divide `width`.
        expansion: the width of the MLP's hidden layer, as a multiple of `width`.
        dtype: the dtype of the matrix products. Parameters are always float32.
    """

    takes_packed_masks = True
    width: int = 128
    num_heads: int = 8
    expansion: int = 4
    dtype: Any = jnp.float32

    def setup(self) -> None:
        self.block = Block(self.width, self.num_heads, self.expansion, num_contexts=2, dtype=self.dtype)

    def prepare(self, encoded: Float[Array, "B N D"], num_states: int) -> tuple[Array, KeyValues]:
        return encoded, self.block.attention.project_kv(encoded[:, None], 0)

    def __call__(self, prepared: tuple[Array, KeyValues], hidden: Array, position: Position) -> Array:
        encoded, items = prepared
        items = items._replace(mask=unpack_mask(position.allowed, encoded.shape[1]))
        last = self.block.attention.project_kv(take_items(encoded, position.last)[:, :, None], 1)
        return self.block(hidden[:, :, None], None, [items, last])[:, :, 0]


class GRUDecoder(Decoder):
    """A recurrent decoder: a GRU that reads the chosen items, with the equations of `kernels.gru`.

    Attributes:
        width: the width D of the state, which must be the encoder's.
        dtype: the dtype of the matrix products. Parameters are always float32.
    """

    takes_packed_masks = True
    width: int = 128
    dtype: Any = jnp.float32

    def setup(self) -> None:
        self.input = Dense(3 * self.width, dtype=self.dtype)
        self.recurrent = Dense(3 * self.width, dtype=self.dtype)

    def prepare(self, encoded: Float[Array, "B N D"], num_states: int) -> Array:
        """Applies the GRU's input weights to every item, and first to zeros, which stand for "no item yet"."""
        return self.input(jnp.pad(encoded, ((0, 0), (1, 0), (0, 0))))

    def __call__(self, prepared: Array, hidden: Array, position: Position) -> Array:
        inputs = take_items(prepared.astype(jnp.float32), position.last + 1)
        return next_state(hidden, jnp.split(inputs, 3, -1), jnp.split(self.recurrent(hidden), 3, -1))


class GlimpseTables(NamedTuple):
    first: Array  # [B, N, D]: an item's share of the query when it is the path's first
    last: Array  # [B, N, D]: and when it is the latest
    state: Array | None  # [S, D]
    keys: Array  # [B, N, D], already scaled
    values: Array  # [B, N, D]


class GlimpseDecoder(Decoder):
    """The default decoder, after Kool et al. (2019) and POMO: one attention over the allowed items, and no state.

    The attention's query is made from the path's first item, its last item and what the rule observes. The output
    projection is left out: it is linear, so the pointer's key projection can learn it.

    Attributes:
        width: the width D of the query.
        num_heads: the number of attention heads, which must divide `width`.
        dtype: the dtype of the matrix products. Parameters are always float32.
        implementation: the back end of the kernels; see `kernels.Implementation`.
    """

    takes_packed_masks = has_tables = True
    width: int = 128
    num_heads: int = 8
    dtype: Any = jnp.float32
    implementation: Implementation = "auto"

    @nn.compact
    def prepare(self, encoded: Float[Array, "B N D"], num_states: int) -> GlimpseTables:
        first, last, keys, values = (
            Dense(self.width, False, self.dtype, implementation=self.implementation, name=name)(encoded)
            for name in ("first", "last", "key", "value")
        )
        state = self.param("state", uniform(self.width), (num_states, self.width)) if num_states else None
        return GlimpseTables(first, last, state, keys * (self.width // self.num_heads) ** -0.5, values)

    def initial(self, encoded: Float[Array, "B N D"], mask: Array) -> None:
        return None

    def __call__(self, prepared: GlimpseTables, hidden: None, position: Position) -> Array:
        first, last, state, keys, values = prepared
        queries = take_rows(first, position.first, implementation=self.implementation).astype(jnp.float32)
        queries += take_rows(last, position.last, implementation=self.implementation)
        if state is not None:
            queries += (position.state[..., None] * state).sum(-2)
        operands = queries.astype(self.dtype), keys, values, position.allowed
        return masked_attention(*operands, num_heads=self.num_heads, implementation=self.implementation)
