"""A pointer network's settings."""

import dataclasses
from typing import Literal

from ptrjax.recipes.base import TrainConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe(TrainConfig):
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
