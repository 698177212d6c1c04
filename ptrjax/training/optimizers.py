"""The optimiser that a recipe describes, and its schedule."""

import inspect

import jax.numpy as jnp
import optax
from jax import Array

from ptrjax.recipes.base import OWN, TrainConfig
from ptrjax.recipes.networks import compute_dtype
from ptrjax.training.muon import scale_by_muon


def build_optimizer(recipe: TrainConfig, axis_name: str | None = None) -> optax.GradientTransformation:
    """At the peak rate; the loop scales its updates by `rate_factor`. Devices along `axis_name` share the work."""
    return optax.chain(
        optax.clip_by_global_norm(recipe.max_gradient_norm),
        optax.add_decayed_weights(recipe.l2),
        _direction(recipe, axis_name),
        optax.add_decayed_weights(recipe.weight_decay),
        optax.scale(-recipe.learning_rate),
    )


def _direction(recipe: TrainConfig, axis_name: str | None) -> optax.GradientTransformation:
    if recipe.optimizer == OWN:
        raise ValueError("This run has an optimiser of your own. Pass it, in Python, as optimizer=.")
    if recipe.optimizer == "muon":
        return scale_by_muon(compute_dtype(recipe), axis_name)
    if recipe.optimizer == "adam":
        return optax.scale_by_adam()
    names = _optax_optimizers()
    if recipe.optimizer not in names:
        raise ValueError(f"optimizer must be muon or one of {', '.join(names)}; not {recipe.optimizer!r}")
    factory = getattr(optax, recipe.optimizer)
    # Some decay by default. The recipe's `weight_decay` is the only decay, and `build_optimizer` applies it.
    decay = inspect.signature(factory).parameters.get("weight_decay")
    options = {"weight_decay": 0.0} if decay and decay.default else {}
    return optax.chain(factory(recipe.learning_rate, **options), optax.scale(-1 / recipe.learning_rate))


def _optax_optimizers() -> list[str]:
    """Those that need only a learning rate and a gradient."""
    functions = dict(inspect.getmembers(optax, inspect.isfunction))
    parameters = {name: inspect.signature(x).parameters for name, x in functions.items() if "alias" in x.__module__}
    needed = {name: [key for key, x in each.items() if x.default is x.empty] for name, each in parameters.items()}
    takes_rate = (name for name, each in parameters.items() if next(iter(each), None) == "learning_rate")
    return [name for name in takes_rate if len(needed[name]) <= 1 and name not in ("lbfgs", "noisy_sgd")]


def rate_factor(recipe: TrainConfig, step: Array, progress: Array) -> Array:
    """Rises over the first steps, and falls linearly to 0 over the end of the budget. `progress` goes from 0 to 1."""
    if recipe.optimizer == OWN:  # it has its own schedule
        return jnp.float32(1)
    rising = (step + 1) / max(recipe.warmup_steps, 1)
    falling = (1 - progress) / max(recipe.decay_fraction, 1e-9)
    return jnp.clip(jnp.minimum(rising, falling), 0, 1)
