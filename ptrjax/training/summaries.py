"""Teaching a summariser from a corpus that stays on the device, so that no step waits for a batch."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptrjax.base import Mean, Methods, Params
from ptrjax.corpus import Corpus
from ptrjax.kernels import noise
from ptrjax.nets import SummaryNet
from ptrjax.training.lessons import Lesson, Slot
from ptrjax.training.objectives import Metrics
from ptrjax.training.sharding import over_instances

_VALIDATED = 512


def summary_lesson(net: SummaryNet, corpus: Corpus, batch_size: int) -> Lesson:
    training, validation = corpus.rows["train"], corpus.rows["val"]
    sample = corpus.arrays(validation[:: max(1, len(validation) // _VALIDATED)][:_VALIDATED])
    labels_per_method = max(1.0, _labels_per_method(net, corpus.arrays(training[:: 1 + len(training) // 10_000])))

    def objective(params: Params, methods: Methods, keys: Array) -> tuple[Array, Metrics]:
        output: Any = net.apply(params, methods, keys)
        loss = Mean.of(-output[0], output[1])
        # By a constant, so that every word counts alike and chunks do not change the gradient.
        return loss.total / (len(keys) * labels_per_method), {"loss": loss}

    def draw(data: tuple[Methods, Array], slot: Slot) -> Methods:
        methods, rows = data
        epoch, step = jnp.divmod(slot.step, max(1, len(rows) // batch_size))
        seed = noise.rollout_seeds(jax.random.fold_in(slot.run_key, ~epoch)[None], 1)[0, 0]
        row = rows[shuffled((step * batch_size + slot.row) % len(rows), len(rows), seed)]
        return jax.tree.map(lambda x: x[row], methods)

    return Lesson(
        lambda key: net.init(key, corpus.arrays(training[:1])),
        draw,
        objective,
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

    return over_instances(measure, 32 if jax.default_backend() == "cpu" else 256)


def shuffled(index: Array, count: int, seed: Array) -> Array:
    """The index-th of a random order of `count` rows, with no table: a Feistel cipher, repeated until in range."""
    half = max(1, -(-(count - 1).bit_length() // 2))

    def cipher(x: Array) -> Array:
        left, right = x >> half, x & (2**half - 1)
        for turn in range(4):
            left, right = right, left ^ (noise.step_seed(seed + turn, right) & (2**half - 1))
        return left << half | right

    return lax.while_loop(lambda x: x >= count, cipher, cipher(index))
