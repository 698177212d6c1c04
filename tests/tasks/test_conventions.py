"""Labelled examples that contradict their own form are refused, and ordinary ones are not."""

import jax
import numpy as np
import pytest

from ptrjax.formats import read_examples
from ptrjax.pointing import datasets
from ptrjax.tasks import Labelled
from ptrjax.training.base import means

LENGTHS = np.tile([2, 3, 4, 5], 25)
ITEMS = [np.random.default_rng(row).random(length) + 1 for row, length in enumerate(LENGTHS)]
ORDERS = [x.argsort().tolist() for x in ITEMS]
LARGEST = [x[-1:] for x in ORDERS]


def padded(rows, filler=0, in_front=False):
    return np.array([np.pad(x, (7 - len(x), 0)[:: 1 if in_front else -1], constant_values=filler) for x in rows])


def form_of(data, **settings):
    task = Labelled(**settings).for_data(examples := read_examples(data))
    datasets.stack(task, examples)
    return {name for name in ("closed", "repeats", "stops") if getattr(task, name)}


@pytest.mark.parametrize(
    ("data", "form"),
    [
        ({"items": ITEMS, "output": ORDERS}, set()),
        ({"items": padded(ITEMS), "lengths": LENGTHS, "output": padded(ORDERS, -1)}, set()),
        ({"items": padded(ITEMS, np.nan), "mask": padded(ITEMS) > 0, "output": LARGEST}, {"stops"}),
        ({"items": np.random.default_rng(0).random((100, 7)), "lengths": LENGTHS, "output": ORDERS}, set()),
        ({"items": ITEMS, "output": [x[-1] for x in ORDERS]}, {"stops"}),
        ({"items": ITEMS, "output": [x + x[:1] for x in ORDERS]}, {"closed"}),
        ({"items": ITEMS, "output": [[x[-1], x[-1], x[0]] for x in ORDERS]}, {"repeats", "stops"}),
    ],
    ids=["lists", "lengths", "mask", "any padding", "one index", "round trips", "repeats"],
)
def test_ordinary_examples_need_no_setting(data, form):
    assert form_of(data) == form


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"items": padded(ITEMS, in_front=True), "lengths": LENGTHS}, "padded in front"),
        ({"items": padded(ITEMS), "lengths": LENGTHS - 1}, "cuts off items"),
        ({"items": padded(ITEMS), "lengths": LENGTHS + 1}, "counts a row of padding"),
        ({"items": padded(ITEMS), "lengths": np.roll(LENGTHS, 1)}, "cuts off items"),
        ({"items": padded(ITEMS), "lengths": LENGTHS + 1, "mask": padded(ITEMS) > 0}, "its mask has 2 real"),
        ({"items": padded(ITEMS), "mask": padded(ITEMS) == 0}, "true for the real ones"),
        ({"items": ITEMS, "output": [np.add(x, 1) for x in ORDERS]}, "from 0 to 1, not 2"),
    ],
    ids=["in front", "short", "long", "shuffled", "two counts", "inverted", "from one"],
)
def test_what_contradicts_the_lengths_is_refused(data, message):
    with pytest.raises(ValueError, match=message):
        form_of({"output": LARGEST} | data)


@pytest.mark.parametrize(
    ("data", "setting"),
    [
        ({"items": padded(ITEMS)}, "stops"),
        ({"output": padded(ORDERS)}, "repeats"),
        ({"output": [x + x[-1:] * (7 - len(x)) for x in ORDERS]}, "repeats"),
        ({"output": [(x > 1.5).astype(int) for x in ITEMS]}, "repeats"),
        ({"output": [*ORDERS[:-1], [0, 1, 1, 2, 3]]}, "repeats"),
        ({"output": [*ORDERS[:-1], [0, 2]]}, "stops"),
    ],
    ids=["no lengths", "zeros", "last index", "a mask", "one repeat", "one cut"],
)
def test_a_doubtful_form_asks_for_the_setting_that_settles_it(data, setting):
    data = {"items": ITEMS, "output": ORDERS} | data
    with pytest.raises(ValueError, match=f"{setting}=true"):
        form_of(data)
    assert setting in form_of(data, **{setting: True})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_output": 3}, "max_output does not apply"),
        ({"repeats": True, "stops": False}, "stops cannot be false"),
        ({"closed": True}, "closed is true"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        form_of({"items": ITEMS, "output": ORDERS}, **settings)


def test_accuracy_is_exact_fraction_where_one_item_is_picked():
    task = Labelled(stops=True, mean=(0,), scale=(1,))
    instances = datasets.stack(task, read_examples([{"items": [5, 6, 7], "output": 1}] * 4))
    right, wrong, goes_on, empty = [2, 0, -1, -1], [1, 0, -1, -1], [2, 1, 0, -1], [0, -1, -1, -1]
    metrics = jax.jit(jax.vmap(task.metrics))(instances, np.array([right, wrong, goes_on, empty]))
    assert means(jax.device_get(metrics)) == {"accuracy": 0.25, "exact_fraction": 0.25}
