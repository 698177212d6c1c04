"""The pointer network: an encoder, a decoder and a pointer layer."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ptrjax.base import NONE, Features, Position
from ptrjax.kernels import TargetOutput
from ptrjax.kernels.rollout.base import Network
from ptrjax.nets.decoders import Decoder, checked_query
from ptrjax.nets.fused import fused_score
from ptrjax.nets.pointers import ItemStateScores, Pointer
from ptrjax.nets.policy import Fusable, Policy, declares, shown_to
from ptrjax.nets.scores import Scores
from ptrjax.nets.tokens import check_tokens


class Memory(NamedTuple):
    """What a `PointerNet` computes once for each instance, and shares between its rollouts.

    Attributes:
        encoded: the encoder's output, [B, N, D].
        hidden: the decoder's state before the first step, a pytree of [B, 1, ...]; None if it has none.
        decoder: what the decoder's `prepare` gave.
        pointer: what the pointer layer's `prepare` gave.
    """

    encoded: Float[Array, "B N D"]
    hidden: Any
    decoder: Any
    pointer: Any


class PointerNet(Policy):
    """A `Policy` made of an encoder, a decoder and a pointer layer, in any combination.

    `ptrjax.decoding` initialises it and decodes with it. Calling it directly scores paths that are already known.
    If the rule observes items, a small layer of the network's own adds a function of that to the pointer's scores.

    Attributes:
        encoder: any Linen module from `Features` to one vector for each item, [B, N, D].
        decoder: turns a path so far into a query.
        pointer: scores the items against that query.

    Examples:
        >>> from ptrjax import nets
        >>> net = nets.PointerNet(
        ...     encoder=nets.RoutingEncoder(width=16, num_heads=2, num_layers=1),
        ...     decoder=nets.GlimpseDecoder(width=16, num_heads=2),
        ...     pointer=nets.ClippedDotPointer(width=16),
        ... )
        >>> net.clip
        10.0
    """

    takes_packed_masks = True
    encoder: nn.Module
    decoder: Decoder
    pointer: Pointer

    def setup(self) -> None:
        self.item_state = ItemStateScores()  # without parameters until it is called

    @property
    def clip(self) -> float | None:
        return self.pointer.clip

    def __call__(self, features: Features, positions: Position, temperature: float = 1.0) -> Float[Array, "B R T N"]:
        """Scores every item at every step of known paths.

        Args:
            features: a batch of B instances.
            positions: [B, R, T], the steps of the paths, such as `decoding.Paths.positions`.
            temperature: divides the logits.

        Returns:
            The log-probabilities [B, R, T, N], with -inf for forbidden items.
        """
        scores = self._along(self.encode(features, positions.state.shape[-1]), positions)
        return _split_steps(scores.log_probs(temperature), positions)

    def encode(self, features: Features, num_states: int = 0) -> Memory:
        features = _blank_padding(features)
        encoded = self.encoder(features)
        hidden = self.decoder.initial(encoded, features.mask)
        if odd := [list(x.shape) for x in jax.tree.leaves(hidden) if x.shape[:2] != (len(encoded), 1)]:
            raise ValueError(f"{type(self.decoder).__name__}.initial must give arrays of [B, 1, ...], not {odd[0]}")
        return Memory(
            encoded, hidden, self.decoder.prepare(encoded, num_states), self.pointer.prepare(encoded, features)
        )

    def initial_carry(self, memory: Memory) -> Any:
        return memory.hidden

    def step(self, memory: Memory, carry: Any, position: Position) -> tuple[Float[Array, "B R N"], Any]:
        hidden = self.decoder(memory.decoder, carry, shown_to(self.decoder, position, memory.encoded.shape[1]))
        query = checked_query(self.decoder, hidden, position)
        return self._point(memory, query, position).raw(), None if carry is None else hidden

    def score(self, memory: Memory, positions: Position, targets: Array, temperature: float = 1.0) -> TargetOutput:
        merged = _merge_steps(targets, NONE if targets.ndim == 3 else 0)
        output = fused_score(self.fusable(memory), jax.tree.map(_merge_steps, positions), merged, temperature)
        if output is None:
            output = self._along(memory, positions).target(merged, temperature)
        return jax.tree.map(lambda x: _split_steps(x, positions), output)

    def fusable(self, memory: Memory) -> Fusable | None:
        if not (declares(self.decoder, "has_tables") and declares(self.pointer, "has_tables")):
            return None
        tables = Network(*memory.decoder, *memory.pointer)
        if self.pointer.implementation == "xla" or tables.pointer.shape != tables.keys.shape:
            return None
        return Fusable(tables, self.decoder.num_heads, self.clip, self.decoder.implementation)

    def _along(self, memory: Memory, positions: Position) -> Scores:
        """The scores of all steps. Only a decoder with a hidden state needs a scan."""
        merged = jax.tree.map(_merge_steps, positions)
        if memory.hidden is None:
            queries = self.decoder.query(
                self.decoder(memory.decoder, None, shown_to(self.decoder, merged, memory.encoded.shape[1]))
            )
        else:
            positions = shown_to(self.decoder, positions, memory.encoded.shape[1])
            queries = _merge_steps(self.decoder.unroll(memory.decoder, memory.hidden, positions))
        return self._point(memory, queries, merged)

    def _point(self, memory: Memory, queries: Array, position: Position) -> Scores:
        scores = self.pointer(memory.pointer, queries, shown_to(self.pointer, position, memory.encoded.shape[1]))
        if position.item_state is None:
            return scores
        return scores.plus(self.item_state(memory.encoded, queries, position.item_state))


def _merge_steps(x: Array, padding: int = 0) -> Array:
    """[B, R, T] -> [B, R * T]. A long axis is padded to whole tiles here, while it is cheap to copy."""
    count = x.shape[1] * x.shape[2]
    widths = [(0, 0), (0, -count % 64 if count > 1024 else 0), *[(0, 0)] * (x.ndim - 3)]
    return jnp.pad(x.reshape(len(x), count, *x.shape[3:]), widths, constant_values=padding)


def _split_steps(x: Array, positions: Position) -> Array:
    _, rollouts, steps = positions.last.shape
    return x[:, : rollouts * steps].reshape(*positions.last.shape, *x.shape[2:])


def _blank_padding(features: Features) -> Features:
    """Sets padding to zero, so that nothing in it, not even NaN, can affect a real item."""
    items, mask, distances, pairs = features.items, features.mask, features.distances, features.pairs
    if items.ndim != 3 or mask.shape != items.shape[:2] or mask.dtype != bool:
        raise ValueError(
            f"features must have items [batch, items, width] and a boolean mask [batch, items], "
            f"got {items.shape} and {mask.dtype} {mask.shape}"
        )
    if features.tokens is not None:
        check_tokens(features.tokens, mask.shape)
    if distances is not None:
        distances = jnp.where(mask[:, :, None] & mask[:, None], distances, 0)
    if pairs is not None:
        if pairs.shape[:-1] != (*mask.shape, mask.shape[1]) or not pairs.shape[-1]:
            size = mask.shape[1]
            raise ValueError(f"Features.pairs must be [{size}, {size}, channels], not {list(pairs.shape[1:])}")
        pairs = jnp.where((mask[:, :, None] & mask[:, None])[..., None], pairs, 0)
    return features._replace(items=jnp.where(mask[..., None], items, 0), distances=distances, pairs=pairs)
