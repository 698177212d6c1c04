"""Labelled examples: their formats, and learning from them."""

import gzip
import json

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptrjax
from ptrjax.formats.examples import format_examples, read_examples
from ptrjax.pointing import datasets, holdout
from ptrjax.tasks import CVRP, TSP, Hull, Knapsack, Labelled, Task
from ptrjax.tasks.examples import padded
from tests.support import TINY

RECORDS = [{"items": [[0.5, 1], [2, 3]], "output": [1, 0]}, {"items": [[4, 5]], "output": [0]}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
SMALL = TINY | {"width": 32, "warmup_steps": 10, "learning_rate": 0.01, "clip": 10.0, "progress_bar": False}


def as_lists(examples):
    return [{name: x.tolist() for name, x in example.items()} for example in examples]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES.encode()),
        ("a.jsonl", LINES.replace("\n", "\r\n\r\n").replace("items", "Items").encode("utf-16")),
        ("a.jsonl.gz", gzip.compress(LINES.encode("utf-8-sig"), mtime=0)),
        ("a.json", json.dumps(RECORDS, indent=2).encode()),
        ("a.txt", b"0.5 1 2 3 output 2 1 \n4\t5 output 1"),
    ],
    ids=["jsonl", "windows", "gzip", "json", "ptrnet"],
)
def test_text_formats(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert as_lists(read_examples(tmp_path / name)) == RECORDS


def test_padded_arrays(tmp_path):
    items = [[[0.5, 1], [2, 3]], [[4, 5], [np.nan, 0]]]
    np.savez(tmp_path / "a.npz", items=items, note="hi", lengths=[2, 1], output=[[1, 0], [0, -1]])
    assert as_lists(read_examples(tmp_path / "a.npz")) == RECORDS


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), min_size=1))
def test_written_examples_read_back_exactly(lists):
    lines = format_examples(read_examples(lists)).splitlines()
    assert [x["items"].ravel().tolist() for x in read_examples(map(json.loads, lines))] == lists


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no examples"),
        ([[[1, 2], [3]]], "example 1: its items are not one array"),
        ([RECORDS[0], {"items": [[np.nan, 1]], "output": [0]}], "example 2: there is NaN"),
        ([RECORDS[0], {"items": [[1, 1]], "output": [1]}], "example 2: output must hold whole numbers from 0 to 0"),
        ([RECORDS[0], {"items": [[1, 1, 1]], "output": [0]}], r"example 2: items must have the shape \[any, 2\]"),
        ([RECORDS[0], {"items": [[1, 1]]}], "some examples have an output and some have none"),
        ([{"items": [[1, 1]]}], "needs `items`"),
        ({"items": [[[1]]], "output": [[0], [0]]}, "an entry for each example"),
        ([np.zeros((5000, 1))], "from 1 to 4096"),
    ],
)
def test_faults_are_named(data, message):
    with pytest.raises(ValueError, match=message):
        ptrjax.train(Labelled(), data=data)


def test_copies_fall_on_one_side_of_the_split():
    examples = read_examples([{"items": [number % 50, 0], "output": [0, 1]} for number in range(200)])
    task = Labelled(mean=(0,), scale=(1,))
    training, held_out, *_ = datasets.split(task, examples)
    assert len(held_out) == 20
    assert not {x["items"][0, 0] for x in held_out} & set(training.items[:, 1, 0])


def test_what_an_earlier_run_was_trained_on_is_never_held_out():
    examples = read_examples([{"items": [number, 0], "output": [0, 1]} for number in range(400)])
    task = Labelled(mean=(0,), scale=(1,))
    earlier = datasets.split(task, examples[:300])
    later = datasets.split(task, examples, earlier.train_hashes)
    assert len(later.held_out) == 40
    assert not {x["items"][0, 0] for x in later.held_out} & set(earlier.training.items[:, 1, 0])


def test_a_run_from_another_keeps_its_features_but_takes_the_outputs_form_from_its_own_data():
    earlier = Labelled(positions=False, stops=False, mean=(7, 7), scale=(2, 2))
    task = Labelled().for_data(read_examples([RECORDS[0] | {"output": [1]}])).after(earlier, Labelled())
    assert (task.positions, task.mean, task.stops) == (False, (7, 7), True)


