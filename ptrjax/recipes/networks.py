"""The network that a recipe describes."""

import dataclasses
import itertools
import typing
from typing import Any

import flax.linen as nn
import jax.numpy as jnp

from ptrjax import nets
from ptrjax.corpus import Vocabulary
from ptrjax.devices.machine import device_dtype
from ptrjax.recipes.base import OWN, TrainConfig
from ptrjax.recipes.pointing import Recipe
from ptrjax.recipes.summarization import SummaryRecipe


def compute_dtype(recipe: TrainConfig) -> Any:
    """That of matrix products. Parameters, sums and softmax are always float32."""
    automatic = "bfloat16" if recipe.implementation == "pallas" else device_dtype()
    return jnp.dtype(automatic if recipe.precision == "auto" else recipe.precision)


def build_net(recipe: Recipe) -> nets.Policy:
    """Builds the network that a recipe describes, without parameters.

    Args:
        recipe: names the encoder, decoder and pointer layer, and gives their sizes.

    Returns:
        The network. `decoding.init_params` makes its parameters.
    """
    width, heads, expansion = recipe.width, recipe.num_heads, recipe.expansion
    dtype, implementation = compute_dtype(recipe), recipe.implementation
    if recipe.decoder == "window":
        window = recipe.window or nets.WindowPolicy.window
        return nets.WindowPolicy(width, heads, recipe.num_layers, expansion, window, dtype, implementation)
    if recipe.decoder == "outlook":
        return nets.OutlookPolicy(width, recipe.num_layers, dtype, implementation)
    encoders = {
        "routing": nets.RoutingEncoder(width, heads, recipe.num_layers, expansion, dtype, implementation),
        "transformer": nets.TransformerEncoder(width, heads, recipe.num_layers, expansion, recipe.conditioning, dtype),
    }
    decoders = {
        "glimpse": nets.GlimpseDecoder(width, heads, dtype, implementation),
        "transformer": nets.TransformerDecoder(width, heads, expansion, dtype),
        "gru": nets.GRUDecoder(width, dtype),
    }
    pointers = {
        "clipped_dot": nets.ClippedDotPointer(width, dtype, implementation, recipe.clip),
        "standard": nets.AdditivePointer(width, dtype, implementation),
        "dot": nets.DotPointer(width, dtype, implementation),
        "dot_lean": nets.DotPointer(width, dtype, implementation, project=False),
        "dot_noln": nets.DotPointer(width, dtype, implementation, norm_scale=False),
        "attention": nets.AttentionPointer(width, dtype, implementation, num_heads=heads),
        "transformer": nets.TransformerPointer(width, dtype, implementation, num_heads=heads),
    }
    return nets.PointerNet(encoders[recipe.encoder], decoders[recipe.decoder], pointers[recipe.pointer])


def recipe_of(net: nets.Policy) -> Recipe:
    """The inverse of `build_net`. For a network that no recipe describes, the network's settings are None."""
    recipe = Recipe(objective=OWN, optimizer=OWN)
    if isinstance(net, nets.PointerNet | nets.WindowPolicy | nets.OutlookPolicy):
        names = [name for name in Recipe.network_settings if name not in ("encoder", "decoder", "pointer")]
        parts = (net.pointer, net.decoder, net.encoder) if isinstance(net, nets.PointerNet) else (net,)
        found = {name: x for part in parts for name in names if (x := getattr(part, name, None)) is not None}
        hints = typing.get_type_hints(Recipe)
        for encoder, decoder, pointer in itertools.product(
            *(typing.get_args(hints[x]) for x in ("encoder", "decoder", "pointer"))
        ):
            described = dataclasses.replace(recipe, encoder=encoder, decoder=decoder, pointer=pointer, **found)
            if _architecture(build_net(described)) == _architecture(net):
                return described.as_used(own_net=False)
    return recipe.as_used(own_net=True)


def _architecture(module: Any) -> Any:
    """A module's class and fields, less those that do not change what its parameters mean."""
    if not isinstance(module, nn.Module):
        return module
    names = (x.name for x in dataclasses.fields(module) if x.name not in ("dtype", "implementation", "parent", "name"))
    return type(module), {name: _architecture(getattr(module, name)) for name in names}


def build_summary_net(recipe: SummaryRecipe, vocabulary: Vocabulary) -> nets.SummaryNet:
    sizes = len(vocabulary.words), vocabulary.num_written, recipe.summary_length, recipe.embedding_width, recipe.width
    common = (*sizes, compute_dtype(recipe), recipe.implementation)
    if recipe.model == "hybrid":
        return nets.HybridSummarizer(*common, recipe.num_layers, recipe.decoder_layers, recipe.dropout)
    if recipe.model in ("copy", "luong"):
        return nets.LuongSummarizer(*common, score=recipe.score, copying=recipe.model == "copy", dropout=recipe.dropout)
    return nets.AttendGRU(*common, tree_words=len(vocabulary.tree_words) if recipe.limits().tree_length else None)
