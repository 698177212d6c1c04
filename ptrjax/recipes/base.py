"""The settings that every run has."""

import dataclasses
from typing import Annotated, Any, ClassVar, Literal, Self

from attrs import validators

from ptrjax.kernels.dispatch import Implementation
from ptrjax.recipes.validation import Count, NonNegative, Positive, Share, validate

OWN = "own"  # the name that a run records for an optimiser or objective that was passed as an object
OF_OUR_OPTIMIZER = ("learning_rate", "warmup_steps", "decay_fraction", "l2", "weight_decay", "max_gradient_norm")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """The settings that every run has. One that a network or optimiser of your own replaces is None.

    Attributes:
        seed: the seed of the initial parameters and of the training data.
        steps: the budget, in batches. Give this or `minutes`.
        minutes: the budget by the clock, compilation included.
        precision: the dtype of matrix products. "auto" is bfloat16 on a GPU of compute capability 8.0 or more, or
            where `implementation` is "pallas", and otherwise float32.
        implementation: the back end of the kernels; see `kernels.Implementation`.
        batch_size: the instances in a step.
        chunk_size: the instances that a device works on at once; their gradients add up to the batch's. By default as
            many as fit.
        checkpoint_seconds: the time between checkpoints.
        optimizer: "muon", or the name of an optax optimiser.
        learning_rate: the peak rate.
        warmup_steps: the rate rises linearly over this many steps.
        decay_fraction: the rate falls linearly to 0 over this last share of the budget.
        l2: this multiple of the parameters is added to the gradient, after clipping.
        weight_decay: decay as in AdamW, which is multiplied by the learning rate.
        max_gradient_norm: the gradient's global norm is clipped to this.
    """

    seed: Annotated[int, validators.ge(0), validators.lt(2**31)] = 0
    steps: Count | None = None
    minutes: Positive | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    implementation: Implementation = "auto"
    batch_size: Count = 64
    chunk_size: Count | None = None
    checkpoint_seconds: NonNegative = 30.0

    optimizer: str = "muon"
    learning_rate: Positive = 2.5e-3
    warmup_steps: Annotated[int, validators.ge(0)] = 100
    decay_fraction: Share = 0.7
    l2: NonNegative = 0.0
    weight_decay: NonNegative = 0.0
    max_gradient_norm: Positive = 1.0

    network_settings: ClassVar[tuple[str, ...]] = ()  # a run that starts from another's parameters takes these too
    of_our_network: ClassVar[tuple[str, ...]] = ()  # a network of the user's own replaces these
    # A setting, the one that it depends on, and the values of that one under which it is used.
    needs: ClassVar[tuple[tuple[str, str, tuple[str, ...]], ...]] = ()

    def __post_init__(self) -> None:
        replaced = self._replaced(self.has_own_net)
        validate(type(self), {name: x for name, x in vars(self).items() if x is not None or name not in replaced})
        if self.steps is not None and self.minutes is not None:
            raise ValueError("Give either steps or minutes, not both")

    @property
    def has_own_net(self) -> bool:
        """Whether the run's network was passed as an object, and is not the one that these settings describe."""
        return all(getattr(self, name) is None for name in self.of_our_network)

    def _replaced(self, own_net: bool) -> tuple[str, ...]:
        return self.of_our_network * own_net + OF_OUR_OPTIMIZER * (self.optimizer == OWN)

    def as_used(self, own_net: bool) -> Self:
        """Gives a copy with None for each setting that a network or an optimiser of your own replaces.

        Args:
            own_net: whether the network is your own.
        """
        blanks: dict[str, Any] = dict.fromkeys(self._replaced(own_net))
        return dataclasses.replace(self, **blanks)

    def with_network_of(self, other: Self) -> Self:
        """Gives a copy that describes another recipe's network.

        Args:
            other: the recipe of a run to start from.
        """
        values = {name: getattr(other, name) for name in self.network_settings}
        return dataclasses.replace(self, **{name: x for name, x in values.items() if x is not None})
