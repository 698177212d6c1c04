import collections
import gzip
import json
import pickle
import shutil
import sys
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptrjax
from ptrjax.corpus import Limits, Pair, Vocabulary, bleu_scores, load_corpus, read_java, read_pairs, read_summaries
from ptrjax.corpus.vocabulary import fit_vocabulary
from ptrjax.corpus.words import code_words, first_sentence
from tests.java import write_project

LIMITS = Limits(10, 6, 0)
CLASS = """package a.b;
class Café {
    /** Parses the {@code URL} of a <b>café</b>. Then more.
     * @param text it */
    // a note
    /* package */
    @Override int parseURLPath2(String text) { /* parses the url */ return f("http://x"); // answer
    }
    /**** Getters and setters here ****/ abstract void plain();
    /** Makes a new one. */ Café() {}
}
"""


def listed(pairs):
    return [(" ".join(pair.code), pair.summary, pair.split) for pair in pairs]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_java_gives_methods_without_their_comments(tmp_path, encoding):
    (tmp_path / "A.java").write_bytes(CLASS.replace("\n", "\r\n").encode(encoding))
    first, second, third = read_java(tmp_path / "A.java")
    assert " ".join(first.code) == "override int parse url path2 string text return f http x"
    assert (first.summary, first.project, second.summary) == ("parses the url of a café", "a.b", "")
    assert first.id.endswith("A.java:7:parseURLPath2")
    assert " ".join(third.tree) == (
        "(constructor_declaration identifier formal_parameters constructor_body )constructor_declaration"
    )


@pytest.mark.parametrize(
    ("documentation", "sentence"),
    [
        ("/** {@inheritDoc} Also does more things. */", ""),
        ("/** Too short. But this is not. */", ""),
        ("/** {@return the {@code size} here} */", "returns the size here"),
        ("/** Uses {@link a.Map#put(K, V)} or {@link B the b}, e.g. now. No. */", "uses put or the b e g now"),
        ("/**\n * Is {@code a<b>c} &amp; more\n * <p>Details\n */", "is a b c more"),
        ("/** Gets a {@code List<? extends T>} now @return it */", "gets a list extends t now"),
        ("/** <!-- begin-user-doc --> <!-- end-user-doc --> */", ""),
        ("/** Has no full stop\n * @return x */", "has no full stop"),
    ],
)
def test_first_sentence(documentation, sentence):
    assert first_sentence(documentation) == sentence


@pytest.mark.parametrize(
    "code", ["a / / secret \n b", "a / * secret * / b", 'a """secret""" b', "a # secret\nb", 'a \'"\' // secret\n"b"']
)
def test_no_kind_of_comment_is_input(code):
    assert list(code_words(code)) == ["a", "b"]


def test_a_zip_reads_as_its_folder_and_a_broken_file_is_reported(tmp_path, caplog):
    project = write_project(tmp_path / "test", 3, 2)
    (project / "p0" / "0.java").write_text("class A {\n/** Does not parse at all. */ void f( { }")
    from_folder = listed(read_pairs(project))
    assert "p0/0.java: line 2 does not parse" in caplog.text
    assert len(from_folder) == 6
    assert listed(read_pairs(shutil.make_archive(tmp_path / "a", "zip", project))) == from_folder


@pytest.mark.parametrize(
    "files",
    [
        {"train.tsv": "\ufeff7\tTDAT: int get x ( ) { <NL> / / no <NL> } COM: <s> gets the x </s>\r\n\r\n"},
        {"tdats.train": "7, int get x\n", "coms.train": "7, <s> gets the x </s>\n"},
        {"train.token.code": "7\tint getX ( ) { }\n", "train.token.nl": "7\tgets the x . really\n"},
        {
            "train.jsonl.gz": json.dumps(
                {"code": "/** Gets the x. */ int getX() {}", "docstring": "Gets the x.\n\nMore"}
            )
        },
    ],
)
def test_text_formats(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    assert listed(read_pairs(tmp_path)) == [("int get x", "gets the x", "train")]


def test_line_ends_and_accents_of_a_mac(tmp_path):
    (tmp_path / "a.tsv").write_bytes("1\tTDAT: cafe\u0301 COM: a b\r2\tTDAT: x COM: c\r".encode())
    assert listed(read_pairs(tmp_path)) == [("café", "a b", None), ("x", "c", None)]


def test_a_method_cannot_have_two_summaries(tmp_path):
    (tmp_path / "a").write_text("1\ta\n1\tb")
    with pytest.raises(ValueError, match="method 1 has two"):
        read_summaries(tmp_path / "a")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "", "holds no code"),
        ("a.tsv", "one", "line 1: expected an id"),
        ("a.tsv", "1\tint x", "TDAT"),
        ("a.jsonl", '{"a": 1}', "line 1: expected a JSON object"),
        ("a.code", "1\tint x", "needs a.nl"),
        ("a.zip", "text", "not a zip"),
        ("dataset.pkl", "text", "Cannot read"),
    ],
)
def test_faults_are_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises((ValueError, OSError), match=message):
        list(read_pairs(tmp_path))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_funcom_s_pickles(tmp_path, monkeypatch, protocol):
    module = types.ModuleType("tokenizer")
    module.Tokenizer = type("Tokenizer", (), {"__module__": "tokenizer"})
    monkeypatch.setitem(sys.modules, "tokenizer", module)
    for name, words in {"dats": "get x", "coms": "<s> </s> gets", "smls": "( )"}.items():
        tokenizer = module.Tokenizer()
        tokenizer.i2w, tokenizer.word_count = dict(enumerate(["<NULL>", *words.split()])), collections.Counter(a=1)
        (tmp_path / f"{name}.tok").write_bytes(pickle.dumps(tokenizer, protocol))
    rows = {"dt": np.array([1, 2, 0], ">i4"), "c": np.array([1, 3, 2, 0]), "s": [1, 2]}
    dataset = {kind + split: {np.int64(5): row} for kind, row in rows.items() for split in ("train", "val", "test")}
    (tmp_path / "dataset.pkl").write_bytes(pickle.dumps(dataset, protocol))
    assert list(read_pairs(tmp_path))[2][:5] == ("5", ["get", "x"], "gets", ["(", ")"], "test")


