"""A run's minutes, against a clock that only training moves."""

import types

import numpy as np
import pytest

import ptrjax
from ptrjax.base import Mean
from ptrjax.tasks import TSP
from ptrjax.training import Recipe, trainer
from ptrjax.training.base import Setup, TrainState
from ptrjax.training.trainer import Trainer
from tests.support import TINY


@pytest.mark.parametrize(("compiling", "seconds"), [(10, 60), (59, 89), (500, 530)])
def test_at_least_half_of_the_minutes_are_left_for_training(monkeypatch, caplog, compiling, seconds):
    clock, history, progress = [0.0], [], []
    monkeypatch.setattr(trainer, "time", types.SimpleNamespace(monotonic=lambda: clock[0]))

    def train_steps(state, num_steps, origin, pace, _):
        progress.append(origin + (history[-1]["step"] if history else 0) * pace)
        clock[0] += 0.125 * num_steps if history else compiling
        return state, {"loss": Mean(1.0, 1.0)}

    teacher = Trainer(Setup(None, None, None, 1, lambda _: {}), Recipe(minutes=1))
    teacher.train_steps = train_steps
    teacher.fit(TrainState({}, (), np.zeros(2), np.int32(0)), history, 0.0, progress_bar=False)
    assert (history[-1]["seconds"], history[-1]["step"]) == (seconds, 1 + 8 * (seconds - compiling))
    assert progress[:2] == pytest.approx([0, min(compiling / 60, 0.5)])  # which the rate's decay follows
    assert ("past its minutes" in caplog.text) == (seconds > 60)


def test_minutes_too_few_to_train_in_fail_and_leave_no_run(tmp_path):
    with pytest.raises(ValueError, match="compiling used it up"):
        ptrjax.train(TSP(4), minutes=1e-6, out=tmp_path, batch_size=2, optimizer="sgd", **TINY | {"num_layers": 0})
    assert {x.name for x in tmp_path.iterdir()} <= {"training.lock"}
