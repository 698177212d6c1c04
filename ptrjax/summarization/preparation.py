"""A summariser's corpus at the start of its training, and what the run keeps of it."""

import dataclasses
from typing import Any

import numpy as np

from ptrjax.corpus import Corpus, Vocabulary, load_corpus
from ptrjax.corpus.overlap import EDITIONS, TrainHashes, merged, trained_on
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.sources import documented_methods
from ptrjax.corpus.vocabulary import fit_vocabulary
from ptrjax.recipes.summarization import SummaryRecipe
from ptrjax.runs.hashes import are_new
from ptrjax.summarization.summarizer import WIDEST_BEAM, Summarizer
from ptrjax.tasks import Summarize

_EPOCHS = 12
_FEWEST_STEPS = 200
OF_THE_VOCABULARY = ("source_words", "summary_words", "min_count")


def prepare_corpus(
    task: Summarize, recipe: SummaryRecipe, earlier: Summarizer | None, is_resumed: bool
) -> tuple[Corpus, SummaryRecipe, dict[str, Any]]:
    """The corpus, the recipe with what the corpus settles, and the fields that a `Summarizer` keeps of the corpus.

    `earlier` is the run to start from or to resume. Its vocabulary is kept.
    """
    if task.data is None:
        raise ValueError("summarize needs a corpus: give --data PATH, or Summarize(path)")
    if recipe.beam > WIDEST_BEAM and not is_resumed:
        raise ValueError(f"beam must be from 1 to {WIDEST_BEAM}, not {recipe.beam}")
    rules = EDITIONS[earlier.train_hashes[0].edition if earlier and is_resumed else Reading.edition](task.encoding)
    vocabulary = earlier.vocabulary if earlier else Vocabulary()
    corpus = load_corpus(documented_methods(task.data, rules), recipe.limits(), vocabulary)
    hashes, (training, validation, test) = corpus.hashes, corpus.rows.values()
    if earlier:
        recipe = dataclasses.replace(recipe, **{name: getattr(earlier.recipe, name) for name in OF_THE_VOCABULARY})
    else:
        sizes = recipe.source_words, recipe.summary_words, recipe.min_count
        vocabulary, every_word = fit_vocabulary(corpus.methods, corpus.vocabulary, training, *sizes)
        corpus = dataclasses.replace(corpus, vocabulary=every_word)
    if recipe.steps is None and recipe.minutes is None:
        recipe = dataclasses.replace(recipe, steps=max(_FEWEST_STEPS, _EPOCHS * len(training) // recipe.batch_size))

    own = TrainHashes(rules.edition, recipe.source_length, hashes[training])
    records = merged([own, *(earlier.train_hashes if earlier else ())])
    trained = trained_on(records, task.data, rules, recipe.source_length)
    # Repeats in a given test set stay, for an evaluation to count, if it can tell them from their stored words.
    dropped = np.setdiff1d(trained, records[0].hashes) if "test" in corpus.stated else trained
    test = test[are_new(hashes[test], dropped, "test methods")]
    validation = validation[are_new(hashes[validation], trained, "validation methods")]
    corpus = dataclasses.replace(corpus, rows={"train": training, "val": validation, "test": test})
    kept = {"vocabulary": vocabulary, "test_pairs": list(corpus.pairs(test)), "fingerprint": corpus.fingerprint}
    return corpus, recipe, kept | {"train_hashes": records}
