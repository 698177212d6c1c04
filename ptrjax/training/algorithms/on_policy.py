"""Learning from the policy's own sampled rollouts."""

import dataclasses
import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import NONE, Instance, Mean, Params
from ptrjax.decoding.fused_step import has_fused_step, with_derivative_of
from ptrjax.decoding.policy import BoundPolicy
from ptrjax.decoding.rollout import Paths, follow
from ptrjax.decoding.walker import Walker
from ptrjax.training.algorithms.base import PolicyAlgorithm, with_entropy_bonus
from ptrjax.training.algorithms.baselines import Baseline, GreedyRollout, MovingAverage, Shared
from ptrjax.training.algorithms.critic import Critic
from ptrjax.training.algorithms.returns import cost_metrics, costs_to_go, sample_paths
from ptrjax.training.base import Collected, Draw, Metrics

OF_SAMPLING = ("num_rollouts", "temperature", "entropy_bonus")


class Rollouts(NamedTuple):
    """R sampled paths of T steps for each of B instances. Only `log_probs` and `entropy` have gradients.

    Attributes:
        instances: the batch.
        choices: [B, R, T]; -1 after a path's end.
        feasible: [B, R]; false where a path had nothing allowed, or ran out of steps, before its end.
        costs: [B, R], including the task's `infeasible_penalty` for an infeasible path.
        advantages: the baseline less the cost, so higher is better: [B, R, 1], or with a discount [B, R, T].
        log_probs: [B, R, T] of each choice; 0 after the end, and for a first move that multi-start forced.
        sampled_log_probs: `log_probs` as they were at sampling. The two are equal in the first pass over a batch.
        entropy: [B, R, T] of each step's distribution.
    """

    instances: Instance
    choices: Int[Array, "B R T"]
    feasible: Bool[Array, "B R"]
    costs: Float[Array, "B R"]
    advantages: Float[Array, "B R #T"]
    log_probs: Float[Array, "B R T"]
    sampled_log_probs: Float[Array, "B R T"]
    entropy: Float[Array, "B R T"]


@dataclasses.dataclass(frozen=True)
class OnPolicy(PolicyAlgorithm):
    """Samples rollouts without gradients, then scores all their steps at once. A subclass defines `rollout_loss`."""

    settings: ClassVar[tuple[str, ...]] = (*OF_SAMPLING, "baseline", "baseline_interval", "discount")

    def __post_init__(self) -> None:
        if not self.task.has_cost:
            needs = f"{type(self.task).__name__} to define cost() or rewards()"
            raise ValueError(f"The {self.recipe.objective} objective needs {needs}")

    def rollout_loss(self, rollouts: Rollouts) -> Float[Array, " B"]:
        """Gives each instance's loss, [B].

        Args:
            rollouts: those of a chunk of instances.
        """
        raise NotImplementedError(f"{type(self).__name__} must define rollout_loss(rollouts)")

    @functools.cached_property
    def baseline(self) -> Baseline:
        """The baseline that the recipe names, with which costs are compared to give advantages."""
        recipe, task = self.recipe, self.task
        num_steps = 1 if recipe.discount is None else task.rule.max_steps(self.num_items)
        return {
            "none": Baseline(),
            "shared": Shared(),
            "average": MovingAverage(num_steps),
            "rollout": GreedyRollout(self.net, task, recipe.discount, recipe.baseline_interval),
            "critic": Critic(task, self.example, num_steps),
        }[recipe.baseline]

    def init(self, params: Params) -> Any:
        return self.baseline.init(params)

    def update(self, state: Any, params: Params, step: Array, statistics: Any, draw: Draw) -> Any:
        return self.baseline.update(state, params, step, statistics, draw)

    def collect(self, model: BoundPolicy, instances: Instance, keys: Array, state: Any) -> Collected:
        task, walker = self.task, model.walker
        paths = sample_paths(task, model, self.num_rollouts, keys, self.recipe.temperature)
        to_go, costs = costs_to_go(task, walker, paths, self.recipe.discount), walker.each(task.cost, paths.choices)
        advantages = self.baseline.value(state, instances, to_go) - to_go
        by_instance = cost_metrics(task, costs, paths.feasible | ~jnp.isfinite(costs))
        experience = paths, costs_to_go(task, walker, paths, None)[..., 0], advantages
        if self.recipe.scored_rollouts and "scored_rollouts" in self.settings:
            experience = _some_rollouts(self.recipe.scored_rollouts, walker, *experience)
        return Collected(
            experience=experience,
            metrics=jax.tree.map(jnp.sum, by_instance) | {"feasible": Mean.of(paths.feasible)},
            statistics=self.baseline.statistics(state, instances, to_go),
        )

    def loss(
        self, model: BoundPolicy, instances: Instance, experience: tuple[Paths, Array, Array]
    ) -> tuple[Array, Metrics]:
        paths, costs, advantages = experience
        # The first move of a multi-start rollout was not the network's.
        targets = paths.choices.at[:, :, 0].set(NONE) if self.task.forces_starts else paths.choices
        positions, targets, choices, sampled, advantages = jax.tree.map(
            lambda x: x[:, :, : self.num_steps],
            (paths.positions, targets, paths.choices, jnp.where(targets >= 0, paths.log_probs, 0), advantages),
        )
        log_probs, entropy = model.score(positions, targets, self.recipe.temperature)
        if self.num_passes == 1 and has_fused_step(model, self.num_rollouts):
            log_probs = with_derivative_of(lambda x: x, sampled, log_probs)  # spares scoring's forward pass
        rollouts = Rollouts(instances, choices, paths.feasible, costs, advantages, log_probs, sampled, entropy)
        loss = self.rollout_loss(rollouts)
        if not isinstance(loss, Array):
            raise ValueError(
                f"The objective must give one array, with a loss for each instance, not a {type(loss).__name__}"
            )
        if loss.shape != (len(costs),):
            raise ValueError(
                f"The objective must give one loss for each instance, [B], not the shape {jnp.shape(loss)}"
            )
        return with_entropy_bonus(loss.mean(), self.recipe.entropy_bonus, entropy, targets >= 0), {
            "loss": Mean.of(loss)
        }


def _some_rollouts(count: int, walker: Walker, paths: Paths, costs: Array, advantages: Array) -> tuple[Any, ...]:
    """Keeps rollouts from the cheapest to the dearest. They are replayed, so that the rest need record nothing."""
    ranks = jnp.linspace(0, costs.shape[1] - 1, min(count, costs.shape[1])).round().astype(int)
    kept = jnp.arange(len(costs))[:, None], costs.argsort(1)[:, ranks]
    paths, costs, advantages = jax.tree.map(lambda x: x[kept], (paths._replace(positions=None), costs, advantages))
    return paths._replace(positions=follow(walker, paths.choices).positions), costs, advantages
