"""The optimiser that a recipe describes, and its schedule."""

import jax.numpy as jnp
import optax
from jax import Array

from ptrjax.training.muon import scale_by_muon
from ptrjax.training.networks import compute_dtype
from ptrjax.training.recipes import Schedule


def build_optimizer(recipe: Schedule, axis_name: str | None = None) -> optax.GradientTransformation:
    """At the peak rate; the loop scales its updates by `rate_factor`. Devices along `axis_name` share the work."""
    direction = optax.scale_by_adam() if recipe.optimizer == "adam" else scale_by_muon(compute_dtype(recipe), axis_name)
    return optax.chain(
        optax.clip_by_global_norm(recipe.max_gradient_norm),
        optax.add_decayed_weights(recipe.l2),
        direction,
        optax.add_decayed_weights(recipe.weight_decay),
        optax.scale(-recipe.learning_rate),
    )


def rate_factor(recipe: Schedule, step: Array, progress: Array) -> Array:
    """Rises over the first steps, and falls linearly to 0 over the end of the budget. `progress` goes from 0 to 1."""
    rising = (step + 1) / max(recipe.warmup_steps, 1)
    falling = (1 - progress) / max(recipe.decay_fraction, 1e-9)
    return jnp.clip(jnp.minimum(rising, falling), 0, 1)
