"""What a summariser wrote for one method."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Float

from ptrjax.base import Methods, Params
from ptrjax.corpus import Pair
from ptrjax.corpus.spelling import as_sentence
from ptrjax.corpus.words import without_markers
from ptrjax.nets import SummaryNet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ptrjax.summarization.summarizer import Summarizer


@dataclasses.dataclass(frozen=True, eq=False)
class Summary:
    """The summary that a network wrote for one method.

    Attributes:
        method: the method's id, which for a source file is its file, line and name.
        tokens: everything that the network wrote, including markers such as `<s>` and padding.
        source: the words of the code that the network read.
        model: the run that wrote it.
        arrays: the method and its summary as word ids, without a batch axis.
        pair: the method as it was read.
        confidence: from 0 to 1, the geometric mean of the probabilities that the network gave its words and its end.
    """

    method: str
    tokens: list[str]
    source: list[str]
    model: "Summarizer"
    arrays: Methods
    pair: Pair
    confidence: float

    @property
    def words(self) -> list[str]:
        """The summary's words, without markers."""
        return without_markers(" ".join(self.tokens).partition("</s>")[0]).split()

    @property
    def text(self) -> str:
        """The summary as a sentence, with identifiers spelt as in the code."""
        return as_sentence(self.words, self.pair)

    def attention(self) -> Float[np.ndarray, "words source"]:
        """Returns the attention's weights, with a row for each of `words` and a column for each of `source`."""
        weights = _attention(self.model.net, self.model.params, jax.tree.map(lambda x: x[None], self.arrays))
        return np.asarray(weights)[0, : len(self.words), : len(self.source)]

    def plot(self) -> "Figure":
        """Returns a matplotlib figure of `attention`."""
        from ptrjax import plots

        return plots.attention_maps([(self.method, self.source, self.words, self.attention())])

    def __repr__(self) -> str:
        return f"Summary({self.method!r}, {self.text!r}, confidence={self.confidence:.2f})"


@functools.partial(jax.jit, static_argnums=0)
def _attention(net: SummaryNet, params: Params, methods: Methods) -> Any:
    return net.apply(params, methods, method="attention")
