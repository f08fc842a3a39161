"""The micro-GEMM of the families whose way of summing has been measured."""

from typing import Any, NamedTuple

from pytest_rocemu.engine.matrix.gemm import (
    Product,
    Sums,
    Tile,
    read_tile,
    row_of_b,
    tile_at,
    write_tile,
)
from pytest_rocemu.isa.matrix.summing import Method, Rule
from pytest_rocemu.isa.semantics.floats import exponent_field
from pytest_rocemu.isa.semantics.sums import Factor, Result, add_products, factor_of
from pytest_rocemu.native import (
    Address,
    Pointer,
    boolean,
    copy_bytes,
    f32,
    f64,
    highest_lane,
    i32,
    load,
    lowest_lane,
    maximum,
    minimum,
    primitive,
    routine,
    select,
    splat,
    stack_array,
    store,
    u32,
    u64,
)

_LANES = 16
# Within these exponents, no step leaves the range of f32.
_LEAST_PRODUCT, _LEAST_ADDEND, _GREATEST = -70, -90, 100
_WIDEST_EXACT_SPREAD = 53 - 22 - 2  # of exponents, if an f64 is to hold a sum of four products
_SPECIAL = 4000  # stands for the exponent of an infinity or a NaN


class Summation(NamedTuple):
    """What `multiply_by_rule` is compiled for."""

    product: Product
    rule: Rule
    result: Result
    a_lowest: int  # the exponent of a subnormal
    b_lowest: int

    @property
    def a_size(self) -> int:
        return self.product.depth * self.product.panel_width

    @property
    def b_size(self) -> int:
        return self.a_size * (1 + self.product.is_sparse)

    @property
    def c_size(self) -> int:
        return self.product.result_bytes // 4


# The values and the exponents of A, the same of B, and A's indices.
Panels = tuple[Pointer[f32], Pointer[i32], Pointer[f32], Pointer[i32], Address]


@routine
def multiply_by_rule(
    d: Pointer[u32], c: Pointer[u32], a: Address, b: Address, indices: Address, plan: Summation
) -> None:
    """As `gemm.multiply`."""
    if u64(c) != u64(d):
        copy_bytes(d, c, plan.product.result_bytes)
    a_exponents, b_exponents = stack_array(i32, plan.a_size), stack_array(i32, plan.b_size)
    a_least, a_most = _survey(Pointer[f32](a), a_exponents, plan.a_size, plan.a_lowest)
    b_least, b_most = _survey(Pointer[f32](b), b_exponents, plan.b_size, plan.b_lowest)
    c_least, c_most = _survey(Pointer[f32](d), stack_array(i32, plan.c_size), plan.c_size, -127)
    are_not_tiny = (a_least + b_least >= _LEAST_PRODUCT) & (c_least >= _LEAST_ADDEND)
    are_not_huge = (a_most + b_most <= _GREATEST) & (c_most <= _GREATEST)
    spread = a_most - a_least + b_most - b_least
    if are_not_tiny & are_not_huge & _suits_f32(plan, spread):
        _sweep(d, (Pointer[f32](a), a_exponents, Pointer[f32](b), b_exponents, indices), plan, f32)
    else:
        _sweep_in_f64(d, a, a_exponents, b, b_exponents, indices, plan)


@routine
def _sweep_in_f64(
    d: Pointer[u32],
    a: Address,
    a_exponents: Pointer[i32],
    b: Address,
    b_exponents: Pointer[i32],
    indices: Address,
    plan: Summation,
) -> None:
    _sweep(d, (Pointer[f32](a), a_exponents, Pointer[f32](b), b_exponents, indices), plan, f64)


@primitive
def _suits_f32(plan: Summation, spread: i32) -> boolean:
    if plan.rule.method is Method.EXACT:
        return spread <= _WIDEST_EXACT_SPREAD
    return boolean(plan.result.kind is f32)


def _survey(
    values: Pointer[f32], exponents: Pointer[i32], size: int, lowest: int
) -> tuple[i32, i32]:
    """Write the exponents. Give the least of those that are no zero's, and the greatest or 0."""
    least, most = splat(i32(_SPECIAL), _LANES), splat(i32(0), _LANES)
    for part in range(size // _LANES):
        least, most = _survey_part(values, exponents, u64(part) * _LANES, lowest, least, most)
    return lowest_lane(least), highest_lane(most)


@primitive
def _survey_part(
    values: Pointer[f32], exponents: Pointer[i32], at: u64, lowest: int, least: i32, most: i32
) -> tuple[i32, i32]:
    value, exponent = factor_of(load(values + at, _LANES), lowest)
    store(exponents + at, exponent)
    return (
        minimum(least, select(value == 0, _SPECIAL, exponent)),
        maximum(most, select(exponent_field(value) == 255, _SPECIAL, exponent)),
    )


def _sweep(d: Pointer[u32], panels: Panels, plan: Summation, kind: Any) -> None:
    product = plan.product
    for strip in range(product.wave_size // product.columns):
        for tile_row in range(product.results.slots // product.rows):
            tile = tile_at(d, u64(tile_row) * product.rows, u64(strip) * product.columns, product)
            sums = read_tile(tile, product)
            for step in range(product.depth // plan.rule.step):
                sums = _step(sums, panels, u64(step) * plan.rule.step, tile, plan, kind)
            write_tile(sums, tile, product)


@primitive
def _step(sums: Sums, panels: Panels, first: u64, tile: Tile, plan: Summation, kind: Any) -> Sums:
    a_values, a_exponents, b_values, b_exponents, indices = panels
    product, (_, rows, column) = plan.product, tile

    def pair(k: u64, row: u64) -> tuple[Factor, Factor]:
        in_a, in_b = k * product.panel_width + row, row_of_b(indices, k, row, product) + column
        b = Factor(
            load(b_values + in_b, product.columns), load(b_exponents + in_b, product.columns)
        )
        return Factor(a_values[in_a], a_exponents[in_a]), b

    return tuple(
        add_products(
            [pair(first + k, row) for k in range(plan.rule.step)],
            total,
            plan.rule,
            plan.result,
            kind,
        )
        for row, total in zip(rows, sums, strict=True)
    )
