"""The pointer network: an encoder, a decoder and a pointer layer."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.base import NONE, Features, Position
from ptrjax.kernels import TargetOutput, unpack_mask
from ptrjax.nets.decoders import Decoder
from ptrjax.nets.fused import fused_score
from ptrjax.nets.pointers import Pointer
from ptrjax.nets.scores import Scores


class Memory(NamedTuple):
    """All that is worked out once per instance and shared by its rollouts."""

    encoded: Array  # [B, N, D]
    hidden: Array | None  # [B, 1, D], the decoder's state before the first step
    decoder: Any
    pointer: Any


class PointerNet(nn.Module):
    """Plain Linen, for B instances of N items with R rollouts of T steps each. `ptrjax.decoding` makes the paths.

    `init` and `apply` take a batch of `Features` and the `Position`s [B, R, T] along known paths.
    """

    encoder: nn.Module
    decoder: Decoder
    pointer: Pointer

    def __call__(self, features: Features, positions: Position, temperature: float = 1.0) -> Array:
        """The log-probability [B, R, T, N] of every item at every step."""
        scores = self._along(self.encode(features, positions.state.shape[-1]), positions)
        return _split_steps(scores.log_probs(temperature), positions)

    def encode(self, features: Features, num_states: int = 0) -> Memory:
        """`num_states` is the length of `Position.state`."""
        features = _blank_padding(features)
        encoded = self.encoder(features)
        hidden = self.decoder.initial(encoded, features.mask)
        return Memory(
            encoded, hidden, self.decoder.prepare(encoded, num_states), self.pointer.prepare(encoded, features)
        )

    def step(self, memory: Memory, hidden: Array | None, position: Position) -> tuple[Scores, Array | None]:
        """The scores at positions [B, R], and the decoder's next hidden state."""
        states = self.decoder(memory.decoder, hidden, _shown_to(self.decoder, position, memory))
        scores = self.pointer(memory.pointer, states, _shown_to(self.pointer, position, memory))
        return scores, None if hidden is None else states

    def score(self, memory: Memory, positions: Position, targets: Array, temperature: float = 1.0) -> TargetOutput:
        """The log-probability of each step's target, and the entropy, [B, R, T], for all steps at once.

        `targets` holds indices [B, R, T], or sets in the form of a mask.
        """
        merged = _merge_steps(targets, NONE if targets.ndim == 3 else 0)
        output = fused_score(self, memory, jax.tree.map(_merge_steps, positions), merged, temperature)
        if output is None:
            output = self._along(memory, positions).target(merged, temperature)
        return jax.tree.map(lambda x: _split_steps(x, positions), output)

    def _along(self, memory: Memory, positions: Position) -> Scores:
        """Only a hidden state needs a scan."""
        merged = jax.tree.map(_merge_steps, positions)
        if memory.hidden is None:
            states = self.decoder(memory.decoder, None, _shown_to(self.decoder, merged, memory))
        else:
            positions = _shown_to(self.decoder, positions, memory)
            states = _merge_steps(self.decoder.unroll(memory.decoder, memory.hidden, positions))
        return self.pointer(memory.pointer, states, _shown_to(self.pointer, merged, memory))


def _shown_to(module: nn.Module, position: Position, memory: Memory) -> Position:
    """A module gets boolean masks, unless its own class sets `takes_packed_masks`.

    The flag is not inherited, since a subclass may read the mask in code of its own.
    """
    if vars(type(module)).get("takes_packed_masks"):
        return position
    return position._replace(allowed=unpack_mask(position.allowed, memory.encoded.shape[1]))


def _merge_steps(x: Array, padding: int = 0) -> Array:
    """[B, R, T] -> [B, R * T]. A long axis is padded to whole tiles here, while it is cheap to copy."""
    count = x.shape[1] * x.shape[2]
    widths = [(0, 0), (0, -count % 64 if count > 1024 else 0), *[(0, 0)] * (x.ndim - 3)]
    return jnp.pad(x.reshape(len(x), count, *x.shape[3:]), widths, constant_values=padding)


def _split_steps(x: Array, positions: Position) -> Array:
    _, rollouts, steps = positions.last.shape
    return x[:, : rollouts * steps].reshape(*positions.last.shape, *x.shape[2:])


def _blank_padding(features: Features) -> Features:
    """Whatever padding holds, NaN included, must not reach a real item."""
    items, mask, distances, _ = features
    if items.ndim != 3 or mask.shape != items.shape[:2] or mask.dtype != bool:
        raise ValueError(
            f"features must have items [batch, items, width] and a boolean mask [batch, items], "
            f"got {items.shape} and {mask.dtype} {mask.shape}"
        )
    if distances is not None:
        distances = jnp.where(mask[:, :, None] & mask[:, None], distances, 0)
    return features._replace(items=jnp.where(mask[..., None], items, 0), distances=distances)
