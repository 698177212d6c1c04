"""The fused rollout against the scan that defines it, for trials, `ptrjax check` and the tests."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptrjax import nets
from ptrjax.base import Position
from ptrjax.decoding.policy import bind, init_params
from ptrjax.decoding.rollout import Paths, roll_out
from ptrjax.kernels import Implementation, noise, pack_mask
from ptrjax.kernels.dispatch import Call, run
from ptrjax.kernels.rollout.base import Network
from ptrjax.kernels.scoring.cpu import Options
from ptrjax.kernels.selftest import Arrays, Case, jit_untuned
from ptrjax.kernels.trials import shapes
from ptrjax.kernels.trials.base import Trial
from ptrjax.nets import fused
from ptrjax.tasks import CVRP, TSP, Hull, Knapsack, Rule, Task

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
    num_layers: int = 1  # of the encoder

    def net(self, implementation: Implementation) -> nets.PointerNet:
        return nets.PointerNet(
            nets.RoutingEncoder(self.width, self.num_heads, self.num_layers, implementation="xla"),
            nets.GlimpseDecoder(self.width, self.num_heads, jnp.dtype(self.dtype), implementation),
            nets.ClippedDotPointer(self.width, jnp.dtype(self.dtype), implementation, _CLIP),
        )

    def arguments(self) -> tuple[Any, Any, Any]:
        """Parameters, instances, and a key for each."""

        def draw() -> tuple[Any, Any, Any]:
            keys = jax.random.split(jax.random.key(0), self.batch)
            return init_params(self.net("xla"), self.task, keys[0]), jax.vmap(self.task.sample)(keys), keys

        return jax.jit(draw)()

    inputs = arguments

    def roll_out(
        self, implementation: Implementation, params: Any, instances: Any, keys: Any, forced: Any = None
    ) -> Paths:
        policy = bind(self.net(implementation), params, self.task, instances)
        if forced is None and self.multi_start:
            forced = policy.walker.starts(self.num_rollouts)[..., None]
        key = keys if self.sampled else None
        return roll_out(policy, self.num_rollouts, key=key, forced=forced, temperature=self.temperature)

    def program(self, implementation: Implementation) -> Callable[..., Paths]:
        return lambda *inputs: self.roll_out(implementation, *inputs)._replace(log_probs=None)  # type: ignore[arg-type]

    def error_of(self, found: Paths, inputs: tuple[Any, ...]) -> float:
        """How far, at worst, a choice falls short of the scan's best, as a share of the clip; inf if a record differs.

        Rounding can break a near tie either way, so the scan is made to follow the kernel's path.
        """
        return float(jit_untuned(self._shortfall)(found, *inputs))

    def _shortfall(self, found: Paths, params: Any, instances: Any, keys: Any) -> Array:
        replayed = self.roll_out("xla", params, instances, keys, found.choices)
        (*found_exact, found_state), (*exact, state) = (
            jax.tree.leaves((x.choices, x.feasible, x.positions)) for x in (found, replayed)
        )
        same = jnp.array([*map(jnp.array_equal, found_exact, exact), jnp.allclose(found_state, state, rtol=1e-5)])
        policy, seeds = (
            bind(self.net("xla"), params, self.task, instances),
            noise.rollout_seeds(keys, self.num_rollouts),
        )

        def at(step: Array) -> Array:
            """One step at a time, since all of them at once take gigabytes."""
            position, choices = jax.tree.map(lambda x: x[:, :, step], (found.positions, found.choices))
            raw = policy.step(None, position)[0]
            scores = nets.DenseScores(raw, raw > -jnp.inf, _CLIP).log_probs(self.temperature)
            if self.sampled:
                scores += noise.gumbel(noise.step_seed(seeds, step)[..., None], jnp.arange(scores.shape[2]))
            chosen = jnp.take_along_axis(scores, choices[..., None], 2)[..., 0]
            return jnp.where((choices >= 0) & (step >= self.multi_start), scores.max(2) - chosen, 0).max()

        return jnp.where(same.all(), lax.map(at, jnp.arange(found.choices.shape[2])).max() / _CLIP, jnp.inf)

    def error(self, implementation: Implementation = "pallas") -> float:
        inputs = self.inputs()
        return self.error_of(jax.jit(self.program(implementation))(*inputs), inputs)

    def __str__(self) -> str:
        task = f"{type(self.task).__name__} {self.task.settings().get('size')}"
        mode = "sampled" if self.sampled else "greedy"
        return f"rollout, {task}, {mode}, {self.batch}x{self.num_rollouts}, width {self.width}"


@dataclasses.dataclass(frozen=True)
class PathScoresCase(Case):
    """The glimpse decoder and the clipped dot pointer as one operation, on random tables."""

    batch: int
    steps: int
    items: int
    width: int
    num_heads: int

    def arguments(self, seed: int = 0) -> tuple[Arrays, Arrays]:
        random, rows = np.random.default_rng(seed), (self.batch, self.steps)
        names = "first", "last", "keys", "values", "pointer"
        tables = self._normal(random, dict.fromkeys(names, (self.batch, self.items, self.width)))
        tables |= self._normal(random, {"state": (1, self.width), "bias": (self.batch, self.items, self.items)})
        first, last, target = jnp.asarray(random.integers(-1, self.items, (3, *rows)))
        allowed = pack_mask(jnp.asarray(random.random((*rows, self.items)) < 0.5))
        position = Position(first, last, allowed, jnp.asarray(random.random((*rows, 1), np.float32)))
        return tables | {"keys": tables["keys"] / 4}, {"position": position, "target": target}

    def apply(self, variables: Arrays, constants: Arrays, implementation: Implementation) -> Any:
        sizes = {name: getattr(self, name) for name in ("batch", "steps", "items", "width")} | {"heads": self.num_heads}
        call, options = Call("path_scores", self.dtype, sizes), Options(self.num_heads, _CLIP, 1.0)
        return run(fused.BACKENDS, implementation, call, (Network(**variables), *constants.values()), options)

    def __str__(self) -> str:
        return f"path scores, {self.batch}x{self.steps}x{self.items}x{self.width}, {self.dtype}"


def trial_for(call: Call, arguments: tuple[Rule, bool]) -> Trial:
    """The trial for a rollout under a rule, sampled or not.

    Only a task can make instances for a rule, so CVRP, with its state and its values per item, stands in for a rule
    that is not one of those below.
    """
    (rule, sampled), sizes = arguments, call.sizes
    kind: Any = next((x for x in (TSP, Knapsack, Hull) if type(x().rule) is type(rule)), CVRP)
    items, rollouts = min(sizes["items"], shapes.MOST_ITEMS), min(sizes["steps"], 2 * shapes.TILE_ROWS)
    tiles, cores = -(-rollouts // shapes.TILE_ROWS), shapes.num_multiprocessors()
    # With more tiles than multiprocessors, and tables that fit in shared memory, a block takes two tiles.
    paired = tiles > 1 and items <= 128 and sizes["batch"] * -(-sizes["steps"] // shapes.TILE_ROWS) > cores
    case = RolloutCase(
        kind(max(4, items - (kind is CVRP))),  # the depot is an item too
        cores if paired else -(-cores // tiles),
        rollouts,
        sampled,
        multi_start=False,
        width=sizes["width"],
        num_heads=sizes["heads"],
        dtype=call.dtype,
        num_layers=0,
    )
    words = [call.dtype, kind.__name__, "sampled" if sampled else "greedy", *["large batch"] * paired]
    words += [f"{shapes.size_class(rollouts)} rollouts", f"{shapes.size_class(items)} items"]
    return Trial(f"rollout ({', '.join(words)}, width={case.width}, num_heads={case.num_heads})", case)
