"""The fused rollout against the scan that defines it, for `ptrjax check` and the tests."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ptrjax import nets
from ptrjax.decoding.paths import Paths, encode, init_params, roll_out
from ptrjax.kernels import Implementation, noise
from ptrjax.tasks import CVRP, TSP, ElementwiseRule, Item, Task

_CLIP = 10.0


@dataclasses.dataclass(frozen=True)
class RolloutCase:
    task: Task
    batch: int
    num_rollouts: int
    sampled: bool
    multi_start: bool = True
    width: int = 32
    num_heads: int = 2
    temperature: float = 1.0
    dtype: str = "bfloat16"

    def net(self, implementation: Implementation) -> nets.PointerNet:
        options: dict[str, Any] = {"dtype": jnp.dtype(self.dtype), "implementation": implementation}
        decoder = nets.GlimpseDecoder(self.width, self.num_heads, **options)
        return nets.PointerNet(
            nets.RoutingEncoder(self.width, self.num_heads, 1),
            decoder,
            nets.ClippedDotPointer(self.width, clip=_CLIP, **options),
        )

    def arguments(self) -> tuple[Any, Any, Any]:
        """Parameters, instances, and a key for each."""
        keys = jax.random.split(jax.random.key(0), self.batch)
        params = init_params(self.net("xla"), self.task, keys[0])
        return params, jax.jit(jax.vmap(self.task.sample))(keys), keys

    def roll_out(
        self, implementation: Implementation, params: Any, instances: Any, keys: Any, forced: Any = None
    ) -> Paths:
        net = self.net(implementation)
        memory, walker = encode(net, params, self.task, instances)
        if forced is None and self.multi_start:
            forced = walker.starts(self.num_rollouts)[..., None]
        key = keys if self.sampled else None
        return roll_out(
            net, params, memory, walker, self.num_rollouts, key=key, forced=forced, temperature=self.temperature
        )

    def error(self, implementation: Implementation = "pallas") -> float:
        """How far, at worst, a choice falls short of the scan's best, as a share of the clip; inf if a record differs.

        Rounding can break a near tie either way, so the scan is made to follow the kernel's path.
        """
        params, instances, keys = self.arguments()
        found = jax.jit(lambda *x: self.roll_out(implementation, *x)._replace(log_probs=None))(params, instances, keys)  # type: ignore[arg-type]
        replayed = jax.jit(functools.partial(self.roll_out, "xla"))(params, instances, keys, found.choices)
        (*found_exact, found_state), (*exact, state) = (
            jax.tree.leaves((x.choices, x.feasible, x.positions)) for x in (found, replayed)
        )
        if not all(map(np.array_equal, found_exact, exact)) or not np.allclose(found_state, state, rtol=1e-5):
            return np.inf
        features = jax.vmap(self.task.features)(instances)
        merit: Any = jax.jit(self.net("xla").apply, static_argnums=3)(
            params, features, found.positions, self.temperature
        )
        if self.sampled:
            seeds = noise.step_seed(noise.rollout_seeds(keys, self.num_rollouts)[..., None], jnp.arange(merit.shape[2]))
            merit += noise.gumbel(seeds[..., None], jnp.arange(merit.shape[3]))
        free = np.asarray((found.choices >= 0) & (jnp.arange(merit.shape[2]) >= self.multi_start))
        merit, choices = np.asarray(merit)[free], np.asarray(found.choices)[free]
        return float((merit.max(-1) - merit[np.arange(len(choices)), choices]).max() / _CLIP)

    def __str__(self) -> str:
        task = f"{type(self.task).__name__} {self.task.settings().get('size')}"
        mode = "sampled" if self.sampled else "greedy"
        return f"rollout, {task}, {mode}, {self.batch}x{self.num_rollouts}, width {self.width}"


class _ShortHops(ElementwiseRule):
    """Reads float pair costs, and ends after three steps, so that the interpreter gets through many items quickly."""

    def initial(self, instance: Any) -> Any:
        return jnp.int32(0)

    def pair_costs(self, instance: Any) -> jax.Array:
        return jnp.abs(instance.points[:, :1] - instance.points[:, 1])

    def allows(self, state: Any, item: Item) -> jax.Array:
        return ~item.chosen & (jnp.asarray(item.cost) < 0.7)

    def needs(self, state: Any, item: Item) -> jax.Array:
        return state < 3

    def update(self, state: Any, item: Item) -> Any:
        return state + 1


@dataclasses.dataclass(frozen=True)
class ShortHops(TSP):
    rule = _ShortHops()


ROLLOUT_CHECKS = (
    RolloutCase(ShortHops(200), 80, 100, sampled=True),
    RolloutCase(TSP(100), 64, 100, sampled=True, width=128, num_heads=8),
    RolloutCase(CVRP(100, min_size=50), 80, 100, sampled=False, width=128, num_heads=8),
    RolloutCase(CVRP(300), 2, 8, sampled=True, multi_start=False, width=128, num_heads=8),
)
