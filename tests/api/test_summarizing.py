"""Each argument of the summariser's functions and commands takes effect, or is refused."""

import dataclasses
import functools
import json
import shutil
import types
from pathlib import Path

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

import ptrjax
from ptrjax import decoding
from ptrjax.cli import app
from ptrjax.corpus import Pair, Vocabulary, read_pairs
from ptrjax.runs.system import Request
from ptrjax.summarization.system import Summarization
from ptrjax.tasks import Summarize
from tests.java import write_project
from tests.support import RUNS

CODE = "".join(f"int get{name}() {{ return count; }}\n" for name in ("Size", "Name", "Łódź", "Owner", "Age", "Place"))


@pytest.fixture(scope="module")
def run():
    """Hardly trained, so that it is unsure of every word. Its beam is 4."""
    return ptrjax.load(RUNS / "1-summarize")


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.setattr("ptrjax.cli.summarize.start_jax", lambda: None)
    monkeypatch.setattr("ptrjax.cli.runs.start_jax", lambda *_: None)
    monkeypatch.chdir(shutil.copytree(RUNS / "java", tmp_path / "java").parent)
    shutil.copytree(RUNS / "1-summarize", "run")
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def texts(run, **options):
    return [summary.text for summary in ptrjax.summarize(CODE, model=run, **options)]


def write_lines(path, rows, encoding="utf-8"):
    lines = (json.dumps({"code": code, "summary": summary}, ensure_ascii=False) for code, summary in rows)
    path.write_text("\n".join(lines), encoding)
    return path


def test_the_beam_and_the_length_bonus(run):
    def with_recipe(**settings):
        return dataclasses.replace(run, recipe=dataclasses.replace(run.recipe, **settings))

    assert texts(run) == texts(run, beam=4) != texts(run, beam=1) == texts(with_recipe(beam=1))
    short, long = (texts(with_recipe(length_bonus=x), beam=64) for x in (0.0, 50.0))
    assert {len(text.split()) for text in short} == {1}
    assert {len(text.split()) for text in long} == {run.recipe.summary_length - 1}


def test_sampling_follows_its_seed(run):
    assert texts(run, seed=0) == texts(run, seed=0) != texts(run, seed=1)
    assert texts(run, seed=0) != texts(run, beam=1)


@pytest.mark.parametrize("option", [{"top_k": 1}, {"top_p": 1e-6}, {"temperature": 1e-7}])
def test_sampling_at_its_narrowest_is_greedy(run, option):
    assert texts(run, seed=0, **option) == texts(run, beam=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"beam": beam}, "beam must be") for beam in (0, 257, 2.5)),
        ({"beam": 2, "seed": 0}, "cannot go with a seed"),
        *(({name: value}, "give a seed") for name, value in (("temperature", 2), ("top_k", 2), ("top_p", 0.5))),
        ({"seed": 0, "temperature": 0}, "must be positive"),
        ({"seed": 0, "top_p": 2}, "at most 1"),
        ({"encoding": "cp1250"}, "applies to a file"),
    ],
)
def test_summarize_refuses(run, options, message):
    with pytest.raises(ValueError, match=message):
        texts(run, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"num_samples": 2}, "give a key"), ({"temperature": 2.0}, "give a key"), ({"length_bonus": 1.0}, "give beam")],
)
def test_write_summaries_refuses(run, options, message):
    methods, _ = run.vocabulary.encode(run.test_pairs, run.recipe.limits())
    with pytest.raises(ValueError, match=message):
        decoding.write_summaries(run.net, run.params, methods, **options)


def test_the_summarize_command(run, command):
    def printed(options):
        result = command(f"summarize A.java --model run --json {options}")
        return [(x["name"], x["summary"]) for x in json.loads(result.stdout)["methods"]]

    Path("A.java").write_text(CODE, "cp1250")
    assert printed("--encoding cp1250 --plot a.svg")[2] == ("getŁódź", texts(run)[2])
    assert [text for _, text in printed("--encoding cp1250 --beam 1")] == texts(run, beam=1)
    assert ptrjax.summarize("A.java", model="run", encoding="cp1250")[2].source[2] == "łódź"
    assert b"<svg" in Path("a.svg").read_bytes()


