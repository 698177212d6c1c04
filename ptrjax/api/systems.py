"""The two systems, each as a way to make its run from settings and to start or continue its lesson."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict

from ptrjax import decoding
from ptrjax.base import Example
from ptrjax.corpus import Pair, Vocabulary
from ptrjax.kernels import Implementation
from ptrjax.pointing import datasets
from ptrjax.pointing.run import Run
from ptrjax.pointing.setup import pointer_setup
from ptrjax.recipes.networks import build_net, build_summary_net
from ptrjax.runs.base import Trained
from ptrjax.summarization.preparation import prepare_corpus
from ptrjax.summarization.setup import summary_setup
from ptrjax.summarization.summarizer import Summarizer, from_attachments
from ptrjax.tasks import Summarize
from ptrjax.training.base import Setup


class Course(NamedTuple):
    run: Trained  # without parameters or history yet
    lesson: Setup


def blank_run(task: Any, recipe: Any, net: Any, attachments: dict[str, str], implementation: Implementation) -> Any:
    """A saved run, less its parameters. Which kernels ran in training says nothing about this machine."""
    here, recipe = dataclasses.replace(recipe, implementation=implementation), recipe.as_used(net is not None)
    if not isinstance(task, Summarize):
        return Run(task, recipe, net or build_net(here), None, [], **Run.from_attachments(attachments))
    fields = from_attachments(attachments, recipe)
    return Summarizer(task, recipe, net or build_summary_net(here, fields["vocabulary"]), None, [], **fields)


def check_params(run: Any) -> None:
    """Raises if a saved run's parameters are not those of the network that its settings describe."""
    key = jax.random.key(0)
    if isinstance(run, Summarizer):
        methods = Vocabulary().encode([Pair("", [], "", [])], run.recipe.limits())[0]
        fresh = jax.eval_shape(run.net.init, key, methods)
    elif run.held_out or run.fingerprint is None:
        instances = datasets.stack(run.task, run.held_out[:1]) if run.held_out else None
        fresh = jax.eval_shape(lambda: decoding.init_params(run.net, run.task, key, instances))
    else:
        return  # it keeps no example to tell the features' width from
    wanted, saved = (flatten_dict(jax.tree.map(np.shape, x), sep="/") for x in (fresh, run.params))
    if differing := [name for name in wanted | saved if wanted.get(name) != saved.get(name)]:
        name = differing[0]
        raise ValueError(f"its {name} is {saved.get(name, 'missing')}, but its settings need {wanted.get(name)}")


def plan_course(
    task: Any,
    recipe: Any,
    net: Any,
    earlier: Any = None,
    examples: Sequence[Example] | None = None,
    is_resumed: bool = False,
) -> Course:
    """`earlier` is the run to start from or continue. `examples` replace the instances that a task would draw."""
    if isinstance(task, Summarize):
        return _summary_course(task, recipe, net, earlier, is_resumed)
    net, train_hashes = net or build_net(recipe), earlier.train_hashes if earlier else ()
    if examples is None:
        return Course(Run(task, recipe, net, None, [], train_hashes=train_hashes), pointer_setup(net, task, recipe))
    dataset = datasets.split(task, examples, train_hashes, is_resumed)
    run = Run(task, recipe, net, None, [], None, dataset.held_out, dataset.fingerprint, dataset.train_hashes)
    return Course(run, pointer_setup(net, task, recipe, dataset))


def _summary_course(task: Summarize, recipe: Any, net: Any, earlier: Any, is_resumed: bool) -> Course:
    corpus, recipe, fields = prepare_corpus(task, recipe, earlier, is_resumed)
    net = net or build_summary_net(recipe, fields["vocabulary"])
    return Course(Summarizer(task, recipe, net, None, [], **fields), summary_setup(net, corpus, recipe.batch_size))
