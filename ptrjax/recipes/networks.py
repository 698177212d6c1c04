"""The network that a recipe describes."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from ptrjax import nets
from ptrjax.corpus import Vocabulary
from ptrjax.devices.machine import device_dtype
from ptrjax.recipes.base import TrainConfig
from ptrjax.recipes.pointing import Recipe
from ptrjax.recipes.summarization import SummaryRecipe


def compute_dtype(recipe: TrainConfig) -> Any:
    """That of matrix products. Parameters, sums and softmax are always float32."""
    automatic = "bfloat16" if recipe.implementation == "pallas" else device_dtype()
    return jnp.dtype(automatic if recipe.precision == "auto" else recipe.precision)


def build_net(recipe: Recipe) -> nets.PointerNet:
    common: dict[str, Any] = {"width": recipe.width, "dtype": compute_dtype(recipe)}
    heads: dict[str, Any] = {"num_heads": recipe.num_heads}
    blocks: dict[str, Any] = {"expansion": recipe.expansion, **heads}
    with_options = functools.partial
    encoders: dict[str, Callable[..., Any]] = {
        "routing": with_options(nets.RoutingEncoder, implementation=recipe.implementation),
        "transformer": with_options(nets.TransformerEncoder, conditioning=recipe.conditioning),
    }
    decoders: dict[str, Callable[..., Any]] = {
        "glimpse": with_options(nets.GlimpseDecoder, implementation=recipe.implementation, **heads),
        "transformer": with_options(nets.TransformerDecoder, **blocks),
        "gru": nets.GRUDecoder,
    }
    pointers: dict[str, Callable[..., Any]] = {
        "clipped_dot": with_options(nets.ClippedDotPointer, clip=recipe.clip),
        "standard": nets.AdditivePointer,
        "dot": nets.DotPointer,
        "dot_lean": with_options(nets.DotPointer, project=False),
        "dot_noln": with_options(nets.DotPointer, norm_scale=False),
        "attention": with_options(nets.AttentionPointer, **heads),
        "transformer": with_options(nets.TransformerPointer, **heads),
    }
    return nets.PointerNet(
        encoders[recipe.encoder](num_layers=recipe.num_layers, **blocks, **common),
        decoders[recipe.decoder](**common),
        pointers[recipe.pointer](implementation=recipe.implementation, **common),
    )


def build_summary_net(recipe: SummaryRecipe, vocabulary: Vocabulary) -> nets.SummaryNet:
    sizes = len(vocabulary.words), vocabulary.num_written, recipe.summary_length, recipe.embedding_width, recipe.width
    common = (*sizes, compute_dtype(recipe), recipe.implementation)
    if recipe.model in ("copy", "luong"):
        return nets.LuongSummarizer(*common, score=recipe.score, copying=recipe.model == "copy", dropout=recipe.dropout)
    return nets.AttendGRU(*common, tree_words=len(vocabulary.tree_words) if recipe.limits().tree_length else None)
