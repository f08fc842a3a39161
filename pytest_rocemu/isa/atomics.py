"""What each atomic makes of the value in memory and its one or two operands."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from pytest_rocemu.isa.semantics.floats import flush_denormal, is_signalling, quieted
from pytest_rocemu.isa.semantics.operation import TYPES, F, I, N
from pytest_rocemu.native import (
    Float,
    Number,
    bf16,
    bitcast,
    bits_of,
    boolean,
    f16,
    is_nan,
    sign_bit,
    u16,
    u32,
    u64,
)

_PHASE_SHIFT = 29  # in an LDS barrier, whose second dword is the count to start again from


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


def bit_and(old: I, a: I, _: I) -> I:
    return old & a


def bit_or(old: I, a: I, _: I) -> I:
    return old | a


def bit_xor(old: I, a: I, _: I) -> I:
    return old ^ a


def mask_or(old: I, cleared: I, ones: I) -> I:
    return old & ~cleared | ones


def swap_flagged(old: u64, new: u64, _: u64) -> u64:
    """Each dword replaces its half if its top bit is set, and loses that bit."""
    flags = new & 0x8000_0000_8000_0000
    replaced = (flags >> 31) * 0xFFFFFFFF
    return old & ~replaced | new & replaced & ~flags


def arrive(cell: u64, arrivals: u64, _: u64) -> u64:
    """An LDS barrier counts down. When the count borrows from the phase, it starts again."""
    state = u32(cell) - u32(arrivals)
    if state >> _PHASE_SHIFT - 1 & 1:
        state = state >> _PHASE_SHIFT << _PHASE_SHIFT | u32(u16(cell >> 32))
    return cell >> 32 << 32 | u64(state)


class FloatRules(NamedTuple):
    """Atomics always round to nearest. The rest depends on the family, the space and MODE."""

    flushes_inputs: bool
    flushes_results: bool
    prefers_new_nan: bool  # when both terms of a sum are NaN
    signalling_nan_wins: bool  # over a number, in a minimum or maximum


def _input(x: F, rules: FloatRules) -> F:
    return flush_denormal(x) if rules.flushes_inputs else x


def _sum(old: F, a: F, _: F, rules: FloatRules) -> F:
    total = _input(old, rules) + _input(a, rules)
    if not is_nan(total):
        return flush_denormal(total) if rules.flushes_results else total
    if is_nan(a) and (rules.prefers_new_nan or not is_nan(old)):
        return quieted(a)
    negative_nan = bitcast(~old.unsigned(0) << old.mantissa_bits - 1, type(old))
    return quieted(old) if is_nan(old) else negative_nan


def _number_or_nan(old: F, a: F, prefers_new: boolean, rules: FloatRules) -> F:
    if rules.signalling_nan_wins and (is_signalling(a) or is_signalling(old)):
        return quieted(a if is_signalling(a) else old)
    if is_nan(old) and is_nan(a):
        return quieted(a)
    return a if is_nan(old) or prefers_new else old


def _lesser_number(old: F, a: F, _: F, rules: FloatRules) -> F:
    x, y = _input(old, rules), _input(a, rules)
    return _number_or_nan(x, y, (y < x) | (y == x) & sign_bit(y), rules)


def _greater_number(old: F, a: F, _: F, rules: FloatRules) -> F:
    x, y = _input(old, rules), _input(a, rules)
    return _number_or_nan(x, y, (y > x) | (y == x) & sign_bit(x), rules)


def _swap_equal_number(old: F, new: F, expected: F, rules: FloatRules) -> F:
    return new if _input(old, rules) == _input(expected, rules) else old


def _store_equal_number(old: F, expected: F, new: F, rules: FloatRules) -> F:
    return _swap_equal_number(old, new, expected, rules)


def _half_sum(old: u32, a: u32, half: type[Float], rules: FloatRules) -> u32:
    x, y = bitcast(u16(old), half), bitcast(u16(a), half)
    return u32(bits_of(_sum(x, y, y, rules)))


class Atomic(NamedTuple):
    update: Callable[..., Any]
    kind: type[Number]
    half: type[Float] | None = None  # of which a packed sum has two

    @property
    def dwords(self) -> int:
        return self.kind.bits // 32

    @property
    def adds(self) -> bool:
        return self.update is add

    @property
    def float_bits(self) -> int:
        return (self.half or self.kind).bits

    @property
    def definition(self) -> Callable[..., Any]:
        """The function that says what it does to one element."""
        is_float = issubclass(self.half or self.kind, Float)
        return _FLOAT_UPDATES[self.update] if is_float else self.update

    def changes(self, a: u32, b: u32) -> u32 | None:
        """The bits that it may change, if it is one that compilers widen narrower atomics to."""
        if self.kind is not u32:
            return None
        if self.half:
            return a & 0x7FFF7FFF
        if self.update in (compare_swap, compare_store):
            return a ^ b
        return ~a if self.update is bit_and else a if self.update in (bit_or, bit_xor) else None

    def under(self, rules: FloatRules) -> Callable[..., Any]:
        """The function of the old value and two operands."""
        if self.half:
            return _packed_sum(self.half, rules)  # type: ignore[arg-type]  # mypy: "unhashable"
        if issubclass(self.kind, Float):
            return _with_rules(_FLOAT_UPDATES[self.update], rules)
        return self.update


@functools.cache
def _with_rules(update: Callable[..., Any], rules: FloatRules) -> Callable[..., Any]:
    def float_update(old: F, a: F, b: F) -> Any:
        return update(old, a, b, rules)

    return float_update


@functools.cache
def _packed_sum(half: Any, rules: FloatRules) -> Callable[..., Any]:
    def packed_sum(old: u32, a: u32, _: u32) -> u32:
        return _half_sum(old, a, half, rules) | _half_sum(old >> 16, a >> 16, half, rules) << 16

    return packed_sum


BARRIER_ARRIVAL = Atomic(arrive, u64)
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
_FLOAT_UPDATES: dict[Any, Callable[..., Any]] = {
    add: _sum,
    lesser: _lesser_number,
    greater: _greater_number,
    compare_swap: _swap_equal_number,
    compare_store: _store_equal_number,
}
_BY_WHOLE_NAME = {
    "pk_add_f16": Atomic(add, u32, f16),
    "pk_add_bf16": Atomic(add, u32, bf16),
    "barrier_arrive_b64": BARRIER_ARRIVAL,
}


def atomic_named(name: str) -> Atomic | None:
    """By the end of its mnemonic, in any family's spelling: `smax_x2`, `max_i64`, `max_rtn_i64`."""
    name = name.replace("_rtn", "")
    if name in _BY_WHOLE_NAME:
        return _BY_WHOLE_NAME[name]
    stem, _, suffix = name.rpartition("_")
    if suffix not in TYPES:
        stem = name.removesuffix("_x2")
        suffix = ("i" if stem in ("smin", "smax") else "u") + ("32" if stem == name else "64")
    for pattern, update in _UPDATES.items():
        if re.fullmatch(pattern, stem):
            return Atomic(update, TYPES[suffix])
    return None
