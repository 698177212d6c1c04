"""A summariser's settings."""

import dataclasses
from typing import Annotated, Literal

from attrs import validators

from ptrjax.corpus import Limits
from ptrjax.recipes.base import TrainConfig
from ptrjax.recipes.validation import Count, NonNegative, Positive

_VocabularySize = Annotated[int, validators.ge(5)]  # the four markers, and a word


@dataclasses.dataclass(frozen=True, kw_only=True)
class SummaryRecipe(TrainConfig):
    """Everything about a summariser's run but its corpus. Without a budget it makes 12 passes over the corpus.

    The budget and the optimiser are fields of the base class, `TrainConfig`. The defaults here are those of "copy";
    `default_recipe` gives each model's.

    Attributes:
        model: "luong" is a GRU with attention, "copy" can also copy source words, and "hybrid" has transformer blocks
            too; the others are LeClair et al.'s.
        score: how the attention of "copy" and "luong" compares a state with a source word.
        width: the width of the decoder's state.
        embedding_width: the width of a word's embedding.
        num_layers: the blocks of self-attention in the encoder of "hybrid".
        decoder_layers: the blocks of attention to the source in its decoder.
        source_length: the words that are read, those of any context included.
        context_length: the most words and markers that "hybrid" first reads of the method's and its class's names.
        summary_length: the slots of a summary, its start and end markers included.
        tree_length: the nodes of the syntax tree that "ast-attendgru" reads.
        source_words: the most words that it can read.
        summary_words: the most words that it can write.
        min_count: a word must occur this often in training to be in the vocabulary.
        dropout: the share of units that all but the exact models drop in training.
        beam: the width of the search that writes summaries; 1 is greedy.
        length_bonus: is added to a summary's log-probability for each word, in that search.
    """

    model: Literal["hybrid", "copy", "luong", "attendgru", "ast-attendgru"] = "copy"
    score: Literal["dot", "general", "concat"] = "general"
    width: Count = 256
    embedding_width: Count = 128
    num_layers: Annotated[int, validators.ge(0)] = 1
    decoder_layers: Count = 2
    source_length: Count = 50
    context_length: Annotated[int, validators.ge(0)] = 0
    summary_length: Annotated[int, validators.ge(3)] = 15
    tree_length: Count = 100
    source_words: _VocabularySize = 50_000
    summary_words: _VocabularySize = 30_000
    min_count: Count = 8

    dropout: Annotated[float, validators.ge(0), validators.lt(1)] = 0.2
    beam: Count = 4
    length_bonus: NonNegative = 1.0

    batch_size: Count = 128
    learning_rate: Positive = 5e-3
    weight_decay: NonNegative = 0.1

    network_settings = (
        *("model", "score", "width", "embedding_width", "num_layers", "decoder_layers"),
        *("source_length", "context_length", "summary_length", "tree_length"),
    )
    of_our_network = ("score", "width", "embedding_width", "num_layers", "decoder_layers", "dropout")
    needs = (
        *((name, "model", ("hybrid",)) for name in ("num_layers", "decoder_layers", "context_length")),
        ("score", "model", ("copy", "luong")),
        ("dropout", "model", ("hybrid", "copy", "luong")),
        ("tree_length", "model", ("ast-attendgru",)),
    )

    def limits(self) -> Limits:
        """Gives the lengths that a method, its summary and its tree are cut to."""
        tree_length = self.tree_length * (self.model == "ast-attendgru")
        return Limits(self.source_length, self.summary_length, tree_length, self.context_length)
