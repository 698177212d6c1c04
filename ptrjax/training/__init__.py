"""Objectives, the jitted loop, sharding, checkpoints and recipes."""

from ptrjax.training.lessons import pointer_lesson
from ptrjax.training.networks import build_net
from ptrjax.training.recipes import Recipe, SummaryRecipe, default_recipe, with_settings
from ptrjax.training.run import Run
from ptrjax.training.sharding import use_all_cores
from ptrjax.training.summarizer import Summarizer, Summary
from ptrjax.training.trainer import Trainer

__all__ = [
    "Recipe",
    "Run",
    "Summarizer",
    "Summary",
    "SummaryRecipe",
    "Trainer",
    "build_net",
    "default_recipe",
    "pointer_lesson",
    "use_all_cores",
    "with_settings",
]
