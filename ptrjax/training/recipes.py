"""A run's settings."""

import dataclasses
import math
from typing import Any, ClassVar, Literal, Self, TypeVar

from ptrjax.corpus import Limits
from ptrjax.kernels import Implementation
from ptrjax.training.settings import check_types

OWN = "own"  # the name that a run records for an optimiser that was passed as an object
_MAY_BE_ZERO = {"seed", "num_layers", "warmup_steps", "decay_fraction", "l2", "weight_decay", "entropy_bonus"}
_MAY_BE_ZERO |= {"dropout", "length_bonus", "discount", "checkpoint_seconds"}
OF_OUR_OPTIMIZER = ("learning_rate", "warmup_steps", "decay_fraction", "l2", "weight_decay", "max_gradient_norm")
RecipeT = TypeVar("RecipeT", bound="Schedule")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule:
    """The settings that every run has. docs/training.md explains them.

    With a network or an optimiser of the user's own, the settings that would have described it are None.
    """

    seed: int = 0
    steps: int | None = None
    minutes: float | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    implementation: Implementation = "auto"
    batch_size: int = 64
    chunk_size: int | None = None
    checkpoint_seconds: float = 30.0

    optimizer: str = "muon"
    learning_rate: float = 2.5e-3
    warmup_steps: int = 100
    decay_fraction: float = 0.7
    l2: float = 0.0
    weight_decay: float = 0.0
    max_gradient_norm: float = 1.0

    network_settings: ClassVar[tuple[str, ...]] = ()  # a run that starts from another's parameters takes these too
    of_our_network: ClassVar[tuple[str, ...]] = ()  # a network of the user's own replaces these

    def __post_init__(self) -> None:
        replaced = self.of_our_network * self.has_own_net + OF_OUR_OPTIMIZER * (self.optimizer == OWN)
        values = dataclasses.asdict(self)
        check_types(type(self), {name: x for name, x in values.items() if x is not None or name not in replaced})
        for name, value in values.items():
            may_be_zero = name in _MAY_BE_ZERO
            if type(value) in (int, float) and not (0 < value < math.inf or (may_be_zero and value == 0)):
                raise ValueError(f"{name} must be {'zero or more' if may_be_zero else 'positive'}, not {value}")
        if self.steps is not None and self.minutes is not None:
            raise ValueError("Give either steps or minutes, not both")
        if self.seed >= 2**31:
            raise ValueError(f"seed must be below 2**31, not {self.seed}")
        if (self.decay_fraction or 0) > 1:
            raise ValueError(f"decay_fraction must be at most 1, not {self.decay_fraction}")

    @property
    def has_own_net(self) -> bool:
        return all(getattr(self, name) is None for name in self.of_our_network)

    def as_used(self, own_net: bool) -> Self:
        """With None for each setting that a network or an optimiser of the user's own replaces."""
        replaced = self.of_our_network * own_net + OF_OUR_OPTIMIZER * (self.optimizer == OWN)
        blanks: dict[str, Any] = dict.fromkeys(replaced)
        return dataclasses.replace(self, **blanks)

    def with_network_of(self, other: Self) -> Self:
        values = {name: getattr(other, name) for name in self.network_settings}
        return dataclasses.replace(self, **{name: x for name, x in values.items() if x is not None})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe(Schedule):
    """Everything about a pointer network's run but its task. The defaults are for reinforcement on a GPU."""

    minutes: float | None = 10.0
    data: str | None = None

    encoder: Literal["routing", "transformer"] = "routing"
    decoder: Literal["glimpse", "transformer", "gru"] = "glimpse"
    pointer: Literal["clipped_dot", "standard", "dot", "dot_lean", "dot_noln", "attention", "transformer"] = (
        "clipped_dot"
    )
    width: int = 128
    num_heads: int = 8
    num_layers: int = 6
    expansion: int = 4
    conditioning: Literal["separate", "shared"] = "separate"
    clip: float = 50.0

    objective: Literal["preference", "reinforce", "supervised"] = "preference"
    num_rollouts: int | None = None
    preference_scale: float = 0.05
    baseline: Literal["shared", "none", "average", "rollout"] = "shared"
    baseline_interval: int = 50
    discount: float | None = None
    temperature: float = 1.0
    entropy_bonus: float = 0.0

    network_settings = (
        "encoder",
        "decoder",
        "pointer",
        "width",
        "num_heads",
        "num_layers",
        "expansion",
        "conditioning",
        "clip",
    )
    of_our_network = network_settings

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is None and self.minutes is None:
            raise ValueError("Give either steps or minutes")
        if self.objective != "reinforce" and (self.baseline != "shared" or self.discount is not None):
            raise ValueError(f"baseline and discount belong to the objective reinforce, not {self.objective}")
        if self.discount is not None and self.discount > 1:
            raise ValueError(f"discount must be at most 1, not {self.discount}")
        if self.num_rollouts == 1 and self.baseline == "shared":
            raise ValueError("num_rollouts must be at least 2, since an instance's rollouts are compared")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SummaryRecipe(Schedule):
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
