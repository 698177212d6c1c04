"""How far a run is through its steps or minutes."""

import logging
import math

from ptrjax.recipes.base import TrainConfig

_FEWEST_STEPS = 10  # that count as training, in a budget that was mostly spent on starting


class BudgetError(ValueError):
    """The minutes ran out before training had got under way."""


class Budget:
    """Minutes include compilation, but it may take at most half of what is left: any more is not counted."""

    def __init__(self, recipe: TrainConfig, history: list[dict[str, float]]) -> None:
        self.steps, self.seconds = recipe.steps, 60 * (recipe.minutes or math.inf)
        self.uncounted = 0.0
        if history:
            self._discount(0.0, history[0]["seconds"])

    def progress(self, step: int, clock: float) -> float:
        """From 0 to 1, at this many seconds into the run."""
        return min(1.0, step / self.steps if self.steps else (clock - self.uncounted) / self.seconds)

    def has_compiled(self, began: float, clock: float, quiet: bool) -> None:
        """Call it after a process's first step. `began` is the run's clock when the process took the run up."""
        if self._discount(began, clock) and not quiet:
            message = "Starting and compiling took %.0f s, so the run goes on past its minutes in order to train"
            logging.getLogger("ptrjax").warning(message, clock - began)

    def check_trained(self, step: int) -> None:
        """Call it once the budget is spent."""
        if self.uncounted and step < _FEWEST_STEPS:
            raise BudgetError(
                f"minutes={self.seconds / 60:g} is too short: compiling used it up, and it ended at step {step}. "
                "Give more minutes, or give steps."
            )

    def _discount(self, began: float, clock: float) -> float:
        left = self.seconds - (began - self.uncounted)
        excess = max(0.0, clock - began - left / 2)
        self.uncounted += excess
        return excess
