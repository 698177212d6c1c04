"""The host's side of training: the budget, the progress bar, validation and checkpoints."""

import contextlib
import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ptrjax.base import Params
from ptrjax.devices import hosts, sharding
from ptrjax.devices.compiling import jit_program
from ptrjax.progress import new_bar
from ptrjax.recipes.base import TrainConfig
from ptrjax.training.base import Record, Setup, TrainState, means
from ptrjax.training.budget import Budget
from ptrjax.training.optimizers import build_optimizer
from ptrjax.training.step import make_train_steps
from ptrjax.training.validation import Validation

_DISPATCH_SECONDS = 0.5
_BAR = "{percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"


class Trainer:
    """Runs the training loop from the host: budget, validation and checkpoints."""

    def __init__(
        self, setup: Setup, recipe: TrainConfig, optimizer: optax.GradientTransformation | None = None
    ) -> None:
        self.setup, self.recipe = setup, recipe
        self.optimizer = optax.with_extra_args_support(optimizer or build_optimizer(recipe, sharding.AXIS))
        self.mesh = sharding.device_mesh(recipe.batch_size)
        if recipe.batch_size % self.mesh.size:
            raise ValueError(
                f"batch_size must be a multiple of the {self.mesh.size} processes, not {recipe.batch_size}"
            )
        self.train_steps = make_train_steps(setup, self.optimizer, recipe, self.mesh)

    def initial_state(self, params: Params | None = None) -> TrainState:
        """Fresh, or starting from another run's parameters."""

        @jit_program
        def create(seed: int, params: Params) -> TrainState:
            init_key, data_key = jax.random.split(jax.random.key(seed))
            fresh = self.setup.init_params(init_key)
            if params is not None and jax.tree.map(jnp.shape, params) != jax.tree.map(jnp.shape, fresh):
                raise ValueError("The run to start from has other layers or sizes than this run's network")
            params = fresh if params is None else params
            key, own = jax.random.key_data(data_key), self.setup.algorithm.init(params)
            return TrainState(params, self.optimizer.init(params), key, jnp.int32(0), own)

        return create(self.recipe.seed, params)

    def fit(
        self,
        state: TrainState,
        history: list[Record],
        started: float,
        save: Callable[[TrainState, list[Record]], None] | None = None,
        progress_bar: bool = True,
        callback: Callable[[Record, Params], object] | None = None,
    ) -> TrainState:
        """Trains to the end of the budget, appending to `history`. `started` is a reading of `time.monotonic`.

        Ctrl-C or SIGTERM takes effect after the dispatch that is running, and after a last `save`. `callback` gets
        each new record and the parameters on the host, and ends the run by returning true.
        """
        budget, num_earlier = Budget(self.recipe, history), len(history)
        steps, seconds, began = budget.steps, budget.seconds, history[-1]["seconds"] if history else 0.0
        started -= began

        def clock() -> float:
            return hosts.max_over_hosts(time.monotonic() - started)

        def progress() -> float:
            # Until the first step has shown what compiling costs, the time since the start is not counted.
            return budget.progress(step, clock() if len(history) > num_earlier else began)

        step = int(state.step)
        validation, saved_at = Validation(self.setup, state.best, clock), clock()
        state, data = sharding.replicate((state._replace(best=None), self.setup.data), self.mesh)
        seconds_per_step, num_steps, ended = 0.0, 1, validation.is_out_of_patience(step)
        bar = new_bar(1.0, initial=progress(), bar_format=_BAR, disable=not (progress_bar and hosts.is_leader()))
        with _deferred(*(signal.SIGINT, signal.SIGTERM) if save else ()) as signals, bar:
            while progress() < 1 and not ended and not hosts.max_over_hosts(len(signals)):
                # Before a dispatch, so that the last save, which may have a new best, is never of a step already saved.
                if save and len(history) > num_earlier and clock() - saved_at > self.recipe.checkpoint_seconds:
                    save(state._replace(best=validation.best), history)
                    saved_at = clock()
                before = clock()
                pace = 1 / steps if steps else seconds_per_step / seconds
                state, sums = self.train_steps(state, num_steps, 0.0 if steps else progress() - step * pace, pace, data)
                metrics, step = means(jax.device_get(sums)), step + num_steps
                seconds_per_step = max(clock() - before, 1e-4) / num_steps
                _check_finite(metrics, step)
                shown = next(name for name in ("cost", "reward", "loss") if name in metrics)
                bar.set_postfix_str(f"step {step}, {1 / seconds_per_step:.1f}/s, {shown} {metrics[shown]:.4f}", False)
                metrics |= validation.if_due(state.params, step)
                history.append({"step": step, "seconds": round(clock(), 3), **metrics})
                if len(history) == num_earlier + 1:
                    budget.has_compiled(began, history[-1]["seconds"], quiet=not hosts.is_leader())
                if not bar.update(progress() - bar.n) and len(history) == num_earlier + 1:
                    bar.refresh()  # so that a log, too, shows that compiling is over
                wanted = callback and callback(history[-1], jax.tree.map(np.array, state.params))
                ended = bool(hosts.max_over_hosts(bool(wanted))) or validation.is_out_of_patience(step)
                steps_left = steps - step if steps else (1 - progress()) * seconds / seconds_per_step
                # Dispatches start short, where the curves change fastest.
                wanted_steps = min(_DISPATCH_SECONDS / seconds_per_step, step / 2)
                num_steps = max(1, int(min(wanted_steps, steps_left, validation.steps_until_due(step))))
            if len(history) > num_earlier and (progress() >= 1 or ended):
                history[-1] |= validation.at_end(state.params, step)
            if not num_earlier and not ended and not hosts.max_over_hosts(len(signals)):
                budget.check_trained(step)
            if save:
                save(state._replace(best=validation.best), history)
            if stop := int(hosts.max_over_hosts(max(signals, default=0))):
                signals.append(stop)
            else:
                bar.update(1 - bar.n)
            bar.close()
            if stop and hosts.is_leader():
                logging.getLogger("ptrjax").warning("Stopped at step %d, which is saved. Resume to go on.", step)
        return state._replace(best=validation.best)


@contextlib.contextmanager
def _deferred(*numbers: signal.Signals) -> Iterator[list[int]]:
    """Collects these signals, and delivers them at the end. A second one is delivered at once."""
    received: list[int] = []
    numbers = numbers if threading.current_thread() is threading.main_thread() else ()
    usual = {number: x for number in numbers if (x := signal.getsignal(number)) not in (None, signal.SIG_IGN)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def defer(number: int, _: object) -> None:
        received.append(number)
        restore()

    for number in usual:
        signal.signal(number, defer)
    try:
        yield received
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])
        raise KeyboardInterrupt  # a handler that returns must not make the run look finished


def _check_finite(metrics: Record, step: int) -> None:
    loss, cost = metrics.get("loss", 0.0), metrics.get("cost", -metrics.get("reward", 0.0))
    if not math.isfinite(cost):
        raise FloatingPointError(f"The task's cost() gave {cost} by step {step}. It must be finite for any path.")
    if loss == math.inf:
        raise FloatingPointError(
            f"The loss is inf at step {step}. Does targets() name only items that the rule forbids?"
        )
    if not math.isfinite(loss):
        raise FloatingPointError(f"The loss is {loss} at step {step}. Try a lower learning_rate.")
