"""`Labelled` with token ids and a context."""

import jax
import numpy as np
import pytest

from examples import sentence_order
from ptrjax.formats import read_examples
from ptrjax.nets.tokens import TokenEmbedding
from ptrjax.pointing import datasets
from ptrjax.tasks import Labelled, Tokens
from tests.nets.fitting import fit, in_batches

EXAMPLE = {"item_tokens": [[4, 2], [7]], "context_tokens": [9, 1, 3], "output": [1, 0]}


def fitted(*records, **settings):
    examples = read_examples(records)
    task = Labelled(**settings).for_data(examples)
    return task, [task.read(x, 3) for x in examples][-1]


def test_ids_become_tokens_and_a_context_becomes_features():
    task, instance = fitted(EXAMPLE | {"context": 1}, EXAMPLE | {"context": 3, "context_tokens": [5]}, positions=False)
    features = task.features(instance)
    assert features.tokens.vocabulary_size == 10
    assert features.tokens.items.tolist() == [[-1, -1], [4, 2], [7, -1], [-1, -1]]
    assert features.tokens.context.tolist() == [5, -1, -1]
    assert features.items[1:3].tolist() == [[1, 0], [1, 0]]


def test_a_copy_is_equal_however_it_is_padded():
    padded = {"item_tokens": [[4, 2, -1], [7, -1, -1], [0, 0, 0]], "context_tokens": [9, 1, 3, -1], "lengths": 2}
    np.testing.assert_equal(*read_examples([EXAMPLE, EXAMPLE | padded]))
    assert read_examples([{"item_tokens": [4, 7]}])[0]["item_tokens"].tolist() == [[4], [7]]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"item_tokens": [["a"], ["b"]]}, {}, "ids, not text"),
        ({"item_tokens": [0.5, 1]}, {}, "whole numbers"),
        ({"item_tokens": [-2, 1]}, {}, "whole numbers"),
        ({"item_tokens": 3}, {}, "for each item"),
        ({"items": [1, 2, 3]}, {}, "for each item"),
        ({"item_tokens": [2**30, 1]}, {}, "Number them from 0"),
        ({}, {"vocabulary_size": 8}, "context_tokens have the id 9, but vocabulary_size is 8"),
        ({}, {"max_item_tokens": 1}, "a list of 2 ids, but max_item_tokens is 1"),
        ({}, {"context_width": 2}, "does not apply to examples without context"),
        ({"context": [1, 2]}, {}, "example 1: it has no 'context'"),
    ],
)
def test_faults_are_named(change, settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(EXAMPLE, EXAMPLE | change, **settings)


def test_items_that_are_padded_without_lengths_are_refused():
    with pytest.raises(ValueError, match="The items look padded"):
        fitted(*[{"item_tokens": [4, 7, -1], "output": [1, 0]}] * 2)


def test_a_run_starts_only_from_one_with_the_same_fields():
    earlier, _ = fitted({"items": [1, 2], "output": [1, 0]})
    with pytest.raises(ValueError, match="both have item_tokens, or neither"):
        fitted(EXAMPLE)[0].after(earlier, Labelled())


def test_a_lists_vector_knows_its_order_but_not_its_padding():
    @jax.jit
    def embed(ids):
        return TokenEmbedding(8).init_with_output(jax.random.key(0), Tokens(5, ids))[0][0][0]

    ids = np.array([[[1, 2], [2, 1]]])
    short, long = embed(ids), embed(np.pad(ids, ((0, 0), (0, 0), (0, 40)), constant_values=-1))
    np.testing.assert_allclose(short, long, atol=1e-6)
    assert abs(short[0] - short[1]).max() > 1e-3


@pytest.mark.slow
def test_it_learns_to_find_the_item_that_a_question_names():
    random = np.random.default_rng(0)

    def among_others(word):
        return random.permutation([word, *random.integers(10, 15, random.integers(2))])

    def example():
        words = random.choice(10, random.integers(3, 6), replace=False)
        index = random.integers(len(words))
        return {
            "item_tokens": [*map(among_others, words)],
            "context_tokens": among_others(words[index]),
            "output": index,
        }

    examples = read_examples(example() for _ in range(250 * 32))
    task = Labelled(positions=False).for_data(examples)
    batches = in_batches(datasets.stack(task, examples), 32)
    loss = fit(task, batches, rate=0.01, encoder="transformer", clip=10.0, implementation="xla")["loss"]
    assert loss < 0.1  # 0.68 if it ignores the question


def test_the_example_never_tests_on_a_sentence_that_it_trained_on(tmp_path):
    for name, text in {"a": "A a. B b. C c.", "c": "D d. E e. F f.", "k": "G g. B b. H h."}.items():
        (tmp_path / f"{name}.py").write_text(repr(text))
    training, test = sentence_order.read_texts(tmp_path)
    assert [[x[0] for x in text] for text in (*training, *test)] == [["a", "b", "c"], ["d", "e", "f"]]
    example = sentence_order.shuffled(test[0], {"d": 1, "e": 2, "f": 3}, np.random.default_rng(0))
    assert [example["item_tokens"][i] for i in example["output"]] == [[1, 1, 0], [2, 2, 0], [3, 3, 0]]
