"""Straight-line Python that becomes LLVM instructions inside a Numba function.

Numba has no vector type, and takes a tenth of a second for each function that it compiles. A `@staged` function instead
runs while its caller is compiled, on `Value`s that emit instructions. Its Python loops unroll, so its vectors stay in
registers. Loops and branches that depend on data are `fold` and `either`, or belong in the Numba function.
"""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer, infer_global
from numba.extending import lower_builtin, models, register_model

LANES = 16
F32, BIT, I8, I32, I64 = ir.FloatType(), ir.IntType(1), ir.IntType(8), ir.IntType(32), ir.IntType(64)
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined = numba.njit(forceinline=True, **OPTIONS, **_NO_WRAPPERS)

_SCALARS = {F32: types.float32, BIT: types.boolean, I8: types.uint8, I32: types.int32, I64: types.int64}
_builders: list[ir.IRBuilder] = []


class Vector(types.Type):
    """Of 16 floats, LLVM makes one AVX-512 register, two AVX2 ones or four NEON ones."""

    def __init__(self, kind: ir.VectorType) -> None:
        self.kind = kind
        super().__init__(str(kind))


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.kind)


def builder() -> ir.IRBuilder:
    return _builders[-1]


def element(kind: Any) -> Any:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def convert(x: Any, kind: Any) -> Any:
    """The LLVM value of a number or `Value` as `kind`. A scalar fills every lane."""
    if not isinstance(x, Value):
        return ir.Constant(kind, float(x) if element(kind) == F32 else x)
    value, build = x.llvm, builder()
    if value.type == kind:
        return value
    if isinstance(kind, ir.VectorType) and not isinstance(value.type, ir.VectorType):
        first = build.insert_element(ir.Constant(kind, None), convert(x, kind.element), I32(0))
        return build.shuffle_vector(first, first, ir.Constant(ir.VectorType(I32, kind.count), None))
    source, target = element(value.type), element(kind)
    if target == F32:
        return build.sitofp(value, kind) if isinstance(source, ir.IntType) else build.fptrunc(value, kind)
    if source == F32:
        return build.fptosi(value, kind)
    if source.width > target.width:
        return build.trunc(value, kind)
    return build.sext(value, kind) if source == I32 else build.zext(value, kind)


def alike(*operands: Any) -> list[Any]:
    """The operands' LLVM values in one type: a vector's before a scalar's, a float's before an integer's."""
    kinds = [x.llvm.type for x in operands if isinstance(x, Value)] or [I64]
    kind = max(kinds, key=lambda x: (isinstance(x, ir.VectorType), x == F32, x == I64))
    return [convert(x, kind) for x in operands]


def _arithmetic(on_integers: str, on_floats: str = "", swapped: bool = False) -> Callable[..., Any]:
    def apply(a: "Value", b: Any) -> "Value":
        if isinstance(a.llvm.type, ir.PointerType):
            return Value(builder().gep(a.llvm, [convert(b, I64)]))
        x, y = alike(b, a) if swapped else alike(a, b)
        return Value(getattr(builder(), on_floats if element(x.type) == F32 else on_integers)(x, y))

    return apply


def _comparison(symbol: str) -> Callable[..., Any]:
    def apply(a: "Value", b: Any) -> "Value":
        x, y = alike(a, b)
        on_floats = builder().fcmp_unordered if symbol == "!=" else builder().fcmp_ordered
        return Value((on_floats if element(x.type) == F32 else builder().icmp_signed)(symbol, x, y))

    return apply


class Value:
    """A scalar, vector or pointer in a staged function. `>>` and `//` take integers as unsigned."""

    def __init__(self, llvm: Any) -> None:
        self.llvm = llvm

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swapped=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swapped=True)
    __floordiv__ = _arithmetic("udiv")
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = map(_comparison, ("==", "!="))

    def __getitem__(self, index: Any) -> "Value":
        if isinstance(self.llvm.type, ir.VectorType):
            return Value(builder().extract_element(self.llvm, convert(index, I64)))
        return Value(builder().load((self + index).llvm))

    def __setitem__(self, index: Any, x: Any) -> None:
        builder().store(convert(x, self.llvm.type.pointee), (self + index).llvm)

    def __bool__(self) -> bool:
        raise TypeError("A staged function cannot branch on a value; use `where` or `either`")


