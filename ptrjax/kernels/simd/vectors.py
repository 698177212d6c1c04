"""Loads, stores, shuffles and reductions on vectors of 16 lanes. Each can be called from Numba or a staged function."""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir

from ptrjax.kernels.simd import machine
from ptrjax.kernels.simd.staging import (
    BIT,
    F32,
    I8,
    I32,
    I64,
    LANES,
    Value,
    alike,
    builder,
    call,
    convert,
    either,
    element,
    staged,
)

FLOATS, INTS, FLAGS = (ir.VectorType(x, LANES) for x in (F32, I32, BIT))


def constant(numbers: Iterable[int]) -> Value:
    lanes = list(numbers)
    return Value(ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def _suffix(kind: Any) -> str:
    return (f"v{kind.count}" if isinstance(kind, ir.VectorType) else "") + element(kind).intrinsic_name


@staged
def splat(x: Any) -> Any:
    """Floats, all `x`."""
    return Value(convert(x, FLOATS))


@staged
def lane_numbers() -> Any:
    return constant(range(LANES))


@staged
def present(pointer: Any) -> Any:
    """False for an argument that was None."""
    return Value(builder().ptrtoint(pointer.llvm, I64)) != 0


def _as_vectors(pointer: Value, count: int = LANES) -> tuple[Any, Any]:
    kind = ir.VectorType(pointer.llvm.type.pointee, count)
    return builder().bitcast(pointer.llvm, kind.as_pointer()), kind


@staged
def load(pointer: Any, count: int = LANES) -> Any:
    return Value(builder().load(_as_vectors(pointer, count)[0], align=1))


@staged
def store(pointer: Any, x: Any) -> None:
    builder().store(x.llvm, _as_vectors(pointer, x.llvm.type.count)[0], align=1)


@staged
def prefetch(pointer: Any) -> None:
    """Only a hint, so any address will do."""
    call("llvm.prefetch.p0", ir.VoidType(), pointer.llvm, I32(0), I32(3), I32(1))


def _whole_or_masked(count: Value, whole: Callable[[], Any], masked: Callable[[Any], Any]) -> Any:
    """Only AVX-512 masks an access for free."""

    def some() -> Any:
        return masked((lane_numbers() < count).llvm)

    return some() if machine.has_avx512() else either(count >= LANES, whole, some)


@staged
def load_first(pointer: Any, count: Any) -> Any:
    """Touches no more than `count` elements, which may be 0 or less. The other lanes are 0."""
    address, kind = _as_vectors(pointer)
    name = f"llvm.masked.load.{_suffix(kind)}.p0"
    return _whole_or_masked(count, lambda: load(pointer), lambda x: call(name, kind, address, I32(1), x, kind(None)))


@staged
def store_first(pointer: Any, count: Any, x: Any) -> None:
    """Touches no more than `count` elements, which may be 0 or less."""
    address, kind = _as_vectors(pointer)

    def masked(flags: Any) -> None:
        call(f"llvm.masked.store.{_suffix(kind)}.p0", ir.VoidType(), x.llvm, address, I32(1), flags)

    _whole_or_masked(count, lambda: store(pointer, x), masked)


@staged
def add_first(pointer: Any, count: Any, x: Any, keep: Any) -> None:
    """As `store_first`, but on top of what is there if `keep`."""
    store_first(pointer, count, either(keep, lambda: x + load_first(pointer, count), lambda: x))


@staged
def fma(a: Any, b: Any, c: Any) -> Any:
    return call("llvm.fmuladd.v16f32", FLOATS, *(convert(x, FLOATS) for x in (a, b, c)))


@staged
def where(condition: Any, a: Any, b: Any) -> Any:
    return Value(builder().select(condition.llvm, *alike(a, b)))


@staged
def maximum(a: Any, b: Any) -> Any:
    """`a` if either is NaN."""
    return where(a < b, b, a)


@staged
def minimum(a: Any, b: Any) -> Any:
    """`a` if either is NaN."""
    return where(a > b, b, a)


def shuffle(a: Value, order: Iterable[int], b: Value | None = None) -> Any:
    """Lanes of `a`, and from 16 on those of `b`."""
    return Value(builder().shuffle_vector(a.llvm, (a if b is None else b).llvm, constant(order).llvm))


def across(combine: Callable[[Any, Any], Any], x: Value, distances: Iterable[int]) -> Any:
    """Combines each lane with the one at each distance in turn. (1, 2) leaves each four lanes with their result."""
    for distance in distances:
        x = combine(x, shuffle(x, (lane ^ distance for lane in range(LANES))))
    return x


@staged
def total(x: Any) -> Any:
    return across(Value.__add__, x, (8, 4, 2, 1))[0]


@staged
def greatest(x: Any) -> Any:
    return across(maximum, x, (8, 4, 2, 1))[0]


def reinterpret(x: Value, kind: Any) -> Any:
    return Value(builder().bitcast(x.llvm, kind))


@staged
def to_flags(bits: Any) -> Any:
    """An integer's lowest 16 bits."""
    return reinterpret(Value(convert(bits, ir.IntType(LANES))), FLAGS)


@staged
def to_bits(flags: Any) -> Any:
    return Value(convert(reinterpret(flags, ir.IntType(LANES)), I64))


@staged
def lowest_bit(bits: Any) -> Any:
    """Its place, or 64 if there is none."""
    return call("llvm.cttz.i64", I64, bits.llvm, BIT(0))


@staged
def count_bits(bits: Any) -> Any:
    return call("llvm.ctpop.i64", I64, bits.llvm)


def append_where(pointer: Any, bits: Any, first: Any) -> None:
    """Writes `first + i` for each of the lowest 16 bits that is set, one after another. It may write 16 integers."""
    if machine.has_avx512():
        numbers = (lane_numbers() + first).llvm
        store(pointer, call("llvm.experimental.vector.compress.v16i32", INTS, numbers, to_flags(bits).llvm, INTS(None)))
        return
    for i in range(LANES):
        pointer[count_bits(bits & (1 << i) - 1)] = first + i


def gather(pointer: Any, indices: Any) -> Any:
    """The floats at the 16 indices that `indices` points to."""
    quarters = []
    for start in range(0, LANES, 4):  # four short chains
        found = ir.VectorType(F32, 4)(None)
        for i in range(4):
            found = builder().insert_element(found, pointer[indices[start + i]].llvm, I32(i))
        quarters.append(Value(found))
    return shuffle(
        shuffle(quarters[0], range(8), quarters[1]), range(LANES), shuffle(quarters[2], range(8), quarters[3])
    )


def zipped(vectors: list[Any]) -> list[Any]:
    """The first lane of each vector, then the second of each, and so on. Their number is a power of two."""
    zips = [[half + i // 2 + i % 2 * LANES for i in range(LANES)] for half in (0, 8)]
    half = len(vectors) // 2
    for _ in range(half.bit_length()):
        vectors = [shuffle(vectors[i], order, vectors[i + half]) for i in range(half) for order in zips]
    return vectors


def transposed(rows: list[Any]) -> list[Any]:
    """Of 16 vectors. Each round swaps one bit of a lane's number with that of its row's."""
    for bit in 8, 4, 2, 1:
        orders = [[(i & ~bit | half) + LANES * bool(i & bit) for i in range(LANES)] for half in (0, bit)]
        rows = [shuffle(rows[i & ~bit], orders[bool(i & bit)], rows[i | bit]) for i in range(LANES)]
    return rows


@staged
def clear(pointer: Any, count: Any) -> None:
    """Sets `count` floats to 0."""
    call("llvm.memset.p0.i64", ir.VoidType(), pointer.llvm, I8(0), (count * 4).llvm, BIT(0))
