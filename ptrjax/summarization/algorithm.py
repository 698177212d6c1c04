"""Teaching a summariser from a corpus."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from ptrjax.base import Mean, Methods, Params
from ptrjax.corpus import Corpus
from ptrjax.devices.sharding import sharded_map
from ptrjax.nets import SummaryNet
from ptrjax.nets.keys import for_parameters
from ptrjax.training.base import Algorithm, Metrics, Setup
from ptrjax.training.epochs import Slot, row_for

_VALIDATED = 512


@dataclasses.dataclass(frozen=True)
class CrossEntropy(Algorithm):
    """Teacher forcing. The experience is each method's key for dropout."""

    net: SummaryNet
    labels_per_method: (
        float  # a constant divisor, so that every word counts alike and chunks do not change the gradient
    )

    def loss(self, model: Params, instances: Methods, experience: Array) -> tuple[Array, Metrics]:
        output: Any = self.net.apply(model, instances, experience)
        loss = Mean.of(-output[0], output[1])
        return loss.total / (len(experience) * self.labels_per_method), {"loss": loss}


def summary_setup(net: SummaryNet, corpus: Corpus, batch_size: int) -> Setup:
    training, validation = corpus.rows["train"], corpus.rows["val"]
    sample = corpus.arrays(validation[:: max(1, len(validation) // _VALIDATED)][:_VALIDATED])
    labels_per_method = max(1.0, _labels_per_method(net, corpus.arrays(training[:: 1 + len(training) // 10_000])))

    def draw(data: tuple[Methods, Array], slot: Slot) -> Methods:
        methods, rows = data
        row = rows[row_for(slot, len(rows), batch_size)]
        return jax.tree.map(lambda x: x[row], methods)

    return Setup(
        lambda key: net.init(for_parameters(key), corpus.arrays(training[:1])),
        draw,
        CrossEntropy(net, labels_per_method),
        batch_size,
        lambda params: {"val_loss": losses(net)(params, sample)} if len(validation) else {},
        (corpus.methods, training.astype(np.int32)),
    )


def _labels_per_method(net: SummaryNet, methods: Methods) -> float:
    return (
        net.summary_length if net.is_unconstrained else float(np.count_nonzero(methods.summary[:, 1:], axis=1).mean())
    )


@functools.lru_cache(maxsize=8)
def losses(net: SummaryNet) -> Any:
    """(params, methods) -> each method's cross-entropy, without dropout."""

    def measure(params: Params, methods: Methods) -> Mean:
        output: Any = net.apply(params, methods)
        return jax.vmap(Mean.of)(-output[0], output[1])

    return sharded_map(measure, 32 if jax.default_backend() == "cpu" else 256)
