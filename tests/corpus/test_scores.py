"""The metrics, the baselines, the groups of methods and the bootstrap."""

import math

import numpy as np
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

from ptrjax.corpus import Pair, nearest, smoothed_bleus, summary_scores
from ptrjax.corpus.bootstrap import paired_bootstrap
from ptrjax.corpus.metrics import rouge_ls
from ptrjax.corpus.names import name_in
from ptrjax.corpus.nearest import Neighbour, nearest_methods, word_ids
from ptrjax.corpus.scoring import Unseen, group_methods, score_summaries
from ptrjax.corpus.templates import are_templated

QUICK = settings(max_examples=25, deadline=None, derandomize=True, database=None)
SENTENCE = st.lists(st.sampled_from(["a", "b", "cd", "é"]), min_size=1, max_size=8).map(" ".join)


@pytest.mark.parametrize(
    ("predicted", "wanted", "score"),
    [
        ("a b c d e", "a b c d f", (4 / 5 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25),
        ("a b", "a b c d e", math.exp(1 - 6 / 3)),  # both lengths are smoothed too
        ("a a a", "a b", (1 / 3 * 1 / 3 * 1 / 2 * 1 / 1) ** 0.25),
        ("x y z", "a b c", 0),  # single words are not smoothed
        ("", "a b", math.exp(-2)),
        ("Gets max_size, 1.5.", "gets max _ size , 1 . 5 .", 1),
        ("<s> a <UNK> </s> b <NULL>", "<s> a <UNK> </s>", (1 / 2 * 1 / 2) ** 0.25 * math.exp(1 - 5 / 3)),
    ],
)
def test_smoothed_bleu_is_codexglue_s(predicted, wanted, score):
    assert smoothed_bleus([predicted], [wanted]) == pytest.approx([100 * score])


def test_rouge_l_is_the_f1_of_the_longest_common_subsequence():
    predicted = ["police kill the gunman", "the gunman kill police", "police gunman", ""]
    assert rouge_ls(predicted, ["police killed the gunman"] * 4) == pytest.approx([75, 50, 200 / 3, 0])


@QUICK
@given(st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=4))
def test_scores_are_bounded_and_chrf_is_sacrebleu_s(pairs):
    predicted, wanted = zip(*pairs, strict=True)
    scores, perfect = summary_scores(predicted, wanted), summary_scores(wanted, wanted)
    assert all(0 <= x <= 100 + 1e-9 for x in scores.values())
    assert scores["chrf"] == pytest.approx(sacrebleu.corpus_chrf(predicted, [wanted]).score)
    assert [perfect[x] for x in ("bleu_smoothed", "rouge_l", "chrf")] == pytest.approx([100] * 3)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("public static <T> List<T> asList(T... a) { return f(a); }", "asList"),
        ("/** See other(). */ @Test(timeout = 5) @Slow int count() { final int n = f(); }", "count"),
        ('@ SuppressWarnings ( { "a" } ) public RoutingInfo ( Object o ) { }', "RoutingInfo"),
        ("public XY Dataset current Depth ( ) { }", "current Depth"),
        ("private j button get close button ( ) { }", "get close button"),
        ("public point [ ] corner points ( ) { }", "corner points"),
        ("public hash map user names ( ) { return new hash map ( ) ; }", "user names"),
        ("public void set name string name this name name", "set name"),
        ("@cache(2)\nasync def read_all(self):\n    pass", "read_all"),
        ("def url_filename url match", "url_filename"),
        ("def url filename url match", "url filename"),
        ("", ""),
    ],
)
def test_a_name_is_found_however_the_code_is_split(code, name):
    assert name_in(code) == name


@QUICK
@given(st.lists(st.sampled_from([*"@()<>[]{}.", "def", "int", "public", "get", "X", "\n"])).map(" ".join))
def test_a_name_is_made_of_the_code_s_words(code):
    assert set(name_in(code).split()) <= set(code.split())


def neighbours(training, tests):
    table = {}
    ours, theirs = (word_ids(map(str.split, x), table) for x in (training, tests))
    return nearest_methods(ours, training, theirs)


