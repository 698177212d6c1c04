"""Ways to train a policy on a task."""

from collections.abc import Callable

from jax import Array

from ptrjax.recipes.base import OWN
from ptrjax.training.algorithms.base import PolicyAlgorithm
from ptrjax.training.algorithms.imitate import Imitate
from ptrjax.training.algorithms.on_policy import OnPolicy, Rollouts
from ptrjax.training.algorithms.ppo import PPO
from ptrjax.training.algorithms.preference import Preference
from ptrjax.training.algorithms.reinforce import Reinforce
from ptrjax.training.algorithms.self_improve import SelfImprove
from ptrjax.training.algorithms.supervised import Supervised

Objective = str | type[PolicyAlgorithm] | Callable[[Rollouts], Array]

ALGORITHMS: dict[str, type[PolicyAlgorithm]] = {
    "preference": Preference,
    "reinforce": Reinforce,
    "ppo": PPO,
    "self_improve": SelfImprove,
    "supervised": Supervised,
    "imitate": Imitate,
}


def find_algorithm(objective: Objective) -> type[PolicyAlgorithm]:
    """The algorithm for what a user gives as `objective`: a name, a class, or a function of `Rollouts`."""
    if isinstance(objective, type) and issubclass(objective, PolicyAlgorithm):
        return objective
    if callable(objective):
        return type("OwnLoss", (OnPolicy,), {"rollout_loss": staticmethod(objective)})
    if objective == OWN:
        raise ValueError("This run has an objective of your own. Pass it, in Python, as objective=.")
    if objective not in list(ALGORITHMS):
        raise ValueError(f"objective must be one of {', '.join(ALGORITHMS)}, not {objective!r}")
    return ALGORITHMS[objective]
