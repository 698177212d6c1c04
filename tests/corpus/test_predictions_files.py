"""NeuralCodeSum's files, and predictions without ids."""

import json

import pytest

import ptrjax
from ptrjax.corpus import read_pairs

SPLIT = ["int count Rows ( ) { return n ; }", "void x ( ) { }", "void close Door ( ) { door . close ( ) ; }"]
WHOLE = ["int countRows ( ) { return n ; }", "void x ( ) { }", "void closeDoor ( ) { door . close ( ) ; }"]
SUMMARIES = ["counts , if any , the rows . it is slow .", "", "closes the front door ."]
SAVED = {
    "plain": lambda text: text.encode(),
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank-end": lambda text: f"{text}\n \n".encode(),
    "no-end": lambda text: text.rstrip().encode(),
}


def write(path, lines, save=SAVED["plain"]):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(save("".join(f"{line}\n" for line in lines)))
    return path


def corpus(folder, save=SAVED["plain"]):
    for name, lines in ("code.original_subtoken", SPLIT), ("code.original", WHOLE), ("javadoc.original", SUMMARIES):
        write(folder / "test" / name, lines, save)
    for split, code in ("train", "void close Door ( ) { door . close ( ) ; x ( ) ; }"), ("dev", "def f x return x"):
        write(folder / split / "code.original_subtoken", [code], save)
        write(folder / split / "javadoc.original", ["closes the back door ."], save)
    return folder


def record(key, row, predicted):
    return json.dumps({"id": key, "code": SPLIT[row], "predictions": [predicted, "no"], "references": [SUMMARIES[row]]})


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_corpus_and_its_predictions_are_read_however_they_were_saved(tmp_path, save):
    data = corpus(tmp_path / "data", save)
    assert [(x.id, x.split, x.name, x.language, x.summary) for x in read_pairs(data)] == [
        ("dev:1", "val", "f x", "python", "closes the back door"),
        ("test:1", "test", "countRows", "java", "counts if any the rows"),
        ("test:3", "test", "closeDoor", "java", "closes the front door"),
        ("train:1", "train", "close Door", "java", "closes the back door"),
    ]
    first, last = "Counts, if any, the rows.", "closes the <unk> door"
    for lines in [first, "anything", last], [first, last], [record(0, 2, last), record(0, 0, first)]:
        scores = ptrjax.score_predictions(write(tmp_path / "out", lines, save), data)
        assert (scores["instances"], scores["rouge_l"]) == (2, 87.5)
        assert scores["nearest_rouge_l"] == pytest.approx((200 / 9 + 75) / 2)


def test_json_predictions_need_no_other_references(tmp_path):
    out = write(tmp_path / "model_beam.json", [record(0, 0, "<blank>"), record(1, 2, "closes the front door .")])
    scores = ptrjax.score_predictions(out)
    assert (scores["instances"], scores["rouge_l"]) == (2, 50)
    assert "name_bleu" in scores and "nearest_bleu" not in scores


def test_an_empty_prediction_keeps_its_place(tmp_path):
    gold = write(tmp_path / "gold", ["opens it", "shuts it", "locks it"])
    for lines, score in (["opens it", "", "locks it"], 200 / 3), (["opens it", "", "shuts it", "", "locks it"], 100):
        assert ptrjax.score_predictions(write(tmp_path / "out", lines), gold)["rouge_l"] == pytest.approx(score)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["one line"], "1 lines and no ids, but .* has 3 methods"),
        (["a", "b", "c", "d"], "4 lines and no ids"),
        (["test:1\tcounts", "closes"], "line 2: expected an id"),
        ([record(0, 0, "a"), '{"id": 1}'], "line 2: expected NeuralCodeSum's JSON"),
        ([record(0, 0, "a").replace("count Rows", "other")], "no method with the code and reference"),
        (["1 counts", "2 no", "3 closes"], "put a tab after it"),
        (["", " "], "holds no prediction"),
    ],
)
def test_predictions_that_cannot_be_matched_are_refused(tmp_path, lines, message):
    with pytest.raises(ValueError, match=message):
        ptrjax.score_predictions(write(tmp_path / "out", lines), corpus(tmp_path / "data"))


def test_a_corpus_whose_files_do_not_match_is_refused(tmp_path):
    summaries = write(corpus(tmp_path) / "test" / "javadoc.original", ["only one summary"])
    with pytest.raises(ValueError, match="has 3 methods"):
        list(read_pairs(tmp_path))
    summaries.unlink()
    with pytest.raises(FileNotFoundError, match=r"needs javadoc\.original"):
        list(read_pairs(tmp_path))
