"""Source code and corpora are read whole and rightly, and what is left out is reported."""

import bz2
import gzip
import json
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptrjax
from ptrjax.corpus import bleu_scores, read_java, read_pairs
from ptrjax.corpus.java import JAVA
from ptrjax.corpus.words import code_words, first_sentence, joined

# Members of every shape, with the names of the methods in them.
MEMBERS = {
    "/** Gives the first one. */ @Deprecated(since = \"9\") public int a() { return '}'; }": ["a"],
    "/// Takes any list at all.\n<T extends A & B> java.util.List<? super T>[] b(T... x) throws E, F { f(x); }": ["b"],
    "/** Makes a new box. */ Box(int x) { this(x, () -> { g(); }); }": ["Box"],
    "/** Takes a typed value. */ <T> Box(T x, int y) { }": ["Box"],
    "/** Has no body here. */ abstract void c();": ["c"],
    "Runnable r = new Runnable() { /** Runs it once more. */ public void run() { if (x) { y(); } } };": ["run"],
    "enum Kind { ONE(1) { int d() { return 1; } }, TWO(2) { }; Kind(int x) { } }": ["d", "Kind"],
    "record Span(int x) { /** Checks the one bound. */ Span { check(x); } }": ["Span"],
    'static { String s = """\n  void no() { \n  """; synchronized (s) { h(s); } }': [],
    "int e(int k) { try (var x = i()) { return switch (k) { default -> j(k); }; } catch (E x) { k(); } }": ["e"],
}
# Each is valid Java 25 that tree-sitter-java 0.23 does not parse.
NEWER = {
    "annotated varargs": "int z(String @NonNull ... names) { return names.length; }",
    "qualified record pattern": "int z(Object o) { return o instanceof Outer.Point(int x) ? x : 0; }",
    "several patterns": "int z(Object o) { return switch (o) { case Byte _, Short _ -> 1; default -> 0; }; }",
}


def write_lines(path, rows, encoding="utf-8"):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding)
    return path


def listed(pairs):
    return [(" ".join(pair.code), pair.summary) for pair in pairs]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(list(MEMBERS)), max_size=6), st.sampled_from([*NEWER.values(), "int z() { 1 +; }"]))
def test_what_the_grammar_cannot_parse_costs_no_method(members, unparsed):
    def read(start, last):
        text = "\n".join([f"package a.b; {start} class Box {{", *members, "/** Is the last one. */", last, "}"])
        return [(x.id, x.summary, x.project, list(x.code), list(x.tree)) for x in JAVA.parse(text, "Box.java").pairs()]

    clean = read("", "int z() { return 0; }")
    assert [x[0].split(":")[2] for x in clean] == [*(name for member in members for name in MEMBERS[member]), "z"]
    assert read("import module java.sql;", "int z() { return 0; }") == clean
    *others, last = read("", unparsed)
    assert (others, last[:4]) == (clean[:-1], (*clean[-1][:3], list(code_words(unparsed))))


@pytest.mark.parametrize("broken", ["void b( { }", "void b() { if (x) { }", "void b() { f(1; }", 'void b() { f("x); }'])
def test_a_broken_method_is_reported_and_the_others_are_read(tmp_path, caplog, broken):
    lines = ["class A {", "/** Gives the first one. */ int a() { return 1; }", broken]
    (tmp_path / "A.java").write_text("\n".join([*lines, "/** Gives the third one. */ int c() { return 3; }", "}"]))
    expected = [("int a return 1", "gives the first one"), ("int c return 3", "gives the third one")]
    assert listed(read_pairs(tmp_path)) == listed(read_java(tmp_path / "A.java")) == expected
    assert "does not parse as Java" in caplog.text


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("public Meter(int limit) { this.limit = limit; }", "Meter"),
        ("Meter(int limit) throws E { super(limit); }", "Meter"),
        ("record Range(int a) { public Range { check(a); } }", "Range"),
    ],
)
def test_constructors_are_methods(code, name):
    file = JAVA.parse(code, "code")
    assert ([pair.id for pair in file.pairs()], file.fault) == ([f"code:1:{name}"], "")


