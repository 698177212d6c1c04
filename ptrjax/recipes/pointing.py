"""A pointer network's settings."""

import dataclasses
from typing import Annotated, Literal

from attrs import validators

from ptrjax.recipes.base import OWN, TrainConfig
from ptrjax.recipes.validation import Count, NonNegative, Positive, Share

_OF_PARTS = ("encoder", "decoder", "pointer", "conditioning", "clip", "window")
PointerName = Literal["clipped_dot", "standard", "dot", "dot_lean", "dot_noln", "attention", "transformer"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe(TrainConfig):
    """Everything about a pointer network's run but its task. These defaults are for reinforcement on a GPU.

    `default_recipe` gives a task's own. The budget and the optimiser are fields of the base class, `TrainConfig`.

    Attributes:
        data: the file of examples that the run trains on, in place of drawn instances.
        validation: a number of instances to draw for validation, or a file of examples; "own" if they were passed as
            objects. With it, the run's parameters are those that did best on them.
        validation_interval: the steps between validations.
        patience: the run ends after this many validations without a new best.
        encoder: "routing" has instance norm and a distance bias; "transformer" is post-norm.
        decoder: "glimpse" has no hidden state; "transformer" and "gru" are recurrent. "window" is a network of
            its own, with no encoder or pointer layer, which encodes the nearest items again at each step. So is
            "outlook", which compares the allowed items by the values that the rule gives at each step.
        pointer: the layer that scores the items.
        width: the width D of each item's vector.
        num_heads: the number of heads in each attention. It must divide `width`.
        num_layers: the number of layers in the encoder.
        expansion: the width of each MLP, as a multiple of `width`.
        conditioning: whether the "transformer" encoder reads context tokens with "separate" or "shared" weights.
        clip: the "clipped_dot" pointer's logits lie within plus and minus this.
        window: the number of items that the "window" decoder looks at.
        objective: the algorithm: "preference", "reinforce", "ppo", "self_improve", "supervised" or "imitate"; or "own"
            if it was passed as an object.
        labels: the instances that the local search solves for the "window" decoder to imitate, where there is no data.
            By default it is 50 for each minute of the budget, or one for every 10 steps.
        scored_steps: the "window" decoder learns from this many random steps of each path that it is taught.
        num_rollouts: the paths that are sampled for each instance; by default one for each item.
        scored_rollouts: learn from only this many of them, spread evenly from the cheapest to the dearest.
        preference_scale: multiplies the difference of two rollouts' log-likelihoods.
        baseline: what a cost is compared with: the mean of the instance's rollouts ("shared"), zero ("none"), a moving
            "average", a frozen copy's greedy "rollout", or a learnt "critic".
        baseline_interval: the steps between the t-tests that decide whether the learner replaces the frozen copy.
        discount: each step is charged the discounted costs from it on, in place of the whole path's cost.
        temperature: divides the logits when sampling in training.
        entropy_bonus: the weight of the mean entropy of a step, which is subtracted from the loss.
    """

    minutes: Positive | None = 10.0
    data: str | None = None
    validation: int | str | None = None
    validation_interval: Count = 100
    patience: Count | None = None

    encoder: Literal["routing", "transformer"] = "routing"
    decoder: Literal["glimpse", "transformer", "gru", "window", "outlook"] = "glimpse"
    pointer: PointerName = "clipped_dot"
    width: Count = 128
    num_heads: Count = 8
    num_layers: Annotated[int, validators.ge(0)] = 6
    expansion: Count = 4
    conditioning: Literal["separate", "shared"] = "separate"
    clip: Positive = 50.0
    window: Annotated[int, validators.ge(8), validators.le(256)] | None = None

    objective: str = "preference"
    labels: Annotated[int, validators.gt(0), validators.le(10**6)] | None = None
    scored_steps: Count | None = None
    num_rollouts: Count | None = None
    scored_rollouts: Count | None = None
    preference_scale: Positive = 0.05
    baseline: Literal["shared", "none", "average", "rollout", "critic"] = "shared"
    baseline_interval: Count = 50
    discount: Share | None = None
    temperature: Positive = 1.0
    entropy_bonus: NonNegative = 0.0

    network_settings = of_our_network = (*_OF_PARTS, "width", "num_heads", "num_layers", "expansion")
    needs = (
        ("baseline_interval", "baseline", ("rollout",)),
        *((name, "decoder", ("glimpse", "transformer", "gru")) for name in ("encoder", "pointer", "clip")),
        *((name, "decoder", ("window",)) for name in ("window", "labels", "scored_steps")),
        *((name, "decoder", ("glimpse", "transformer", "gru", "window")) for name in ("num_heads", "expansion")),
        ("labels", "objective", ("imitate",)),
        ("scored_steps", "objective", ("imitate", "supervised")),
        ("clip", "pointer", ("clipped_dot",)),
        ("conditioning", "encoder", ("transformer",)),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is None and self.minutes is None:
            raise ValueError("Give either steps or minutes")
        if self.validation is None and (self.patience or self.validation_interval != Recipe.validation_interval):
            raise ValueError("patience and validation_interval need a validation set, so give validation")
        if self.num_rollouts == 1 and self.baseline == "shared" and self.objective != OWN:
            raise ValueError("num_rollouts must be at least 2, since an instance's rollouts are compared")
        if self.scored_rollouts == 1 and self.objective == "preference":
            raise ValueError("scored_rollouts must be at least 2, since a preference is between two rollouts")
