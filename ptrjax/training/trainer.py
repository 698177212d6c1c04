"""The host's side of training: the budget, the progress bar, validation and checkpoints."""

import math
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
from tqdm import tqdm

from ptrjax.base import Params
from ptrjax.training import sharding
from ptrjax.training.evaluation import means
from ptrjax.training.lessons import Lesson
from ptrjax.training.optimizers import build_optimizer
from ptrjax.training.recipes import Schedule
from ptrjax.training.run import Record
from ptrjax.training.step import TrainState, make_train_steps

_DISPATCH_SECONDS = 0.5
_CHECKPOINT_SECONDS = 30.0
_VALIDATION_SHARE = 0.03  # of the time
_BAR = "{percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"


class Trainer:
    """Gives one lesson by one recipe."""

    def __init__(self, lesson: Lesson, recipe: Schedule) -> None:
        self.lesson, self.recipe = lesson, recipe
        self.optimizer = build_optimizer(recipe, sharding.AXIS)
        self.mesh = sharding.device_mesh(recipe.batch_size)
        self.train_steps = make_train_steps(lesson, self.optimizer, recipe, self.mesh)

    def initial_state(self, params: Params | None = None) -> TrainState:
        """Fresh, or starting from another run's parameters."""

        @jax.jit
        def create(seed: int, params: Params) -> TrainState:
            init_key, data_key = jax.random.split(jax.random.key(seed))
            fresh = self.lesson.init(init_key)
            if params is not None and jax.tree.map(jnp.shape, params) != jax.tree.map(jnp.shape, fresh):
                raise ValueError("The run to start from has other layers or sizes than this run's network")
            params = fresh if params is None else params
            return TrainState(params, self.optimizer.init(params), jax.random.key_data(data_key), jnp.int32(0))

        return create(self.recipe.seed, params)

    def fit(
        self,
        state: TrainState,
        history: list[Record],
        started: float,
        save: Callable[[TrainState, list[Record]], None] | None = None,
        progress_bar: bool = True,
    ) -> TrainState:
        """Trains to the end of the budget, appending to `history`. `started` is a reading of `time.monotonic`."""
        steps, seconds = self.recipe.steps, 60 * (self.recipe.minutes or math.inf)
        started -= history[-1]["seconds"] if history else 0
        state, step = sharding.replicate(state, self.mesh), int(state.step)
        data = sharding.replicate(self.lesson.data, self.mesh)
        validation, saved_at = _Validation(self.lesson), time.monotonic()
        seconds_per_step, num_steps = 0.0, 1

        def progress() -> float:
            return min(1.0, step / steps if steps else (time.monotonic() - started) / seconds)

        with tqdm(total=1.0, initial=progress(), bar_format=_BAR, disable=not progress_bar) as bar:
            while progress() < 1 or not history:
                before = time.monotonic()
                state, sums = self.train_steps(state, num_steps, progress(), seconds_per_step / seconds, data)
                metrics, step = means(jax.device_get(sums)), step + num_steps
                seconds_per_step = (time.monotonic() - before) / num_steps
                _check_finite(metrics, step)
                metrics |= validation.if_due(state.params)
                history.append({"step": step, "seconds": round(time.monotonic() - started, 3), **metrics})
                shown = "cost" if "cost" in metrics else "loss"
                bar.set_postfix_str(f"step {step}, {1 / seconds_per_step:.1f}/s, {shown} {metrics[shown]:.4f}", False)
                bar.update(progress() - bar.n)
                if save and time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                    save(state, history)
                    saved_at = time.monotonic()
                steps_left = steps - step if steps else (1 - progress()) * seconds / seconds_per_step
                # Dispatches start short, where the curves change fastest.
                num_steps = max(1, int(min(_DISPATCH_SECONDS / seconds_per_step, steps_left, step / 2)))
            bar.update(1 - bar.n)
        if save:
            save(state, history)
        return state


def _check_finite(metrics: Record, step: int) -> None:
    loss, cost = metrics.get("loss", 0.0), metrics.get("cost", 0.0)
    if not math.isfinite(cost):
        raise FloatingPointError(f"The task's cost() gave {cost} by step {step}. It must be finite for any path.")
    if loss == math.inf:
        raise FloatingPointError(
            f"The loss is inf at step {step}. Does targets() name only items that the rule forbids?"
        )
    if not math.isfinite(loss):
        raise FloatingPointError(f"The loss is {loss} at step {step}. Try a lower learning_rate.")


class _Validation:
    """Measures a few held-out instances, as often as a small share of the time allows."""

    def __init__(self, lesson: Lesson) -> None:
        self.measure = lesson.validate
        self.created, self.seconds_spent = time.monotonic(), 0.0
        self.compiled = False

    def if_due(self, params: Params) -> Record:
        before = time.monotonic()
        if self.seconds_spent > _VALIDATION_SHARE * (before - self.created):
            return {}
        metrics = means(self.measure(params))
        self.seconds_spent += time.monotonic() - before if self.compiled else 0
        self.compiled = True
        return metrics
