"""When a run measures held-out instances, and what it keeps of the best."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ptrjax.base import Params
from ptrjax.training.base import Record, Selection, Setup, means

_SHARE = 0.03  # of the time, where validations are not at fixed steps


class Validation:
    """With a `Selection` it measures at fixed steps, and otherwise as often as a small share of the time allows."""

    def __init__(self, setup: Setup, best: Any, clock: Callable[[], float]) -> None:
        self.measure, self.selection, self.best, self.clock = setup.validate, setup.selection, best, clock
        self.created, self.seconds_spent = clock(), 0.0
        self.measured_at: int | None = None
        if best and self.selection and best["fingerprint"] != self.selection.fingerprint:
            raise ValueError("The validation set is not the one that the run began with")

    def steps_until_due(self, step: int) -> float:
        return self.selection.interval - step % self.selection.interval if self.selection else np.inf

    def is_out_of_patience(self, step: int) -> bool:
        if not (self.best and self.selection and self.selection.patience):
            return False
        return step - int(self.best["step"]) >= self.selection.patience * self.selection.interval

    def if_due(self, params: Params, step: int) -> Record:
        if self.selection:
            return self._select(self.selection, params, step) if not step % self.selection.interval else {}
        before = self.clock()
        if self.seconds_spent > _SHARE * (before - self.created):
            return {}
        metrics = means(self.measure(params))
        self.seconds_spent += self.clock() - before if self.measured_at else 0  # the first time compiles
        self.measured_at = step
        return metrics

    def at_end(self, params: Params, step: int) -> Record:
        """The last parameters are always measured, and are candidates too."""
        if self.selection:
            return self._select(self.selection, params, step) if step % self.selection.interval else {}
        return {} if self.measured_at == step else means(self.measure(params))

    def _select(self, selection: Selection, params: Params, step: int) -> Record:
        metrics = means(self.measure(params))
        if not self.best or selection.rank(metrics) < tuple(self.best["rank"]):
            numbers = {"step": step, "rank": selection.rank(metrics), "fingerprint": selection.fingerprint}
            # A copy, since the next step reuses the parameters' memory.
            self.best = jax.tree.map(np.array, {"params": params}) | {name: np.array(x) for name, x in numbers.items()}
        return metrics
