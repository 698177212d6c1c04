"""The two systems, each as a way to make its run from settings and to start or continue its lesson."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ptrjax.corpus import Vocabulary, load_corpus, read_pairs
from ptrjax.corpus.vocabulary import fit_vocabulary
from ptrjax.kernels import Implementation
from ptrjax.tasks import Summarize
from ptrjax.training.lessons import Lesson, pointer_lesson
from ptrjax.training.networks import build_net, build_summary_net
from ptrjax.training.run import Run, Trained
from ptrjax.training.summaries import summary_lesson
from ptrjax.training.summarizer import Summarizer, from_attachments

_EPOCHS = 12
_FEWEST_STEPS = 200


class Course(NamedTuple):
    run: Trained  # without parameters or history yet
    lesson: Lesson


def blank_run(task: Any, recipe: Any, net: Any, attachments: dict[str, str], implementation: Implementation) -> Any:
    """A saved run, less its parameters. Which kernels ran in training says nothing about this machine."""
    here = dataclasses.replace(recipe, implementation=implementation)
    if not isinstance(task, Summarize):
        return Run(task, recipe, net or build_net(here), None, [])
    fields = from_attachments(attachments)
    return Summarizer(task, recipe, net or build_summary_net(here, fields["vocabulary"]), None, [], **fields)


def plan_course(task: Any, recipe: Any, net: Any, earlier: Any = None) -> Course:
    """`earlier` is the run to start from or continue. A summariser keeps its vocabulary."""
    if not isinstance(task, Summarize):
        net = net or build_net(recipe)
        return Course(Run(task, recipe, net, None, []), pointer_lesson(net, task, recipe))
    if task.data is None:
        raise ValueError("summarize needs a corpus: give --data PATH, or Summarize(path)")
    vocabulary = earlier.vocabulary if earlier else Vocabulary()
    corpus = load_corpus(read_pairs(task.data), recipe.limits(), vocabulary)
    training = corpus.rows["train"]
    if not earlier:
        sizes = recipe.source_words, recipe.summary_words, recipe.min_count
        vocabulary, every_word = fit_vocabulary(corpus.methods, corpus.vocabulary, training, *sizes)
        corpus = dataclasses.replace(corpus, vocabulary=every_word)
    if recipe.steps is None and recipe.minutes is None:
        recipe = dataclasses.replace(recipe, steps=max(_FEWEST_STEPS, _EPOCHS * len(training) // recipe.batch_size))
    net = net or build_summary_net(recipe, vocabulary)
    hashes, test = corpus.hashes(), corpus.rows["test"]
    seen = np.union1d(hashes[training], earlier.seen if earlier else hashes[:0])
    if "test" not in corpus.stated:
        test = test[~np.isin(hashes[test], seen)]  # the run it starts from may have had another split
    run = Summarizer(task, recipe, net, None, [], None, vocabulary, list(corpus.pairs(test)), corpus.fingerprint, seen)
    return Course(run, summary_lesson(net, corpus, recipe.batch_size))
