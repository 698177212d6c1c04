"""The optimiser that a recipe describes, with its schedule."""

import contextlib
from typing import Any

import jax.numpy as jnp
import optax
from jax import Array

from ptrjax.recipes.base import OWN, TrainConfig
from ptrjax.recipes.networks import compute_dtype
from ptrjax.training.muon import scale_by_muon

_DECAY_BY_DEFAULT = ("adamw", "adamaxw", "nadamw", "lion")
_NEED_MORE_THAN_A_GRADIENT = ("lbfgs", "noisy_sgd")


def build_optimizer(config: TrainConfig, axis_name: str | None = None) -> optax.GradientTransformationExtraArgs:
    """Its `update` takes the `step` and the `progress` through the budget. Devices along `axis_name` share the work.

    Checkpoints key each state by its place in this chain, so a change of order needs a migration.
    """
    return optax.chain(
        optax.clip_by_global_norm(config.max_gradient_norm),
        optax.add_decayed_weights(config.l2),
        _direction(config, axis_name),
        optax.add_decayed_weights(config.weight_decay),
        optax.scale_by_learning_rate(config.learning_rate),
        scale_by_budget(config.warmup_steps, config.decay_fraction),
    )


def _direction(config: TrainConfig, axis_name: str | None) -> optax.GradientTransformation:
    """The named optimiser's updates, before the learning rate and any weight decay."""
    name, rate = config.optimizer, config.learning_rate
    if name == OWN:
        raise ValueError("This run has an optimiser of your own. Pass it, in Python, as optimizer=.")
    if name == "muon":
        return scale_by_muon(compute_dtype(config), axis_name)
    if name == "adam":
        return optax.scale_by_adam()
    if name in optax.__all__ and name not in _NEED_MORE_THAN_A_GRADIENT:
        without_decay = {"weight_decay": 0.0} if name in _DECAY_BY_DEFAULT else {}
        with contextlib.suppress(TypeError):  # only an optimiser takes a learning rate and needs nothing else
            return optax.chain(getattr(optax, name)(learning_rate=rate, **without_decay), optax.scale(-1 / rate))
    raise ValueError(f"optimizer must be muon, or one of optax's such as adam, adamw, lion or sgd; not {name!r}")


def scale_by_budget(warmup_steps: int, decay_fraction: float) -> optax.GradientTransformationExtraArgs:
    """Warms up by steps, and decays to 0 by `progress`. That runs from 0 to 1, and follows the clock under minutes."""
    warmup = optax.linear_schedule(1 / max(warmup_steps, 1), 1.0, max(warmup_steps - 1, 1))
    decay = optax.linear_schedule(1.0, 0.0, decay_fraction, 1 - decay_fraction) if decay_fraction else lambda _: 1.0

    def update(updates: Any, state: Any, _: Any = None, *, step: Array, progress: Array, **__: Any) -> tuple[Any, Any]:
        return optax.tree.scale(jnp.minimum(warmup(step), decay(progress)), updates), state

    return optax.GradientTransformationExtraArgs(optax.identity().init, update)
