"""A run's settings."""

import dataclasses
import math
from typing import Any, ClassVar, Literal, Self, TypeVar

from ptrjax.kernels import Implementation
from ptrjax.recipes.settings import check_types

OWN = "own"  # the name that a run records for an optimiser that was passed as an object
_MAY_BE_ZERO = {"seed", "num_layers", "warmup_steps", "decay_fraction", "l2", "weight_decay", "entropy_bonus"}
_MAY_BE_ZERO |= {"dropout", "length_bonus", "discount", "checkpoint_seconds"}
OF_OUR_OPTIMIZER = ("learning_rate", "warmup_steps", "decay_fraction", "l2", "weight_decay", "max_gradient_norm")
RecipeT = TypeVar("RecipeT", bound="TrainConfig")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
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
