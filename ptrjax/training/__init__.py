"""The training loop and the algorithms that it runs. The recipes are offered here too."""

from ptrjax.recipes.defaults import default_recipe
from ptrjax.recipes.networks import build_net
from ptrjax.recipes.pointing import Recipe
from ptrjax.recipes.summarization import SummaryRecipe

__all__ = ["Recipe", "SummaryRecipe", "build_net", "default_recipe"]