@pytest.mark.parametrize(
    ("documentation", "sentence"),
    [
        ("/** {@summary Sorts pens, inks etc. by their price.} Then more. */", "sorts pens inks etc by their price"),
        ("/** {@summary Locks the front door} Callers hold the key. */", "locks the front door"),
        ("/** {@return the time in a.m. hours} More. */", "returns the time in a m hours"),
        ("/** Reads {@code {a, {b}}} as a tree. More. */", "reads a b as a tree"),
        ("/** Gives the {@link Map {@code big} map} back. More. */", "gives the big map back"),
        ("/// Halves a `long.value` for [Math#abs(int)].\n/// More here.", "halves a long value for abs"),
        ("/// Opens [the guide](http://a.b/c) now\n///\n/// More here.", "opens the guide now"),
        ("splits a line ( e . g . a row ) at commas . more here .", "splits a line e g a row at commas"),
        ("java . util . list of all the names . more here .", "java util list of all the names"),
        ("waits for 1 . 5 seconds . the rest .", "waits for 1 5 seconds"),
        ("closes the stream . callers must flush .", "closes the stream"),
        ("Add two numbers\n    :param a: the first", "add two numbers"),
        ("关闭文件。然后返回。", "关 闭 文 件"),
        ("सूची का आकार लौटाता है। और", "सूची का आकार लौटाता है"),
    ],
)
def test_a_summary_is_the_whole_first_sentence(documentation, sentence):
    assert first_sentence(documentation) == sentence


def test_chinese_is_written_without_spaces():
    assert joined(["返", "回", "size", "的", "值"]) == "返回 size 的值"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('String q() { return """\n  drop table // now\n  """; } // secret', "string q return drop table now"),
        ("def half(n):\n    return n // 2 + rest  # secret", "def half n return n 2 rest"),
        ("def f(x):\n    'Secret here.'\n    return 'kept'", "def f x return kept"),
        ('@cached\nasync def f(x: "T" = {1: "a"}): r"""Secret."""; g("b")', "cached async def f x t 1 a g b"),
        ('def f():\n    ("Secret "\n     "here")\n    return """kept"""', "def f return kept"),
        ('def f():\n    "a b".join(x)', "def f a b join x"),
        ("def f(x) { x // secret\n }", "def f x x"),
    ],
)
def test_code_keeps_all_but_its_comments_and_docstrings(code, expected):
    assert " ".join(code_words(code)) == expected


@pytest.mark.parametrize("is_alone", [True, False])
@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_compressed_java_is_read(tmp_path, suffix, module, is_alone):
    (tmp_path / f"A.java.{suffix}").write_bytes(module.compress(b"class A { /** Is packed up small. */ void a() {} }"))
    if not is_alone:
        (tmp_path / "B.java").write_text("class B { /// Is not packed.\n void b() {} }")
    assert (
        listed(read_pairs(tmp_path)) == [("void a", "is packed up small"), ("void b", "is not packed")][: 2 - is_alone]
    )


@pytest.mark.parametrize(("word", "written", "given"), [("süße", "cp1252", None), ("łódź", "cp1250", "cp1250")])
@pytest.mark.parametrize(
    "files",
    [
        {"a.jsonl": '{"code": "int WORD() {}", "summary": "Gets the WORD."}'},
        {"a.tsv": "1\tTDAT: int WORD COM: <s> gets the WORD </s>"},
        {"a.code": "1\tint WORD ( ) { }", "a.nl": "1\tgets the WORD ."},
        {"A.java": "class A { /** Gets the WORD. */ int WORD() {} }"},
    ],
)
def test_every_format_is_decoded_alike(tmp_path, files, word, written, given):
    for name, text in files.items():
        (tmp_path / name).write_text(text.replace("WORD", word), written)
    assert listed(read_pairs(tmp_path, encoding=given)) == [(f"int {word}", f"gets the {word}")]
    with pytest.raises(ValueError, match="no encoding 'klingon'"):
        list(read_pairs(tmp_path, encoding="klingon"))


