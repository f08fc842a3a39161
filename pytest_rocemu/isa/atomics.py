"""What each atomic makes of the value in memory and its one or two operands."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from pytest_rocemu.native import (
    Float,
    Integer,
    Number,
    bf16,
    bitcast,
    bits_of,
    f16,
    f32,
    f64,
    i32,
    i64,
    is_nan,
    sign_bit,
    u16,
    u32,
    u64,
)

F = TypeVar("F", bound=Float)
I = TypeVar("I", bound=Integer)  # noqa: E741
N = TypeVar("N", bound=Number)


def swap(old: N, new: N, _: N) -> N:
    return new


def compare_swap(old: N, new: N, expected: N) -> N:
    return new if old == expected else old


def compare_store(old: N, expected: N, new: N) -> N:
    return compare_swap(old, new, expected)


def add(old: N, a: N, _: N) -> N:
    return old + a


def subtract(old: I, a: I, _: I) -> I:
    return old - a


def subtract_from(old: I, a: I, _: I) -> I:
    return a - old


def subtract_to_zero(old: I, a: I, _: I) -> I:
    return old - min(old, a)


def subtract_if_enough(old: I, a: I, _: I) -> I:
    return old - a if old >= a else old


def wrap(old: I, a: I, b: I) -> I:
    return old - a if old >= a else old + b


def increment(old: I, limit: I, _: I) -> I:
    return type(old)(0) if old >= limit else old + 1


def decrement(old: I, limit: I, _: I) -> I:
    return limit if old == 0 or old > limit else old - 1


def lesser(old: I, a: I, _: I) -> I:
    return min(old, a)


def greater(old: I, a: I, _: I) -> I:
    return max(old, a)


def lesser_number(old: F, a: F, _: F) -> F:
    return a if is_nan(old) or a < old or (a == old and sign_bit(a)) else old


def greater_number(old: F, a: F, _: F) -> F:
    return a if is_nan(old) or a > old or (a == old and sign_bit(old)) else old


def bit_and(old: I, a: I, _: I) -> I:
    return old & a


def bit_or(old: I, a: I, _: I) -> I:
    return old | a


def bit_xor(old: I, a: I, _: I) -> I:
    return old ^ a


def mask_or(old: I, cleared: I, ones: I) -> I:
    return old & ~cleared | ones


def _packed_add(kind: type[Float]) -> Callable[[u32, u32, u32], u32]:
    def packed_add(old: u32, a: u32, _: u32) -> u32:
        low = bitcast(u16(old), kind) + bitcast(u16(a), kind)
        high = bitcast(u16(old >> 16), kind) + bitcast(u16(a >> 16), kind)
        return u32(bits_of(low)) | u32(bits_of(high)) << 16

    return packed_add


class Atomic(NamedTuple):
    update: Callable[..., Any]
    kind: type[Number]


_UPDATES: dict[str, Callable[..., Any]] = {
    "swap|wrxchg|storexchg": swap,
    "cmpswap|cmpstore": compare_swap,
    "cmpst": compare_store,
    "add": add,
    "sub": subtract,
    "rsub": subtract_from,
    "csub|sub_clamp": subtract_to_zero,
    "cond_sub": subtract_if_enough,
    "wrap": wrap,
    "inc": increment,
    "dec": decrement,
    "[su]?min|min_num": lesser,
    "[su]?max|max_num": greater,
    "and": bit_and,
    "or": bit_or,
    "xor": bit_xor,
    "mskor": mask_or,
}
_FLOAT_UPDATES: dict[Any, Callable[..., Any]] = {lesser: lesser_number, greater: greater_number}
_PACKED = {
    "pk_add_f16": Atomic(_packed_add(f16), u32),
    "pk_add_bf16": Atomic(_packed_add(bf16), u32),
}
_KINDS: dict[str, type[Number]] = {"b32": u32, "b64": u64, "u32": u32, "u64": u64}
_KINDS |= {"i32": i32, "i64": i64, "f32": f32, "f64": f64}


def atomic_named(name: str) -> Atomic | None:
    """By the end of its mnemonic, in any family's spelling: `smax_x2`, `max_i64`, `max_rtn_i64`."""
    name = name.replace("_rtn", "")
    if name in _PACKED:
        return _PACKED[name]
    stem, _, suffix = name.rpartition("_")
    if suffix not in _KINDS:
        stem = name.removesuffix("_x2")
        suffix = ("i" if stem in ("smin", "smax") else "u") + ("32" if stem == name else "64")
    for pattern, update in _UPDATES.items():
        if re.fullmatch(pattern, stem):
            is_float = suffix[0] == "f"
            return Atomic(
                _FLOAT_UPDATES.get(update, update) if is_float else update, _KINDS[suffix]
            )
    return None