def either(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """Runs one of two branches, which give a `Value` each or nothing."""
    if not isinstance(condition, Value):
        return then() if condition else otherwise()
    build, ends = builder(), []
    with build.if_else(condition.llvm) as branches:
        for branch, function in zip(branches, (then, otherwise), strict=True):
            with branch:
                ends.append((function(), build.block))
    if ends[0][0] is None:
        return None
    result = build.phi(ends[0][0].llvm.type)
    for value, block in ends:
        result.add_incoming(value.llvm, block)
    return Value(result)


def when(condition: Value, then: Callable[[], None]) -> None:
    with builder().if_then(condition.llvm):
        then()


def fold(count: Value | int, body: Callable[[Any, list[Any]], Any], initial: Sequence[Value] = ()) -> list[Any]:
    """A loop of `count` turns, in which `body(index, values)` gives the next values."""
    build = builder()
    slots = [cgutils.alloca_once_value(build, x.llvm) for x in initial]
    with cgutils.for_range(build, convert(count, I64)) as loop:
        for slot, x in zip(slots, body(Value(loop.index), [Value(build.load(x)) for x in slots]) or (), strict=True):
            build.store(x.llvm, slot)
    return [Value(build.load(x)) for x in slots]


def call(name: str, returns: Any, *arguments: Any) -> Value:
    """Calls an LLVM intrinsic or a C function on LLVM values."""
    kind = ir.FunctionType(returns, [x.type for x in arguments])
    return Value(builder().call(cgutils.get_or_insert_function(builder().module, kind, name), arguments))


def _wrapped(kind: Any, llvm: Any) -> Any:
    if kind == types.none:
        return None
    if not hasattr(kind, "types"):  # as a tuple has
        return Value(llvm)
    members = [_wrapped(member, builder().extract_value(llvm, i)) for i, member in enumerate(kind)]
    return kind.instance_class(*members) if hasattr(kind, "fields") else members


def _type_of(result: Any) -> Any:
    if result is None:
        return types.none
    if not isinstance(result, Value):
        return types.BaseTuple.from_types(
            [_type_of(x) for x in result], type(result) if hasattr(result, "_fields") else None
        )
    kind = result.llvm.type
    if isinstance(kind, ir.PointerType):
        return types.CPointer(_SCALARS[kind.pointee])
    return Vector(kind) if isinstance(kind, ir.VectorType) else _SCALARS[kind]


def _unwrapped(context: Any, result: Any) -> Any:
    if result is None:
        return context.get_dummy_value()
    if isinstance(result, Value):
        return result.llvm
    return context.make_tuple(builder(), _type_of(result), [_unwrapped(context, x) for x in result])


@contextlib.contextmanager
def _emitting(build: ir.IRBuilder) -> Iterator[None]:
    _builders.append(build)
    try:
        yield
    finally:
        _builders.pop()


def _register(key: Any, function: Callable[..., Any], *patterns: tuple[Any, ...]) -> None:
    @functools.cache
    def signature(arguments: tuple[Any, ...]) -> Any:
        """Found by running the function once into a module that is thrown away."""
        context = numba.core.registry.cpu_target.target_context
        trial = ir.Function(ir.Module(), ir.FunctionType(I64, [context.get_value_type(x) for x in arguments]), "trial")
        with _emitting(ir.IRBuilder(trial.append_basic_block())):
            return _type_of(function(*map(_wrapped, arguments, trial.args)))(*arguments)

    def generic(_: Any, arguments: tuple[Any, ...], keywords: Any) -> Any:
        fits = key is function or any(all(map(isinstance, arguments, x)) for x in patterns)
        return signature(tuple(map(types.unliteral, arguments))) if fits else None

    def lower(context: Any, build: ir.IRBuilder, found: Any, arguments: Any) -> Any:
        with _emitting(build):
            return _unwrapped(context, function(*map(_wrapped, found.args, arguments)))

    template = infer(type("Staged", (AbstractTemplate,), {"key": key, "generic": generic}))
    infer_global(key, types.Function(template))
    for pattern in patterns:
        lower_builtin(key, *pattern)(lower)


def staged[FunctionT: Callable[..., Any]](function: FunctionT) -> FunctionT:
    """Lets Numba code call `function`, with positional arguments. A tuple arrives as a list."""
    _register(function, function, (types.VarArg(types.Any),))
    return function


for _name in ("add", "sub", "mul", "truediv", "and_", "lt", "gt", "eq", "ne"):
    _operator = getattr(operator, _name)
    _patterns: list[Any] = [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    _patterns += [(types.CPointer, types.Integer)] if _name == "add" else []
    for _key in filter(None, (_operator, getattr(operator, f"i{_name}", None))):
        _register(_key, functools.partial(_operator), *_patterns)
