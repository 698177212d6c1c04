"""Setting up and restoring a summariser's run."""

import dataclasses
from typing import Any

import jax
import numpy as np

from ptrjax.base import Params
from ptrjax.corpus import Vocabulary, load_corpus
from ptrjax.corpus.overlap import EDITIONS, TrainHashes, merged, trained_on
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.sources import documented_methods
from ptrjax.corpus.vocabulary import fit_vocabulary
from ptrjax.kernels.dispatch import Implementation
from ptrjax.nets import SummaryNet
from ptrjax.recipes.defaults import default_recipe
from ptrjax.recipes.networks import build_summary_net
from ptrjax.recipes.settings import refuse
from ptrjax.recipes.summarization import SummaryRecipe
from ptrjax.runs.hashes import are_new
from ptrjax.runs.system import Request, System, requested_recipe
from ptrjax.summarization.algorithm import summary_setup
from ptrjax.summarization.evaluation import neighbours_in
from ptrjax.summarization.summarizer import WIDEST_BEAM, Summarizer, from_attachments
from ptrjax.tasks import Summarize
from ptrjax.training.base import Setup

_EPOCHS = 12
_FEWEST_STEPS = 200
_OF_THE_VOCABULARY = ("source_words", "summary_words", "min_count")


class Summarization(System[Summarize, SummaryRecipe, Summarizer]):
    """A network that writes a sentence for a method."""

    task_type, recipe_type = Summarize, SummaryRecipe
    movable = ("data",)

    def begin(self, task: Summarize, request: Request, source: Summarizer | None) -> tuple[Summarizer, Setup]:
        wanted = request.settings
        if source:
            refuse(_OF_THE_VOCABULARY, wanted, "with init, whose vocabulary is kept")
            wanted = {"model": source.recipe.model} | wanted
        recipe, _ = requested_recipe(default_recipe(task, wanted), request, source)
        return _with_corpus(task, recipe, request.objects.get("net"), source, is_resumed=False)

    def resume(self, saved: Summarizer, task: Summarize, request: Request) -> tuple[Summarizer, Setup]:
        moved = dataclasses.replace(saved.task, data=task.data or saved.task.data)
        return _with_corpus(moved, saved.recipe, saved.net, saved, is_resumed=True)

    def restore(
        self, task: Summarize, recipe: SummaryRecipe, net: Any, texts: dict[str, str], implementation: Implementation
    ) -> Summarizer:
        fields = from_attachments(texts, recipe)
        net = net or build_summary_net(dataclasses.replace(recipe, implementation=implementation), fields["vocabulary"])
        return Summarizer(task, recipe, net, None, [], **fields)

    def parameter_shapes(self, run: Summarizer) -> Params:
        methods = Vocabulary().encode([Pair("", [], "", [])], run.recipe.limits())[0]
        return jax.eval_shape(run.net.init, jax.random.key(0), methods)


def _with_corpus(
    task: Summarize, recipe: SummaryRecipe, net: SummaryNet | None, earlier: Summarizer | None, is_resumed: bool
) -> tuple[Summarizer, Setup]:
    """Reads the corpus, and settles what depends on it: the vocabulary, the budget and the held-out methods.

    `earlier` is the run to start from or to resume. Its vocabulary is kept.
    """
    if task.data is None:
        raise ValueError("summarize needs a corpus: give --data PATH, or Summarize(path)")
    if recipe.beam > WIDEST_BEAM and not is_resumed:
        raise ValueError(f"beam must be from 1 to {WIDEST_BEAM}, not {recipe.beam}")
    edition = earlier.train_hashes[0].edition if earlier and is_resumed else Reading.edition
    rules = EDITIONS[edition](task.encoding, language=task.language)
    vocabulary = earlier.vocabulary if earlier else Vocabulary()
    corpus = load_corpus(documented_methods(task.data, rules), recipe.limits(), vocabulary)
    hashes, (training, validation, test) = corpus.hashes, corpus.rows.values()
    if earlier:
        recipe = dataclasses.replace(recipe, **{name: getattr(earlier.recipe, name) for name in _OF_THE_VOCABULARY})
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
    net, tests = net or build_summary_net(recipe, vocabulary), list(corpus.pairs(test))
    if earlier and is_resumed and [x[:4] for x in tests] == [x[:4] for x in earlier.test_pairs]:
        tests, neighbours = list(earlier.test_pairs), earlier.neighbours  # an earlier version kept less of each
    else:
        neighbours = neighbours_in(corpus, training, test)
    run = Summarizer(task, recipe, net, None, [], None, vocabulary, tests, corpus.fingerprint, records, neighbours)
    return run, summary_setup(net, corpus, recipe.batch_size)