def test_the_commands_build_the_network_with_the_kernels_that_they_are_given(command, monkeypatch):
    def write(run, *_, **__):
        raise NotImplementedError(run.net.implementation)

    monkeypatch.setattr(ptrjax.Summarizer, "write", write)
    for line in "summarize java/p0/A.java --model run", "eval run":
        with pytest.raises(NotImplementedError, match="xla"):
            command(f"{line} --implementation xla")


def test_the_exit_status_says_whether_a_method_was_lost(command):
    Path("Newer.java").write_text("import module java.base; class A { void a() {} }")
    Path("Broken.java").write_text("class A { void b() { if (x) {\n void c() {} }")
    for name, status, method in ("Newer", 0, "1:a"), ("Broken", 1, "2:c"):
        result = command(f"summarize {name}.java --model run")
        assert (result.exit_code, result.stdout.split()[0]) == (status, f"{name}.java:{method}:")


def test_the_eval_command(run, command):
    def predicted(options):
        command(f"eval run --data corpus --encoding cp1250 --out out.txt {options}")
        lines = Path("out.txt").read_text("utf-8").splitlines()
        Path("out.txt").unlink()
        return [line.split("\t") for line in lines]

    def expected(split, beam):
        pairs = read_pairs(f"corpus/{split}.jsonl", encoding="cp1250")
        return [[x.method, " ".join(x.tokens)] for x in run.write(pairs, beam=beam)]

    Path("corpus").mkdir()
    write_lines(Path("corpus/test.jsonl"), [(code, "Gets the łódź.") for code in CODE.splitlines()], "cp1250")
    write_lines(Path("corpus/val.jsonl"), [("void open() {}", "Opens the door.")])
    assert predicted("") == expected("test", 4) != predicted("--beam 1") == expected("test", 1)
    assert predicted("--split val") == expected("val", 4)
    assert run.held_out("corpus", encoding="cp1250")[0].summary == "gets the łódź"
    scores = json.loads(command("eval run --data corpus --encoding cp1250 --beam 1 --json").stdout)
    assert scores.items() > run.evaluate(run.held_out("corpus", encoding="cp1250"), beam=1).items()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("eval run --split val", "keeps no val set"),
        ("eval run --data java/p0 --split val", "has no val split"),
        ("eval run --encoding cp1250", "encoding applies to data"),
        ("eval run --beam 0", "beam must be"),
        ("eval run --symmetries", "does not apply"),
        ("eval run --out a.txt.gz", "plain text"),
        ("eval run --out run/test.jsonl", "exists already"),
        ("summarize java/p0/A.java --model run --plot a.txt", "--plot must name"),
        ("train summarize --data java --size 5", "size"),
        ("train summarize --data java --set beam=257", "beam must be"),
        ("train summarize --data java --set tree_length=5", "tree_length does not apply"),
        ("train summarize --data java --set model=copy --set context_length=5", "context_length does not apply"),
        ("train summarize --data java --set language=rust", "language"),
        ("train summarize --data java --set model=attendgru --set score=dot", "score does not apply"),
        ("train summarize --data java --set model=attendgru --set dropout=0.1", "dropout does not apply"),
        ("train summarize --data java --init run --set min_count=3", "min_count does not apply"),
        ("train summarize --resume --out run --set encoding=cp1250", "keeps its settings"),
    ],
)
def test_the_commands_refuse(command, line, message):
    with pytest.raises((ValueError, OSError), match=message):
        command(line)


def test_training_ends_with_the_scores_that_eval_gives(command):
    trained, measured = (
        dict(line.split(maxsplit=1) for line in command(x).stdout.splitlines())
        for x in ("train summarize --resume --out run", "eval run")
    )
    assert [trained[x] for x in ("instances", "loss", "bleu")] == [measured[x] for x in ("instances", "loss", "bleu")]


def test_a_sample_s_scores_are_named_as_such(run, monkeypatch):
    monkeypatch.setattr("ptrjax.summarization.summarizer._MOST_TESTED", 2)
    pairs = [Pair(str(i), [f"word{i}"], "is a word " * (i + 1)) for i in range(4)]
    scores = dataclasses.replace(run, test_pairs=pairs).closing_scores()
    assert scores["sample"].startswith("2 of 4 test methods")
    assert scores["sample_loss"] == run.evaluate(pairs[::2])["loss"]
    assert all(name.startswith("sample") for name in scores)


