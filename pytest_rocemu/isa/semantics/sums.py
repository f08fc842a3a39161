"""One step of a sum of products, by any family's rule. Nothing here branches.

Terms are brought to a grid, where they are integers. f32 holds all that leads there if the numbers
are finite and of moderate size (and, for an exact sum, near each other). f64 holds it for any,
and takes twice as long.
"""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pytest_rocemu.isa.matrix.summing import DEFAULT_NAN, Method, Rule
from pytest_rocemu.isa.semantics.floats import (
    exponent_field,
    flush_denormal,
    is_finite,
    largest,
    power_of_two,
    quieted,
)
from pytest_rocemu.native import (
    Float,
    bf16,
    bitcast,
    bits_of,
    copy_sign,
    f16,
    f32,
    f64,
    floor,
    fma,
    i32,
    i64,
    is_nan,
    maximum,
    minimum,
    select,
    u32,
    u64,
)
from pytest_rocemu.native.values import cast

NO_EXPONENT = -4000  # of a zero

_PRODUCT_BITS = 24
_NORMALISED_BITS = 31  # of a wide sum, before it is rounded
_NARROW_FACTOR_NANS = {f16: 0xFFC7A000, bf16: 0xFFFD0000}


class Factor(NamedTuple):
    value: f32
    exponent: i32


class Result(NamedTuple):
    """The type that each step rounds to."""

    kind: type[Float] = f32
    saturates: bool = False

    @property
    def lowest_exponent(self) -> int:
        return 1 - self.kind.exponent_bias


def factor_of(value: f32, lowest_exponent: int) -> Factor:
    """A subnormal has the lowest exponent of the format that it was stored in."""
    exponent = maximum(exponent_field(value) - 127, lowest_exponent)
    return Factor(value, select(value == 0, NO_EXPONENT, exponent))


def add_products(
    pairs: Sequence[tuple[Factor, Factor]], c: f32, rule: Rule, result: Result, kind: type[Float]
) -> f32:
    """`kind` is f32 or f64, as the module's description says."""
    if rule.method is Method.PAIRWISE:
        total = _pairwise([fma(a.value, b.value, 0.0) for a, b in pairs])
        return flush_denormal(flush_denormal(c) + total)
    if rule.method is Method.EXACT:
        if kind is f32:
            return _exact([f64(c), _sum(f64(a.value * b.value) for a, b in pairs)])
        return _exact([f64(c), *(f64(a.value) * f64(b.value) for a, b in pairs)])
    total = _Step(rule, result, kind).add(pairs, c)
    return total if kind is f32 else _with_specials(total, pairs, c, rule, result)


def _sum(terms: Iterable[Any]) -> Any:
    return functools.reduce(operator.add, terms)


def _pairwise(terms: Sequence[f32]) -> f32:
    half = len(terms) // 2
    return flush_denormal(_pairwise(terms[:half]) + _pairwise(terms[half:]) if half else terms[0])


def _two_sum(a: f64, b: f64) -> tuple[f64, f64]:
    total = a + b
    taken = total - a
    return total, (a - (total - taken)) + (b - taken)


def _exact(terms: Sequence[f64]) -> f32:
    """What an f64 sum loses is kept as its last bit, so that it can still break a tie."""
    plain, errors = terms[0], []
    for term in terms[1:]:
        plain, error = _two_sum(plain, term)
        errors.append(error)
    total, lost = _two_sum(plain, _sum(errors)) if errors[1:] else (plain, errors[0])
    bits = bitcast(total, i64)
    odd = bitcast(bits + ((bits ^ bitcast(lost, i64)) >> 63) | 1, f64)
    total = select(lost == 0, total, odd)
    return f32(
        select(is_finite(plain) & (_sum(errors) != 0), total, plain) if errors[1:] else total
    )