def test_json_that_is_nested_without_end_is_a_bad_line(tmp_path):
    (tmp_path / "a.jsonl").write_text("[" * 10**6)
    with pytest.raises(ValueError, match=r"a\.jsonl: line 1"):
        list(read_pairs(tmp_path / "a.jsonl"))


def test_methods_without_a_summary_are_counted(tmp_path, caplog):
    rows = [{"code": "int a;", "summary": text} for text in ("打开文件。", "Opens it.", "Opens the file.")]
    assert [x.summary for x in read_pairs(write_lines(tmp_path / "a.jsonl", rows))] == ["打 开 文 件", "opens the file"]
    assert "Skipped 1 of 3 methods, for want of a summary" in caplog.text


SENTENCES = ["Counts the red-tagged boxIds in a van.", "Loads one box, and locks the door.", "Stops now."]


@pytest.mark.parametrize("references", ["a.jsonl", "gold.txt"])
@pytest.mark.parametrize(
    "style", [str, lambda x: x.replace(".", " .").replace(",", " ,"), lambda x: f"<s> {first_sentence(x, 1)} </s>"]
)
def test_perfect_predictions_score_100_however_they_are_spelled(tmp_path, references, style):
    write_lines(tmp_path / "a.jsonl", [{"id": i, "code": f"f{i}", "docstring": x} for i, x in enumerate(SENTENCES)])
    (tmp_path / "gold.txt").write_text("".join(f"{i}\t{x}\n" for i, x in enumerate(SENTENCES)))
    (tmp_path / "out").write_text("".join(f"{i}\t{style(x)}\n" for i, x in enumerate(SENTENCES)))
    scores = ptrjax.score_predictions(tmp_path / "out", tmp_path / references)
    assert (scores["instances"], scores["bleu_1"], scores["bleu_standard"]) == pytest.approx((3, 100, 100))


def test_a_prediction_is_cut_to_its_first_sentence_as_its_reference_is(tmp_path):
    write_lines(tmp_path / "a.jsonl", [{"id": 0, "code": "f", "docstring": "Opens the front door. Twice."}])
    (tmp_path / "out").write_text("0\tOpens the back door . Twice .")
    assert ptrjax.score_predictions(tmp_path / "out", tmp_path / "a.jsonl")["bleu_1"] == 75


def test_predictions_for_training_methods_are_left_out_and_counted(tmp_path):
    def row(key, code, summary):
        return {"id": key, "code": code, "summary": summary}

    write_lines(tmp_path / "train.jsonl", [row("t", "int old() {}", "Gives the old one.")])
    tests = [row(1, "int old( ) { } // again", "Gives the old one."), row(2, "int fresh() {}", "Gives a fresh value.")]
    write_lines(tmp_path / "test.jsonl", tests)
    (tmp_path / "out").write_text("1\tgives the old one\n2\tgives the wrong thing")
    scores = ptrjax.score_predictions(tmp_path / "out", tmp_path)
    assert (scores["instances"], scores["left_out"], scores["bleu_1"]) == (1, 1, 25)


def test_the_split_and_encoding_of_references_take_effect(tmp_path):
    for name in "test", "val":
        (tmp_path / f"{name}.tsv").write_text(f"1\tTDAT: x COM: łódź is in {name}", "cp1250")
    (tmp_path / "out").write_text("1\tłódź is in val", "utf-8")

    def score(references, *split, **options):
        return ptrjax.score_predictions(tmp_path / "out", references, *split, **options)["bleu_1"]

    assert [score(tmp_path, x, encoding="cp1250") for x in ("val", "test")] == [100, 75]
    assert score(tmp_path, "val") < 100
    for references, split, message in [
        (tmp_path / "test.tsv", "val", "no val split"),
        (tmp_path / "out", "val", "no val split"),
        (tmp_path, "train", "split must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            score(references, split)


@pytest.mark.parametrize(("predictions", "references"), [([], []), (["a"], ["a", "b"]), ("ab", "ab")])
def test_bleu_takes_two_lists_of_one_length(predictions, references):
    with pytest.raises(ValueError, match="equally long"):
        bleu_scores(predictions, references)