def planned(data, encoding=None, **settings):
    run, setup = Summarization().begin(Summarize(data, encoding), Request({"min_count": 1} | settings, {}), None)
    return types.SimpleNamespace(run=run, setup=setup)


def test_a_test_file_s_repeats_of_training_methods_are_left_out_and_counted(run, tmp_path):
    known = [(f"int known{i}() {{}}", f"Is known number {i}.") for i in range(3)]
    write_lines(tmp_path / "train.jsonl", known)
    write_lines(tmp_path / "val.jsonl", [known[2], ("int other() {}", "Is another one.")])
    write_lines(tmp_path / "test.jsonl", [known[0], ("int known1( ) { }", "Has new words."), ("int x;", "Is all new.")])
    fresh = planned(tmp_path, source_length=run.recipe.source_length).run
    model = dataclasses.replace(
        run, test_pairs=fresh.test_pairs, fingerprint=fresh.fingerprint, train_hashes=fresh.train_hashes
    )
    alone = model.evaluate([Pair("", ["int", "x"], "is all new")])
    for data in None, tmp_path, tmp_path / "test.jsonl", read_pairs(tmp_path / "test.jsonl"):
        assert model.evaluate(data).items() >= (alone | {"left_out": 2}).items()
    assert [pair.summary for pair in model.held_out(tmp_path, "val")] == ["is another one"]


def test_a_run_s_encoding_is_that_of_its_own_corpus_alone(tmp_path):
    rows = [(f"int f{i}() {{}}", f"Gets łódź number {i}.") for i in range(20)]
    fresh = planned(write_lines(tmp_path / "own.jsonl", rows, "cp1250"), "cp1250").run
    assert "łódź" in fresh.vocabulary.words
    assert fresh.held_out(tmp_path / "own.jsonl") == fresh.test_pairs != []
    assert fresh.held_out(write_lines(tmp_path / "b.jsonl", [("g", "Gets the żubr.")]))[0].summary == "gets the żubr"


def test_the_settings_shape_the_vocabulary_the_arrays_and_the_network(tmp_path):
    plan = functools.partial(planned, write_project(tmp_path, 3, 20))
    limited = plan(source_words=20, summary_words=9).run.vocabulary
    assert (len(limited.words), limited.num_written) == (20, 9)
    common = "returns the of this thing sets to a value int get return count void set"
    assert set(plan(min_count=3).run.vocabulary.words) == {*Vocabulary().words, *common.split()}
    setup = plan(model="ast-attendgru", source_length=3, summary_length=4, tree_length=5, batch_size=7).setup
    assert [np.shape(x)[1] for x in jax.tree.leaves(setup.data[0])] == [3, 4, 5]
    assert plan(batch_size=1).run.recipe.steps == 12 * len(setup.data[1])
    net = plan(model="luong", score="dot", width=6, embedding_width=10, dropout=0.5, precision="bfloat16").run.net
    assert (net.copying, net.score, net.width, net.embedding_width, net.dtype) == (False, "dot", 6, 10, "bfloat16")
    assert net.dropout == 0.5
    hybrid = plan(num_layers=3, decoder_layers=4, context_length=5)
    assert (hybrid.run.net.num_layers, hybrid.run.net.decoder_layers, hybrid.setup.data[0].context.shape[1]) == (
        3,
        4,
        5,
    )


def test_a_run_learns_one_language_of_a_folder(tmp_path):
    write_project(tmp_path, 1, 5)
    (tmp_path / "a.py").write_text('def f():\n    """Feeds the zebra."""\n    return 1\n')
    runs = (
        Summarization().begin(Summarize(tmp_path, language=x), Request({"min_count": 1}, {}), None)
        for x in (None, "python")
    )
    assert ["zebra" in run.vocabulary.words for run, _ in runs] == [False, True]


@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_only_dropout_makes_the_loss_random(run, dropout):
    methods, _ = run.vocabulary.encode(run.test_pairs, run.recipe.limits())
    apply = jax.jit(run.net.clone(dropout=dropout).apply)
    first, second = (apply(run.params, methods, jax.random.key(seed)[None])[0].sum() for seed in (0, 1))
    assert (first != second) == bool(dropout)
