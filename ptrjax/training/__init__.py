"""Recipes, which hold the settings of a run, and the algorithms that `ptrjax.train` can learn by."""

from ptrjax.recipes.defaults import default_recipe
from ptrjax.recipes.networks import build_net
from ptrjax.recipes.pointing import Recipe
from ptrjax.recipes.summarization import SummaryRecipe
from ptrjax.training.algorithms import (
    PPO,
    Imitate,
    OnPolicy,
    PolicyAlgorithm,
    Preference,
    Reinforce,
    Rollouts,
    SelfImprove,
    Supervised,
)
from ptrjax.training.base import Algorithm, Collected

__all__ = [
    "PPO",
    "Algorithm",
    "Collected",
    "Imitate",
    "OnPolicy",
    "PolicyAlgorithm",
    "Preference",
    "Recipe",
    "Reinforce",
    "Rollouts",
    "SelfImprove",
    "SummaryRecipe",
    "Supervised",
    "build_net",
    "default_recipe",
]
