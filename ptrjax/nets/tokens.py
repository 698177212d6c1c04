"""The embedding of `Features.tokens`."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.base import Tokens

PLACES = 32  # later ones share the last one's parameters, so that no parameter depends on a list's padding
_SPREAD = 0.1  # small, so that an id that training seldom saw adds little noise


def check_tokens(tokens: Any, mask_shape: tuple[int, ...]) -> None:
    """Raises a ValueError unless these are `Tokens` for a batch whose items' mask has this shape."""
    if not isinstance(tokens, Tokens) or (tokens.items is None and tokens.context is None):
        raise ValueError("Features.tokens must be Tokens(vocabulary_size, items, context), with ids for one or both")
    for name, leading, wanted in (
        ("items", mask_shape, f"{mask_shape[1]}, length"),
        ("context", mask_shape[:1], "length"),
    ):
        ids = getattr(tokens, name)
        if ids is not None and (ids.shape[:-1] != leading or ids.dtype.kind != "i"):
            raise ValueError(f"Tokens.{name} must be signed integers [{wanted}], not {ids.dtype} {list(ids.shape[1:])}")


class TokenEmbedding(nn.Module):
    """Gives a vector for each item's list of ids, [B, N, D], and for each id of the context, [B, K, D].

    An id's embedding is multiplied by a vector for its place in the list, so that even their sum knows their order.
    """

    width: int

    @nn.compact
    def __call__(self, tokens: Tokens) -> tuple[Array | None, Array | None]:
        normal = nn.initializers.normal(_SPREAD)
        table = self.param("embedding", normal, (tokens.vocabulary_size, self.width))

        def by_place(name: str, ids: Array) -> Array:
            return self.param(f"{name}_embedding", normal, (PLACES, self.width))[
                np.arange(ids.shape[-1]).clip(max=PLACES - 1)
            ]

        def embedded(name: str, ids: Array) -> Array:
            return jnp.where(ids[..., None] >= 0, table.take(ids, 0, mode="clip") * (1 + by_place(name, ids)), 0)

        items = context = None
        if (ids := tokens.items) is not None:
            items = embedded("item_place", ids).sum(-2) / jnp.sqrt(jnp.maximum((ids >= 0).sum(-1, keepdims=True), 1))
        if (ids := tokens.context) is not None:  # the offset also tells the context from the items
            context = embedded("context_place", ids) + by_place("context_offset", ids)
        return items, context