def test_a_rare_word_counts_for_more_than_a_common_one():
    training = ["int get size", "int get name", "int get rows", "void close socket"]
    found = neighbours(training, ["int get socket", "int get name", "unheard of", ""])
    assert [x.summary for x in found[:2]] == ["void close socket", "int get name"]
    assert [x.similarity for x in found[1:]] == [1, 0, 0]


def test_candidates_from_rare_words_give_the_nearest_by_cosine(monkeypatch):
    rng = np.random.default_rng(0)
    ids = rng.zipf(1.3, (700, 12)).clip(max=500).astype(np.int32)
    ids[400:, :9] = ids[:300, :9]
    counts = np.zeros((700, 501))
    np.add.at(counts, (np.arange(700)[:, None], ids), 1 / (1 + np.arange(12) / 10))
    vectors = np.sqrt(counts) * np.log(402 / (1 + (counts[:400] > 0).sum(0)))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    monkeypatch.setattr(nearest, "_MOST_POSTINGS", 400)
    found = nearest_methods(ids[:400], list(map(str, range(400))), ids[400:])
    assert [x.similarity for x in found] == pytest.approx((vectors[400:] @ vectors[:400].T).max(1), abs=1e-4)


def test_a_template_is_found_by_its_repeats_alone():
    def marked(form, count, *others):
        summaries = [*(form.format(f"thing{i} part") for i in range(count)), *others]
        return are_templated(summaries, [f"getThing{i}Part" for i in range(len(summaries))]).tolist()

    assert marked("frobs the {} again", 5, "frobs the door again") == [True] * 5 + [False]
    assert marked("frobs the {} again", 20, "frobs the door again", "frobs the door") == [True] * 21 + [False]
    assert not any(marked("frobs the {} again", 4) + marked("returns the {}", 30))


def test_each_group_has_the_scores_of_its_own_methods():
    pairs = [Pair(str(i), [], f"frobs the thing{i} again", name=f"thing{i}") for i in range(5)]
    pairs += [Pair("copy", [], "opens the door", name="open"), Pair("new", [], "close the file", name="closeFile")]
    tests = Unseen(pairs, 2, [Neighbour("opens the door", 0.95)] * 6 + [Neighbour("the end", 0.5)])
    predicted = ["no"] * 6 + ["close the file"]
    scores = score_summaries(tests, predicted)
    counts = [scores[f"{x}instances"] for x in ("written_", "duplicate_", "untemplated_", "templated_", "")]
    assert (counts, scores["left_out"]) == ([1, 1, 2, 5, 7], 2)
    assert [scores[f"written_{x}rouge_l"] for x in ("", "name_", "nearest_")] == [100, 80, 40]
    assert (scores["duplicate_rouge_l"], scores["duplicate_nearest_rouge_l"]) == (0, 100)
    overall = summary_scores(predicted, [x.summary for x in pairs])
    assert {name: scores[name] for name in overall} == pytest.approx(overall)
    assert group_methods(Unseen(pairs))["written_"].sum() == 2


def test_the_bootstrap_is_paired_and_agrees_with_the_normal_interval():
    wanted = ["a b"] * 400
    first, second = ["a b"] * 220 + ["x y"] * 180, ["a b"] * 190 + ["x y"] * 200 + ["a b"] * 10
    found = paired_bootstrap(first, second, wanted)["rouge_l"]
    error = math.sqrt((0.1 * 100**2 - 5**2) / 400)  # 30 wins and 10 losses, of 100 each
    assert [found[x] for x in ("first", "second", "difference")] == [55, 50, 5]
    assert [found["low"], found["high"]] == pytest.approx([5 - 1.96 * error, 5 + 1.96 * error], abs=0.4)
    assert found["p"] < 0.01


def test_a_model_does_not_differ_from_itself():
    texts = ["a b c d e", "a b x", "c"]
    found = paired_bootstrap(texts, texts, ["a b c d"] * 3)
    assert found.pop("instances") == 3
    assert {(x["difference"], x["low"], x["high"], x["p"]) for x in found.values()} == {(0, 0, 0, 1)}
