"""The arithmetic, bit and vector operations that have no operator."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pytest_rocemu.native.values import (
    Float,
    Integer,
    Number,
    Value,
    alike,
    bitcast,
    boolean,
    f32,
    f64,
    intrinsic,
    select,
    splat,
)

F = TypeVar("F", bound=Float)
I = TypeVar("I", bound=Integer)  # noqa: E741
N = TypeVar("N", bound=Number)
Function = TypeVar("Function", bound=Callable[..., Any])


def primitive(function: Function) -> Function:
    """Run `function` while compiling, instead of compiling it.

    It may use all of Python on constants, but cannot branch on a value.
    """
    function.is_primitive = True  # type: ignore[attr-defined]
    return function


def bits_of(value: Number) -> Any:
    """The value's bits, as the unsigned integer of its width."""
    return bitcast(value, value.unsigned)


def minimum(a: N | float, b: N | float) -> N:
    """`a` if it is less than `b`, else `b`. Native code may write `min`."""
    left, right = alike(a, b)
    return select(left < right, left, right)


def maximum(a: N | float, b: N | float) -> N:
    """`a` if it is greater than `b`, else `b`. Native code may write `max`."""
    left, right = alike(a, b)
    return select(left > right, left, right)


def fma(a: F | float, b: F | float, c: F | float) -> F:
    """`a * b + c`, rounded once."""
    operands = alike(a, b, c)
    kind: type[F] = type(operands[0])
    if kind.bits < 32:
        return kind(fma(*(f64(operand) for operand in operands)))
    return intrinsic("fma", kind, *operands)


def _float_function(name: str) -> Callable[[F], F]:
    def function(x: F) -> F:
        wide = f32(x) if x.bits < 32 else x
        return type(x)(intrinsic(name, type(wide), wide))

    function.__qualname__ = name
    return function


sqrt = _float_function("sqrt")
floor = _float_function("floor")
ceil = _float_function("ceil")
trunc = _float_function("trunc")
round_even = _float_function("roundeven")


def is_nan(x: Float) -> boolean:
    return x != x


def sign_bit(x: Number) -> boolean:
    return boolean(bits_of(x) >> x.bits - 1)


def copy_sign(magnitude: F | float, sign: F) -> F:
    top = 1 << sign.bits - 1
    return bitcast(bits_of(type(sign)(magnitude)) & top - 1 | bits_of(sign) & top, type(sign))


def count_ones(x: I) -> I:
    return intrinsic("ctpop", type(x), x)


def leading_zeros(x: I) -> I:
    return intrinsic("ctlz", type(x), x, flags=", i1 false")


def trailing_zeros(x: I) -> I:
    return intrinsic("cttz", type(x), x, flags=", i1 false")


def reverse_bits(x: I) -> I:
    return intrinsic("bitreverse", type(x), x)


def saturating_add(a: I, b: I) -> I:
    return intrinsic("sadd.sat" if a.is_signed else "uadd.sat", type(a), *alike(a, b))


def saturating_sub(a: I, b: I) -> I:
    return intrinsic("ssub.sat" if a.is_signed else "usub.sat", type(a), *alike(a, b))


def choose(options: Sequence[Any], index: Integer) -> Any:
    """`options[index]`, or the last option for any other index."""
    chosen = options[-1]
    for position, option in enumerate(options[:-1]):
        chosen = select(index == position, option, chosen)
    return chosen


def vector(kind: type[N], elements: Sequence[N | float]) -> N:
    """A vector of these scalars."""
    scalars = [kind(element) for element in elements]
    lanes = len(scalars)
    known = ", ".join(x.typed if x.is_constant else f"{kind.llvm} poison" for x in scalars)
    result = kind.named(f"<{known}>", lanes)
    for lane, scalar in enumerate(scalars):
        if not scalar.is_constant:
            result = kind.emit(f"insertelement {result.typed}, {scalar.typed}, i64 {lane}", lanes)
    return result


def iota(kind: type[N], lanes: int) -> N:
    """The vector 0, 1, 2, ..."""
    return vector(kind, range(lanes))


def element(values: N, lane: Integer | int) -> N:
    index = lane.typed if isinstance(lane, Value) else f"i64 {lane}"
    return values.emit(f"extractelement {values.typed}, {index}")


def shuffle(first: N, picks: Sequence[int], second: N | float | None = None) -> N:
    """A vector whose lane i is lane `picks[i]` of `first` followed by `second`."""
    other = first if second is None else splat(type(first)(second), first.lanes)
    indices = ", ".join(f"i32 {pick}" for pick in picks)
    return first.emit(
        f"shufflevector {first.typed}, {other.typed}, <{len(picks)} x i32> <{indices}>", len(picks)
    )


def _reduction(signed: str, unsigned: str) -> Callable[[I], I]:
    def function(values: I) -> I:
        name = signed if values.is_signed else unsigned
        return values.emit(f"call {values.llvm} @llvm.vector.reduce.{name}({values.typed})")

    function.__qualname__ = unsigned
    return function


lowest_lane = _reduction("smin", "umin")
highest_lane = _reduction("smax", "umax")
or_lanes = _reduction("or", "or")
sum_lanes = _reduction("add", "add")


def mask_to_lanes(mask: Integer, lanes: int) -> boolean:
    """The low bits of `mask`, one to a lane."""
    low = mask.text
    if lanes < mask.bits:
        low = Value.emit(f"trunc {mask.typed} to i{lanes}").text
    return boolean.emit(f"bitcast i{lanes} {low} to <{lanes} x i1>", lanes)


def lanes_to_mask(truths: boolean, kind: type[I]) -> I:
    packed = Value.emit(f"bitcast {truths.typed} to i{truths.lanes}").text
    if truths.lanes == kind.bits:
        return kind.named(packed)
    return kind.emit(f"zext i{truths.lanes} {packed} to {kind.llvm}")


def opaque(value: N) -> N:
    """A scalar that LLVM can neither see through nor move."""
    bits = bits_of(value)
    return bitcast(
        bits.emit(f'call {bits.llvm} asm sideeffect "", "=r,0"({bits.typed})'), type(value)
    )
