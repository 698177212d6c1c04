"""The host's side of training: the budget, the progress bar, validation and checkpoints."""

import math
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
from tqdm import tqdm

from ptrjax import decoding
from ptrjax.base import Params
from ptrjax.nets import PointerNet
from ptrjax.tasks import Task
from ptrjax.training import sharding
from ptrjax.training.evaluation import affordable_count, first_instances, means, measurer, num_items
from ptrjax.training.objectives import build_objective
from ptrjax.training.optimizers import build_optimizer
from ptrjax.training.recipes import Recipe
from ptrjax.training.run import Record
from ptrjax.training.step import TrainState, make_train_steps

_DISPATCH_SECONDS = 0.5
_CHECKPOINT_SECONDS = 30.0
_VALIDATION_SHARE = 0.03  # of the time
_BAR = "{percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"


class Trainer:
    """Trains one network on one task by one recipe."""

    def __init__(self, net: PointerNet, task: Task, recipe: Recipe) -> None:
        self.net, self.task, self.recipe = net, task, recipe
        self.optimizer = build_optimizer(recipe, sharding.AXIS)
        self.mesh = sharding.device_mesh(recipe.batch_size)
        size = num_items(task)
        num_rollouts = 1 if recipe.objective == "supervised" else recipe.num_rollouts or size
        chunk_size = recipe.chunk_size or sharding.training_chunk(num_rollouts, size)
        objective = build_objective(net, task, recipe)
        self.train_steps = make_train_steps(objective, task.sample, self.optimizer, recipe, self.mesh, chunk_size)

    def initial_state(self, params: Params | None = None) -> TrainState:
        """Fresh, or starting from another run's parameters."""

        @jax.jit
        def create(seed: int, params: Params) -> TrainState:
            init_key, data_key = jax.random.split(jax.random.key(seed))
            fresh = decoding.init_params(self.net, self.task, init_key)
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
        validation, saved_at = _Validation(self.net, self.task), time.monotonic()
        seconds_per_step, num_steps = 0.0, 1

        def progress() -> float:
            return min(1.0, step / steps if steps else (time.monotonic() - started) / seconds)

        with tqdm(total=1.0, initial=progress(), bar_format=_BAR, disable=not progress_bar) as bar:
            while progress() < 1 or not history:
                before = time.monotonic()
                state, sums = self.train_steps(state, num_steps, progress(), seconds_per_step / seconds)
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
    """Measures the first test instances, as often as a small share of the time allows."""

    def __init__(self, net: PointerNet, task: Task) -> None:
        self.measure = measurer(net, task, False)
        count = min(affordable_count(task, 2**23), 64 if task.defines("cost") else 512)
        self.instances = first_instances(task, count)
        self.created, self.seconds_spent = time.monotonic(), 0.0
        self.compiled = False

    def if_due(self, params: Params) -> Record:
        before = time.monotonic()
        if self.seconds_spent > _VALIDATION_SHARE * (before - self.created):
            return {}
        metrics = means(self.measure(params, self.instances))
        self.seconds_spent += time.monotonic() - before if self.compiled else 0
        self.compiled = True
        return {f"test_{name}": value for name, value in metrics.items()}
