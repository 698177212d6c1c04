"""A policy joined to its parameters and to a batch that it has encoded."""

import dataclasses
import functools
from typing import Any

import jax
from jaxtyping import Array, Float

from ptrjax.base import Features, Instance, Params, Position
from ptrjax.decoding.walker import Walker
from ptrjax.kernels.softmax import TargetOutput
from ptrjax.nets import Policy
from ptrjax.nets.keys import for_parameters
from ptrjax.nets.policy import Fusable, declares, for_rollouts, shown_to
from ptrjax.tasks import Task


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BoundPolicy:
    """A policy that is ready to decode and score one batch. It is a pytree, so gradients can be stopped on it whole.

    Attributes:
        net: the policy.
        params: its variables.
        memory: what its `encode` gave.
        walker: the task's rule, applied to the batch.
        dropout_key: turns dropout on; None leaves it off.
    """

    net: Policy = dataclasses.field(metadata={"static": True})
    params: Params
    memory: Any
    walker: Walker
    dropout_key: Array | None = None

    @property
    def fusable(self) -> Fusable | None:
        """The tables for the fused kernels, if the policy's own class offers them and they say all that it sees."""
        may_fuse = declares(self.net, "fusable") and not self.walker.observes_items
        return self.net.fusable(self.memory) if may_fuse else None

    def initial_carry(self, num_rollouts: int) -> Any:
        """Gives the carry before the first step, a pytree of [B, R, ...].

        Args:
            num_rollouts: R.
        """
        return for_rollouts(self._apply(self.net.initial_carry), num_rollouts)

    def step(self, carry: Any, position: Position) -> tuple[Float[Array, "B R N"], Any]:
        """Gives scores [B, R, N] and the next carry, as `Policy.step` does.

        Args:
            carry: from `initial_carry`, or from the step before.
            position: [B, R].
        """
        return self._apply(self.net.step, carry, position)

    def score(self, positions: Position, targets: Array, temperature: float = 1.0) -> TargetOutput:
        """Gives each target's log-probability and each step's entropy, as `Policy.score` does.

        Args:
            positions: [B, R, T], such as `Paths.positions`.
            targets: indices [B, R, T], such as `Paths.choices`; or sets, as a mask.
            temperature: divides the logits.
        """
        positions = shown_to(self.net, positions, self.walker.mask.shape[1])
        return self._apply(self.net.score, positions, targets, temperature)

    def _apply(self, method: Any, *arguments: Any) -> Any:
        rngs = None if self.dropout_key is None else {"dropout": self.dropout_key}
        return self.net.apply(self.params, self.memory, *arguments, method=method, rngs=rngs)


def encode(net: Policy, params: Params, task: Task, instances: Instance) -> tuple[Any, Walker]:
    """Runs the encoder on a batch, and binds the task's rule to it.

    Args:
        net: the policy.
        params: its variables.
        task: gives the instances' features and rule.
        instances: a batch of B.

    Returns:
        The policy's memory, and the rule as a `Walker`.
    """
    features, walker = _prepare(task, instances, net.looks_ahead)
    return net.apply(params, features, walker.num_states, method=net.encode), walker


def bind(net: Policy, params: Params, task: Task, instances: Instance, dropout_key: Array | None = None) -> BoundPolicy:
    """Runs `encode`, and keeps its results with the policy.

    Args:
        net: the policy.
        params: its variables.
        task: gives the instances' features and rule.
        instances: a batch of B.
        dropout_key: the random key of Flax's "dropout" stream. Without it, modules find no such stream.

    Returns:
        The policy, ready for `roll_out` and for scoring paths.
    """
    if dropout_key is None:
        return BoundPolicy(net, params, *encode(net, params, task, instances))
    features, walker = _prepare(task, instances, net.looks_ahead)
    for_encoder, for_steps = jax.random.split(dropout_key)
    memory = net.apply(params, features, walker.num_states, method=net.encode, rngs={"dropout": for_encoder})
    return BoundPolicy(net, params, memory, walker, for_steps)


@functools.partial(jax.jit, static_argnames=("net", "task"))
def init_params(net: Policy, task: Task, key: Array, instances: Instance = None) -> Params:
    """Makes fresh parameters that fit the task's features and rule.

    Args:
        net: the policy.
        task: the problem that it will point at.
        key: the random key of the initial values.
        instances: a batch, needed only for a task that draws none, such as `Labelled`.

    Returns:
        The network's variables, as `net.init` gives them.
    """
    instances = jax.vmap(task.sample)(jax.random.split(key, 1)) if instances is None else instances
    features, walker = _prepare(task, instances, net.looks_ahead)
    positions = jax.tree.map(lambda x: x[:, :, None], walker.position(walker.begin(1)))
    return net.init(for_parameters(key), features, positions)


def walker_for(task: Task, instances: Instance) -> Walker:
    """The task's rule, bound to a batch."""
    return _prepare(task, instances, False)[1]


def running_statistics(net: Policy, params: Params, task: Task, instances: Instance) -> dict[str, Any]:
    """The encoder's `batch_stats` after it has seen a batch."""
    features, walker = _prepare(task, instances, net.looks_ahead)
    return dict(net.apply(params, features, walker.num_states, method=net.encode, mutable=["batch_stats"])[1])


def _prepare(task: Task, instances: Instance, looks_ahead: bool) -> tuple[Features, Walker]:
    features = jax.vmap(task.features)(instances)
    if not isinstance(features, Features):
        raise ValueError(f"{type(task).__name__}.features must give Features(items, mask)")
    instances = jax.vmap(task.rule.survey)(instances) if looks_ahead else instances
    return features, Walker(task.rule, instances, features.mask, looks_ahead)