def test_every_field_counts_in_the_fingerprint_and_one_that_is_not_read_is_named(caplog):
    records = [{"items": [[1, 2]], "capacity": x, "score": np.nan, "tags": [["a"], []]} for x in (1, 2)]
    examples = read_examples(records)
    assert len({datasets.split(Knapsack(), [x]).fingerprint for x in examples}) == 2
    assert holdout.fields_read(Knapsack(), examples) == ("capacity", "items")
    assert caplog.text.endswith("does not read: score\n")


def test_padding_that_goes_with_the_items():
    (example,) = read_examples([{"items": [[0, 0], [1, 1], [0, 0]], "lengths": 2, "demands": [0, 1, 0], "capacity": 1}])
    assert CVRP().read(example, 2).demands.tolist() == [0, 1]

    class Own(Task):
        def sample(self, key):
            return {"items": jax.random.uniform(key, (3,)), "mask": np.ones(3, bool)}

    found = Own().read(read_examples([[5, 6]])[0], 24)
    assert (found["items"].tolist(), found["mask"].tolist()) == ([5, 6, 0], [True, True, False])


@pytest.mark.slow
def test_it_learns_outputs_with_repeats_that_are_longer_than_the_input(tmp_path):
    random = np.random.default_rng(0)
    items = [random.permutation(9)[:size] for size in random.integers(2, 5, 1000)]
    data = {"items": items, "output": [[x.argmax(), x.argmin(), x.argmax(), x.argmax()] for x in items]}
    run = ptrjax.train(Labelled(positions=False), data=data, steps=400, out=tmp_path, **SMALL)
    assert run.task.repeats
    loaded = ptrjax.load(tmp_path)
    assert loaded.evaluate()["exact_fraction"] > 0.9
    assert loaded.evaluate({name: x[::-1] for name, x in data.items()}) == pytest.approx(loaded.evaluate(), rel=1e-4)
    with pytest.raises(ValueError, match="standard deviations"):
        loaded.predict([[1e20, 1]])
    assert [x.output for x in loaded.predict([[1, 7], [8, 4, 0]])] == [[1, 0, 1, 1], [0, 2, 0, 0]]
    with pytest.raises(ValueError, match="not what"):
        ptrjax.train(Labelled(), data={name: x[1:] for name, x in data.items()}, out=tmp_path, resume=True)
    (tmp_path / "test.jsonl").write_text(format_examples(loaded.held_out[:1]))
    with pytest.raises(ValueError, match=r"test\.jsonl is missing or damaged"):
        ptrjax.load(tmp_path)


def test_ptr_net_s_files_agree_with_the_teachers(shared):
    hulls, tours = (read_examples(next((shared / "data/ptrnet").glob(f"{x}*")))[:20] for x in ("convex", "tsp"))
    polygons = np.array([padded(x["output"].astype(int), 6, -1) for x in hulls])
    assert jax.vmap(Hull().metrics)(datasets.stack(Hull(), hulls), polygons)["exact_fraction"].total.all()
    given = datasets.stack(TSP(), tours)
    exact = jax.jit(jax.vmap(TSP().with_answer))(given._replace(tour=None))
    np.testing.assert_allclose(*(jax.vmap(TSP().cost)(given, x.tour) for x in (exact, given)), rtol=1e-5)


def test_examples_are_told_apart_by_all_that_the_task_reads_and_nothing_else():
    points = np.random.default_rng(0).random((6, 2))
    days = [{"items": points, "demands": [0, *map(int, f"{day:05}")], "capacity": 9, "id": day} for day in range(250)]
    dataset = datasets.split(CVRP(), read_examples(days[:200]))
    assert len(dataset.held_out) == 20
    seen = holdout.from_json(json.loads(json.dumps(holdout.to_json(dataset.train_hashes))))
    copies = [x | {"id": -1, "demands": [*x["demands"], 0]} for x in days]
    trained_on = holdout.was_trained_on(read_examples(copies), seen)
    assert set(np.flatnonzero(~trained_on)) == {int(x["id"]) for x in dataset.held_out} | set(range(200, 250))
    assert not holdout.was_trained_on(read_examples([x | {"capacity": 10} for x in days]), seen).any()