class _Step(NamedTuple):
    rule: Rule
    result: Result
    kind: Any

    def add(self, pairs: Sequence[tuple[Factor, Factor]], c: f32) -> f32:
        rule, size = self.rule, len(pairs) // self.rule.groups
        if rule.method is Method.COMPLEMENT:
            return self._add_complemented(pairs, c)
        groups = [
            pairs[n :: rule.groups] if rule.interleaves else pairs[n * size :][:size]
            for n in range(rule.groups)
        ]
        grids = list(map(self._grid_of, groups))
        products_grid = functools.reduce(maximum, grids)
        c_exponent = maximum(exponent_field(c) - 127, self.result.lowest_exponent)
        grid = maximum(products_grid, c_exponent - rule.addend_bits)
        sums = list(map(self._sum_on, groups, grids))
        addend = self._addend_on(c, c_exponent, grid)
        if rule.sum_bits:
            total = _sum(_moved(*each, products_grid) for each in zip(sums, grids, strict=True))
            return self._add_widely(total, products_grid, addend, grid)
        total = _sum(_moved(*each, grid) for each in zip(sums, grids, strict=True))
        return self._rounded(total + _integer(addend), self._power(grid))

    def _power(self, exponent: i32) -> Any:
        return power_of_two(self.kind, exponent)

    def _grid_of(self, pairs: Sequence[tuple[Factor, Factor]]) -> i32:
        """That of zeros alone is the lowest, whose unit is 0."""
        top = functools.reduce(maximum, (a.exponent + b.exponent for a, b in pairs))
        return maximum(top - _PRODUCT_BITS, -self.kind.exponent_bias)

    def _scaled(self, pairs: Sequence[tuple[Factor, Factor]], scale: Any) -> list[Any]:
        return [self.kind(a.value) * self.kind(b.value) * scale for a, b in pairs]

    def _sum_on(self, pairs: Sequence[tuple[Factor, Factor]], grid: i32) -> i32:
        terms = self._scaled(pairs, self._power(-grid))
        floors = self.rule.method is Method.FLOOR
        return _sum(_integer(floor(term) if floors else term) for term in terms)

    def _addend_on(self, c: f32, exponent: i32, grid: i32) -> Any:
        scaled = self.kind(c) * self._power(-grid)
        if not self.rule.drops_far_addend:
            return floor(scaled)
        if self.rule.sum_bits:
            return select(exponent < grid - 1, 0.0, floor(scaled))
        is_far = abs(scaled) < 1
        if self.kind is f64:
            is_far &= grid > self.result.lowest_exponent
        return select(is_far, 0.0, floor(scaled))

    def _add_complemented(self, pairs: Sequence[tuple[Factor, Factor]], c: f32) -> f32:
        """Signs are taken relative to C's, that of a zero too."""
        # This is the slowest rule, so the exponent is worked on as C stores it.
        shift = 127 + self.rule.addend_bits
        lowest = max(self.result.lowest_exponent + 127, shift - self.kind.exponent_bias)
        top = functools.reduce(maximum, (a.exponent + b.exponent for a, b in pairs))
        field = maximum(maximum(top + (shift - _PRODUCT_BITS), exponent_field(c)), lowest)
        wide = self.kind(flush_denormal(c) if self.kind is f64 else c)
        unit = copy_sign(self._power(field - shift), wide)
        scale = bitcast((2 * unit.exponent_bias << unit.mantissa_bits) - bits_of(unit), self.kind)
        total = _integer(wide * scale)
        for term in self._scaled(pairs, scale):
            total += _integer(term) + (bitcast(f32(term), i32) >> 31)
        return self._rounded(total, unit)

    def _add_widely(self, total: i32, own_grid: i32, addend: Any, grid: i32) -> f32:
        finer = self.rule.sum_bits - self.rule.addend_bits
        moved = floor(f64(total) * power_of_two(f64, maximum(own_grid - grid, -63) + finer))
        exact = fma(f64(addend), 2.0**finer, moved) * power_of_two(f64, grid - finer) + 0.0
        # A normal sum is floored by its bits, as a sign and a magnitude.
        below = (1 << 52 - _NORMALISED_BITS) - 1
        bits = bitcast(exact, i64)
        floored = bitcast(bits + (i64(bitcast(exact, u64) >> 63) * below) & ~below, f64)
        if self.kind is f64:
            lowest = 2.0 ** (-126 - _NORMALISED_BITS)
            floored = select(abs(exact) < 2.0**-126, floor(exact / lowest) * lowest, floored)
        return f32(floored)

    def _rounded(self, total: i32, unit: Any) -> f32:
        """A zero is +0."""
        if self.kind is f32:
            return fma(f32(total), unit, 0.0)
        if self.result.kind is f16:
            value = f32(f16(f64(total) * unit)) + 0.0
            limit = copy_sign(largest(f16), value)
            return select(is_finite(value), value, limit) if self.result.saturates else value
        if self.rule.flushes:
            wide = f64(f32(total)) * unit
            value = select(abs(wide) < 2.0**-126, 0.0, f32(wide))
        else:
            value = f32(f64(total) * unit) + 0.0
        return bitcast(bitcast(value, u32) & 0xFFFF0000, f32) if self.result.kind is bf16 else value


def _integer(x: Float) -> i32:
    return cast("fptosi", x, i32)


def _moved(total: i32, own_grid: i32, grid: i32) -> i32:
    return total if own_grid is grid else total >> minimum(grid - own_grid, 31)


def _with_specials(
    total: f32, pairs: Sequence[tuple[Factor, Factor]], c: f32, rule: Rule, result: Result
) -> f32:
    """A factor's NaN comes first, then an invalid product, then C's NaN."""

    def nan(bits: int) -> f32:
        return bitcast(u32(bits), f32)

    products = [f64(a.value) * f64(b.value) for a, b in pairs]
    if rule.sum_bits:  # On CDNA3, a product overflows by itself.
        products = [f64(f32(each)) for each in products]
    plain = _sum(products)
    whole = plain + f64(c)
    total = select(
        is_finite(whole), total, select(is_nan(whole), nan(rule.invalid_nan), f32(whole))
    )
    total = select(is_nan(c), nan(DEFAULT_NAN) if rule.sum_bits else quieted(c), total)
    total = select(is_nan(plain), nan(rule.invalid_nan), total)
    has_nan = functools.reduce(
        operator.or_, (is_nan(each.value) for pair in pairs for each in pair)
    )
    return select(has_nan, nan(_NARROW_FACTOR_NANS.get(result.kind, rule.factor_nan)), total)