def test_a_pickle_runs_no_code(tmp_path):
    class Maker:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    for content, message in (Maker(), "asks for _?io.open"), (np.array([None]), "not of numbers"):
        (tmp_path / "dataset.pkl").write_bytes(pickle.dumps({"dttrain": content}))
        with pytest.raises(ValueError, match=message):
            list(read_pairs(tmp_path))
    assert not (tmp_path / "made").exists()


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60), st.integers(0, 25)), min_size=1, max_size=120))
def test_a_made_split_shares_no_method_or_summary_with_training(rows):
    pairs = [Pair(str(i), [f"c{code}"], f"s{summary}", project=f"p{at}") for i, (code, summary, at) in enumerate(rows)]
    found = load_corpus(pairs, LIMITS, Vocabulary()).rows
    assert len(found["train"]) >= 0.3 * len(rows)
    for column in range(2):
        held_out = {rows[row][column] for row in [*found["val"], *found["test"]]}
        assert not held_out & {rows[row][column] for row in found["train"]}


@pytest.mark.parametrize("names", [("all", "train", "test"), ("all", "test")])
def test_a_file_without_a_split_brings_no_test_method_into_training(tmp_path, names):
    for name in names:
        rows = {"all": range(4), "train": range(2), "test": range(2, 4)}[name]
        lines = [json.dumps({"code": f"int x{i};", "summary": f"is number {i}"}) for i in rows]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    corpus = load_corpus(read_pairs(tmp_path), LIMITS, Vocabulary())
    assert len(corpus.rows["test"]) == 2
    assert {corpus.summaries[row] for row in corpus.rows["train"]} <= {"is number 0", "is number 1"}


def test_predictions_meet_their_own_split_s_references(tmp_path):
    for name in "test", "val":
        (tmp_path / f"{name}.tsv").write_text(f"1\tTDAT: x COM: this is the {name} one")
    (tmp_path / "predicted").write_text("1\tthis is the test one")
    assert ptrjax.score_predictions(tmp_path / "predicted", tmp_path)["bleu"] == 100


def test_packages_are_held_out_whole(tmp_path):
    corpus = load_corpus(read_pairs(write_project(tmp_path)), LIMITS, Vocabulary())
    packages = [{corpus.ids[row].split("/")[0] for row in rows} for rows in corpus.rows.values()]
    assert list(map(len, packages)) == [18, 1, 1]


def test_the_vocabulary_comes_from_training_alone_and_rare_words_keep_their_identity():
    pairs = [Pair("1", ["x", "y", "y", "rare"], "b a a rare"), Pair("2", ["z", "z", "z"], "z z z", split="test")]
    corpus = load_corpus(pairs, LIMITS, Vocabulary())
    fitted, every = fit_vocabulary(corpus.methods, corpus.vocabulary, np.array([0]), 6, 6, 2)
    assert (fitted.words[4:], fitted.num_written) == (["a", "y"], 5)
    assert [every.words[word] for word in corpus.methods.summary[0]] == ["<s>", "b", "a", "a", "rare", "</s>"]
    assert corpus.methods.source[0, 3] == corpus.methods.summary[0, 4] >= 6


def test_an_unknown_word_is_free_only_in_funcom_s_bleu():
    scores = bleu_scores(["<s> a b <UNK> c d e f </s> <NULL>"], ["a b c d e f"])
    assert scores["bleu"] == 100
    assert scores["bleu_standard"] == pytest.approx(100 * (6 / 7 * 4 / 6 * 2 / 5 * 1 / 4) ** 0.25)


def test_bleu_matches_funcom(shared):
    golden = np.load(shared / "golden/bleu.npz")
    scores = bleu_scores(golden["predictions"].tolist(), golden["references"].tolist())
    np.testing.assert_allclose(list(scores.values())[:5], golden["scores"], atol=1e-9)
    folder = shared / "data/code/funcom-formats"
    for references in folder / "refcoms.txt", shared / "data/code/funcom/test.tsv.xz":
        assert round(ptrjax.score_predictions(folder / "attendgru_coms.txt", references)["bleu"], 4) == 19.9382
