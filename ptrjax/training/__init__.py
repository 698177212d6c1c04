"""Objectives, the jitted loop, sharding, checkpoints and recipes."""

from ptrjax.training.networks import build_net
from ptrjax.training.recipes import Recipe, default_recipe, with_settings
from ptrjax.training.run import Run
from ptrjax.training.sharding import use_all_cores
from ptrjax.training.trainer import Trainer

__all__ = ["Recipe", "Run", "Trainer", "build_net", "default_recipe", "use_all_cores", "with_settings"]
