"""The summarisers beside attendgru in Keras."""

import dataclasses
import functools

import numpy as np

from benchmarks.suite import case, on_cpu, training_step
from benchmarks.timing import peer, timed
from ptrjax import decoding, nets
from ptrjax.base import END
from ptrjax.corpus import Corpus, Vocabulary
from ptrjax.devices import sharding
from ptrjax.recipes.defaults import FUNCOM, HYBRID
from ptrjax.recipes.networks import build_summary_net
from ptrjax.summarization.algorithm import summary_setup
from ptrjax.training import SummaryRecipe
from ptrjax.training.trainer import Trainer


def cases(setup):
    sizes = setup.pick((2, 9, 8), (200, 50_000, 30_000))
    models = (HYBRID, (8, 10)), (FUNCOM, (setup.pick(2, 2, 2.5), 2)), (SummaryRecipe(), (8, 10))
    for recipe, speed_ups in models[: setup.pick(2, None)]:
        small = setup.pick({"width": 16, "source_length": 4, "summary_length": 3, "optimizer": "sgd"}, {})
        small["context_length"] = 0  # random methods have no names
        recipe = dataclasses.replace(recipe, batch_size=sizes[0], steps=10**6, **small)
        for (work, measure), speed_up in zip(
            {"training": training, "decoding": greedy}.items(), speed_ups, strict=True
        ):
            # Keras takes minutes on a CPU.
            quick = recipe.model == "hybrid" and not (on_cpu() and setup.peer_python)
            name = f"{work}: summariser {recipe.model}, {sizes[0]} methods"
            yield case(name, rows, setup, work, measure, recipe, sizes, quick=quick, speed_up=speed_up)


def rows(setup, work, measure, recipe, sizes):
    """On random methods, all of full length."""
    batch, source_words, summary_words = sizes
    vocabulary, random = Vocabulary(range(source_words), summary_words), np.random.default_rng(setup.seed)
    methods = nets.Methods(
        random.integers(4, source_words, (10 * batch, recipe.source_length), np.int32),
        random.integers(4, summary_words, (10 * batch, recipe.summary_length), np.int32),
    )
    corpus = Corpus(methods, vocabulary, [], [], {"train": np.arange(10 * batch), "val": np.arange(0)})
    for name in setup.implementations():
        own = dataclasses.replace(recipe, implementation=name)
        net = build_summary_net(own, vocabulary)
        trainer = Trainer(summary_setup(net, corpus, batch), own)
        yield {"by": name} | measure(setup, trainer, net, corpus.arrays(np.arange(batch)))
    yield from (times[work] for times in _keras(setup.peer_python, sizes))


@functools.cache
def _keras(python, sizes):
    return [x for backend in ("jax", "torch") for x in peer(python, "attendgru", backend, not on_cpu(), *sizes)]


def training(setup, trainer, net, batch):
    return training_step(setup, trainer)


def greedy(setup, trainer, net, batch):
    params, count = trainer.initial_state().params, len(batch.source)
    params["params"]["output_bias"] = params["params"]["output_bias"].at[END].set(-1e3)  # no summary ends early
    params, devices = sharding.replicate(params, trainer.mesh), trainer.mesh.size
    write = sharding.sharded_map(lambda *x: decoding.write_summaries(net, *x).words, count // devices, devices)
    assert write(params, batch).shape == (count, 1, net.summary_length)
    return timed(lambda: write(params, batch), setup.pick(0, 1.5))
