"""The contract between a network and the decoding and training that use it."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ptrjax.base import Features, Position
from ptrjax.kernels import Implementation, TargetOutput
from ptrjax.kernels.masks import unpack_mask
from ptrjax.kernels.rollout.base import Network
from ptrjax.nets.scores import DenseScores


class Fusable(NamedTuple):
    """A glimpse decoder and a clipped dot pointer, in the form that the fused rollout and scoring kernels take."""

    tables: Network
    num_heads: int
    clip: float | None
    implementation: Implementation


class Policy(nn.Module):
    """A network that points at items, for B instances of N items with R rollouts of T steps each.

    `PointerNet` is one. To write another, subclass this and define `encode` and `step`, with any layers made in
    `setup`. Pass it to `ptrjax.train` as `net=`. Its masks are boolean unless its own class sets
    `takes_packed_masks = True`. If it sets `looks_ahead = True`, each `Position` has the rule's `outlook`.
    """

    looks_ahead = False
    reencodes = False  # as `WindowPolicy` does: a step is dear, sees only costs, and suits a piece of an answer too

    @property
    def clip(self) -> float | None:
        """If it is a number, logits are `clip * tanh(scores)`."""
        return None

    def encode(self, features: Features, num_states: int = 0) -> Any:
        """Computes the memory: any pytree that all rollouts of an instance share.

        Args:
            features: of a batch of instances.
            num_states: the length of `Position.state`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define encode(features, num_states)")

    def initial_carry(self, memory: Any) -> Any:
        """Gives the carry before the first step: any pytree of [B, 1, ...], or None for a policy that has none.

        Args:
            memory: from `encode`.
        """
        return None

    def step(self, memory: Any, carry: Any, position: Position) -> tuple[Float[Array, "B R N"], Any]:
        """Scores the items for one step of every rollout.

        Args:
            memory: from `encode`.
            carry: a pytree of [B, R, ...], from the step before.
            position: [B, R].

        Returns:
            Scores [B, R, N] before clipping, of which the forbidden are ignored; and the next carry.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step(memory, carry, position)")

    def score(self, memory: Any, positions: Position, targets: Array, temperature: float = 1.0) -> TargetOutput:
        """Scores known steps. By default it scans `step`; override it where all steps can be scored at once.

        Args:
            memory: from `encode`.
            positions: [B, R, T]. A policy without a carry takes any steps in any order; one with a carry takes each
                path's first T.
            targets: indices [B, R, T], with -1 for a step to leave out; or sets [B, R, T, N] as a mask.
            temperature: divides the logits.

        Returns:
            The log-probability of each step's target, and the step's entropy, both [B, R, T].
        """

        def one(policy: Policy, carry: Any, position: Position, target: Array) -> tuple[Any, TargetOutput]:
            scores, carry = policy.step(memory, carry, position)
            scores = jnp.where(position.allowed, scores, 0)
            return carry, DenseScores(scores, position.allowed, self.clip).target(target, temperature)

        carry = for_rollouts(self.initial_carry(memory), targets.shape[1])
        return scan_steps(one)(self, carry, positions, targets)[1]

    def fusable(self, memory: Any) -> Fusable | None:
        """Gives the tables that let kernels take the place of `step`, or None. A subclass does not inherit them.

        Args:
            memory: from `encode`.
        """
        return None

    def __call__(self, features: Features, positions: Position) -> Any:
        """Encodes `features` and runs the first step of `positions` [B, R, T], so that `init` sees every layer."""
        memory = self.encode(features, positions.state.shape[-1])
        carry = for_rollouts(self.initial_carry(memory), positions.last.shape[1])
        return self.step(memory, carry, jax.tree.map(lambda x: x[:, :, 0], positions))


def score_at_once(policy: Policy, memory: Any, positions: Position, targets: Array, temperature: float) -> TargetOutput:
    """`Policy.score` as one call of `step`, for a policy without a carry or a clip."""
    flat, goals = jax.tree.map(lambda x: jax.lax.collapse(x, 1, 3), (positions, targets))
    found = DenseScores(policy.step(memory, None, flat)[0], flat.allowed).target(goals, temperature)
    return jax.tree.map(lambda x: x.reshape(targets.shape[:3]), found)


def declares(module: nn.Module, name: str) -> bool:
    """Whether the module's own class opts in to a fast path. It is not inherited, since a subclass may differ."""
    return bool(vars(type(module)).get(name))


def for_rollouts(carry: Any, num_rollouts: int) -> Any:
    """[B, 1, ...] -> [B, R, ...]."""
    return jax.tree.map(lambda x: jnp.repeat(x, num_rollouts, axis=1), carry)


def scan_steps(step: Any) -> Any:
    """Scans `step(module, carry, *inputs)` along T, with the same variables at each step."""
    return nn.scan(step, variable_broadcast=True, split_rngs={"params": False, "dropout": True}, in_axes=2, out_axes=2)


def shown_to(module: nn.Module, position: Position, num_items: int) -> Position:
    """The position with a boolean mask, unless the module takes bit-packed ones."""
    if declares(module, "takes_packed_masks"):
        return position
    return position._replace(allowed=unpack_mask(position.allowed, num_items))
