"""A summariser's settings."""

import dataclasses
from typing import Literal

from ptrjax.corpus.vocabulary import Limits
from ptrjax.recipes.base import TrainConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class SummaryRecipe(TrainConfig):
    """Everything about a summariser's run but its corpus. Without a budget it makes a fixed number of passes."""

    model: Literal["copy", "luong", "attendgru", "ast-attendgru"] = "copy"
    score: Literal["dot", "general", "concat"] = "general"
    width: int = 256
    embedding_width: int = 128
    source_length: int = 50
    summary_length: int = 15
    tree_length: int = 100
    source_words: int = 50_000
    summary_words: int = 30_000
    min_count: int = 8

    dropout: float = 0.2
    beam: int = 4
    length_bonus: float = 1.0

    batch_size: int = 128
    learning_rate: float = 5e-3
    weight_decay: float = 0.1

    network_settings = ("model", "score", "width", "embedding_width", "source_length", "summary_length", "tree_length")
    of_our_network = ("score", "width", "embedding_width", "dropout")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.dropout or 0) >= 1:
            raise ValueError(f"dropout must be below 1, not {self.dropout}")
        if self.summary_length < 3 or min(self.source_words, self.summary_words) < 5:
            raise ValueError("summary_length must be at least 3, and source_words and summary_words at least 5")

    def limits(self) -> Limits:
        return Limits(self.source_length, self.summary_length, self.tree_length * (self.model == "ast-attendgru"))
