"""Reproducible test cases for the kernels, shared by `ptrjax check`, the GPU trials, the tests and the benchmarks."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.kernels.attention.api import masked_attention
from ptrjax.kernels.dispatch import Implementation
from ptrjax.kernels.gather.api import take_rows
from ptrjax.kernels.masks import pack_mask
from ptrjax.kernels.matmul.api import matmul
from ptrjax.kernels.pointer.api import pointer_log_softmax, pointer_scores, pointer_target_log_prob
from ptrjax.kernels.recurrent.api import gru

# The largest error allowed in an output or gradient, as a share of its largest magnitude.
TOLERANCES = {"float32": 1e-3, "bfloat16": 2e-2}

Arrays = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Case:
    """Base class of test cases: one call of an operation, on random arguments that the case generates."""

    dtype: str = dataclasses.field(default="float32", kw_only=True)

    def arguments(self, seed: int = 0) -> tuple[Arrays, Arrays]:
        """Returns the arguments to differentiate with respect to, and the other arguments."""
        raise NotImplementedError

    def apply(self, variables: Arrays, constants: Arrays, implementation: Implementation) -> Any:
        """Calls the operation on `arguments()`."""
        raise NotImplementedError

    def _normal(self, random: np.random.Generator, shapes: dict[str, tuple[int, ...]]) -> Arrays:
        return {name: jnp.asarray(random.standard_normal(x, np.float32), self.dtype) for name, x in shapes.items()}

    def with_gradients(self, implementation: Implementation) -> Callable[..., Any]:
        """Returns a function of `arguments()` that gives the outputs, and gradients for a fixed cotangent."""

        def run(variables: Arrays, constants: Arrays, cotangent: Any = None) -> Any:
            outputs, pull_back = jax.vjp(lambda x: self.apply(x, constants, implementation), variables)
            return outputs, pull_back(_cotangent(outputs) if cotangent is None else cotangent)[0]

        return run

    program = with_gradients

    def inputs(self) -> tuple[Any, ...]:
        """Returns `arguments()` and the cotangent, so that a timed program does not have to compute it."""
        variables, constants = self.arguments()
        outputs = jax.eval_shape(lambda: self.apply(variables, constants, "xla"))
        return variables, constants, jax.jit(lambda: _cotangent(outputs))()

    def error_of(self, found: Any, inputs: tuple[Any, ...]) -> float:
        """Returns the worst `relative_error` of the outputs and gradients, against the definition in float32."""

        def definition(variables: Arrays, constants: Arrays) -> Any:
            return self.with_gradients("xla")(jax.tree.map(jnp.float32, variables), constants)

        with jax.default_matmul_precision("highest"):
            exact = jit_untuned(definition)(*inputs[:2])
        return max(jax.tree.leaves(jax.tree.map(relative_error, found, exact)))

    def error(self, implementation: Implementation = "pallas") -> float:
        """Runs a back end on this case, and returns its `error_of`."""
        arguments = self.arguments()
        return self.error_of(jax.jit(self.with_gradients(implementation))(*arguments), arguments)


def jit_untuned(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` without GPU autotuning, which would double the compile time of a program that runs only once."""
    return jax.jit(function, compiler_options={"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False})


def _cotangent(outputs: Any) -> Any:
    return jax.tree.map(lambda x: jnp.cos(jnp.arange(x.size)).reshape(x.shape).astype(x.dtype), outputs)


def _indices(random: np.random.Generator, shape: tuple[int, int, int]) -> Array:
    """Draws an item, or -1, for each step of a shape [batch, steps, items]."""
    return jnp.asarray(random.integers(-1, shape[2], shape[:2]))


def _mask(random: np.random.Generator, shape: tuple[int, int, int]) -> Array:
    """Draws a mask whose rows have every density, including some with nothing allowed."""
    return jnp.asarray(random.random(shape, np.float32) < random.uniform(-0.1, 1, (*shape[:2], 1)))


def relative_error(found: Array, exact: Array) -> float:
    """The largest difference over the largest exact magnitude; inf for a NaN, or if the infinities differ."""
    a, b = np.asarray(found, np.float64), np.asarray(exact, np.float64)
    finite = np.isfinite(b)
    if not np.array_equal(a[~finite], b[~finite]) or not np.isfinite(a[finite]).all():
        return np.inf
    return float(np.abs(a[finite] - b[finite]).max(initial=0) / np.abs(b[finite]).max(initial=0.1))


@dataclasses.dataclass(frozen=True)
class PointerCase(Case):
    kind: Literal["dot", "additive"]
    output: Literal["scores", "all", "index", "set"]
    batch: int
    steps: int
    items: int
    width: int
    shared_keys: bool = False
    bias: Literal["none", "item", "example", "step", "table"] = "none"
    mask: Literal["none", "bool", "packed"] = "packed"
    clip: float | None = None
    temperature: float = 1.0

    def arguments(self, seed: int = 0) -> tuple[Arrays, Arrays]:
        random = np.random.default_rng(seed)
        shape = (self.batch, self.steps, self.items)
        shapes: dict[str, tuple[int, ...]] = {
            "queries": (self.batch, self.steps, self.width),
            "keys": (self.items, self.width) if self.shared_keys else (self.batch, self.items, self.width),
        }
        if self.kind == "additive":
            shapes["score_vector"] = (self.width,)
        if self.bias != "none":
            rows = {"item": (), "example": (self.batch, 1), "step": shape[:2], "table": (self.batch, self.items)}
            shapes["bias"] = (*rows[self.bias], self.items)
        variables = self._normal(random, shapes)
        constants = {"bias_rows": _indices(random, shape)} if self.bias == "table" else {}
        if self.mask != "none":
            mask = _mask(random, shape)
            constants["mask"] = pack_mask(mask) if self.mask == "packed" else mask
        if self.output == "index":
            constants["target"] = _indices(random, shape)
        if self.output == "set":
            constants["target"] = jnp.asarray(random.random(shape, np.float32) < 3 / (self.items + 3))
        return variables, constants

    def apply(self, variables: Arrays, constants: Arrays, implementation: Implementation) -> Any:
        arguments = {**variables, **constants, "scale": self.width**-0.5, "implementation": implementation}
        if self.output == "scores":
            return pointer_scores(**arguments)
        operation = pointer_log_softmax if self.output == "all" else pointer_target_log_prob
        return operation(**arguments, clip=self.clip, temperature=self.temperature)

    def __str__(self) -> str:
        return f"{self.kind} pointer, {self.output}, {self.batch}x{self.steps}x{self.items}x{self.width}, {self.dtype}"


@dataclasses.dataclass(frozen=True)
class GlimpseCase(Case):
    """A case of `masked_attention`.

    With `gathered`, its queries come from `take_rows`, as in the glimpse decoder; without, attention is the only
    operation. With `distances` it is biased by them, as in the routing encoder.
    """

    batch: int
    steps: int
    items: int
    width: int
    num_heads: int
    distances: bool = False
    gathered: bool = True
    dtype: str = dataclasses.field(default="bfloat16", kw_only=True)

    def arguments(self, seed: int = 0) -> tuple[Arrays, Arrays]:
        random, shape = np.random.default_rng(seed), (self.batch, self.steps, self.items)
        per_item = (self.batch, self.items, self.width)
        variables = self._normal(random, dict.fromkeys(("table", "keys", "values"), per_item))
        constants = {"index": _indices(random, shape), "mask": pack_mask(_mask(random, shape))}
        if not self.gathered:
            variables |= self._normal(random, {"table": (self.batch, self.steps, self.width)})
        if self.distances:
            constants["distances"] = jnp.asarray(random.random(shape, np.float32))
        return variables, constants

    def apply(self, variables: Arrays, constants: Arrays, implementation: Implementation) -> Any:
        table = variables["table"]
        return masked_attention(
            take_rows(table, constants["index"], implementation=implementation) if self.gathered else table,
            variables["keys"] * 0.25,
            variables["values"],
            constants["mask"],
            num_heads=self.num_heads,
            distances=constants.get("distances"),
            slopes=np.linspace(0.1, 4, self.num_heads).tolist(),
            bias=variables.get("bias"),
            implementation=implementation,
        )

    def __str__(self) -> str:
        return f"attention, {self.num_heads} heads, {self.batch}x{self.steps}x{self.items}x{self.width}, {self.dtype}"


@dataclasses.dataclass(frozen=True)
class BiasedGlimpseCase(GlimpseCase):
    """With a bias for each head and pair, as the routing encoder makes of pair features."""

    biased: bool = dataclasses.field(default=True, init=False)  # so that its trials are a class of their own

    def arguments(self, seed: int = 0) -> tuple[Arrays, Arrays]:
        variables, constants = super().arguments(seed)
        shape = (self.batch, self.num_heads, self.steps, self.items)
        return variables | self._normal(np.random.default_rng([seed, 1]), {"bias": shape}), constants


@dataclasses.dataclass(frozen=True)
class GatherCase(Case):
    batch: int
    steps: int
    items: int
    width: int
    dtype: str = dataclasses.field(default="bfloat16", kw_only=True)

    def arguments(self, seed: int = 0) -> tuple[Arrays, Arrays]:
        random = np.random.default_rng(seed)
        index = _indices(random, (self.batch, self.steps, self.items))
        return self._normal(random, {"table": (self.batch, self.items, self.width)}), {"index": index}

    def apply(self, variables: Arrays, constants: Arrays, implementation: Implementation) -> Any:
        return take_rows(**variables, **constants, implementation=implementation)

    def __str__(self) -> str:
        return f"gather, {self.batch}x{self.steps}x{self.items}x{self.width}, {self.dtype}"


@dataclasses.dataclass(frozen=True)
class MatmulCase(Case):
    rows: int
    width: int
    features: int

    def arguments(self, seed: int = 0) -> tuple[Arrays, Arrays]:
        shapes = {"x": (self.rows, self.width), "kernel": (self.width, self.features)}
        return self._normal(np.random.default_rng(seed), {**shapes}), {}

    def apply(self, variables: Arrays, constants: Arrays, implementation: Implementation) -> Any:
        return matmul(**variables, implementation=implementation)

    def __str__(self) -> str:
        return f"matmul, {self.rows}x{self.width}x{self.features}, {self.dtype}"


@dataclasses.dataclass(frozen=True)
class GRUCase(Case):
    batch: int
    steps: int
    width: int
    masked: bool = False
    dtype: str = dataclasses.field(default="bfloat16", kw_only=True)

    def arguments(self, seed: int = 0) -> tuple[Arrays, Arrays]:
        random, gates = np.random.default_rng(seed), 3 * self.width
        shapes: dict[str, tuple[int, ...]] = {
            "inputs": (self.batch, self.steps, gates),
            "kernel": (self.width, gates),
            "bias": (gates,),
            "initial": (self.batch, self.width),
        }
        variables = self._normal(random, shapes)
        variables["kernel"] *= self.width**-0.5
        return variables, {"mask": jnp.asarray(random.random((self.batch, self.steps)) < 0.7)} if self.masked else {}

    def apply(self, variables: Arrays, constants: Arrays, implementation: Implementation) -> Any:
        return gru(**variables, **constants, implementation=implementation)

    def __str__(self) -> str:
        return f"gru, {self.batch}x{self.steps}x{self.width}, {self.dtype}"
