import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptrjax.corpus import Pair
from ptrjax.corpus.spelling import as_sentence
from ptrjax.corpus.words import words

JAVA = """URL readFile(InputStream in, int maxRows) { // THE rest
    if (isEmpty || getValue() == DEFAULT) log("SELECT FROM x"); return toJSON(in); }"""
PYTHON = "def add(self, new_cls): return self._row_count"


@pytest.mark.parametrize(
    "sentence",
    [
        "Read file from the InputStream up to maxRows.",
        "Returns the URL of this HttpClient as JSON.",
        "Tests if the default is empty to get value.",
        "Doesn't change the user's name e.g. in a file.",
        "Input stream of the s coordinate.",
        "返回文件.",
    ],
)
def test_java_identifiers_are_spelt_as_in_the_code_and_english_is_left_alone(sentence):
    method = Pair("", [], "", name="readFile", owner="HttpClient", language="java", text=JAVA)
    assert as_sentence(list(words(sentence)), method) == sentence


def test_python_identifiers_and_constants():
    sentence = "Return True if new_cls is in row_count."
    assert as_sentence(list(words(sentence)), Pair("", [], "", language="python", text=PYTHON)) == sentence


def test_articles_agree_with_the_next_word_and_usual_acronyms_have_capitals():
    found = list(words("adds a ascii item or an new url to a and an xml user"))
    assert as_sentence(found, Pair("", [], "")) == "Adds an ASCII item or a new URL to a and an XML user."


def test_no_words_are_no_sentence():
    assert as_sentence([], Pair("", [], "")) == ""


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([*words(JAVA), *words(PYTHON), "s", "t", "e", "g", "utf8"]), min_size=1, max_size=12))
def test_spelling_changes_no_word(found):
    assert list(words(as_sentence(found, Pair("", [], "", text=JAVA + PYTHON)))) == found
