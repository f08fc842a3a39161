"""The typed subset of Python, against NumPy."""

from __future__ import annotations

import ctypes

import ml_dtypes
import numpy as np
import pytest

from pytest_rocemu import native
from pytest_rocemu.native import (
    Pointer,
    Record,
    apply,
    array,
    bf16,
    f16,
    f32,
    f64,
    i32,
    leading_zeros,
    routine,
    u32,
    u64,
)
from pytest_rocemu.native.builder import Builder
from pytest_rocemu.native.routines import ENTRY, load_emitted

DTYPES = {
    u32: "u4",
    i32: "i4",
    u64: "u8",
    f16: "f2",
    f32: "f4",
    f64: "f8",
    bf16: ml_dtypes.bfloat16,
}
LANES = 64


def run_on_lanes(function, returns, *inputs):
    """Apply `function` to (type, array) pairs, as one vector of 64 lanes."""
    arrays = [np.resize(np.asarray(data, DTYPES[kind]), LANES) for kind, data in inputs]
    arrays.append(np.zeros(LANES, DTYPES[returns]))
    kinds = [kind for kind, _ in inputs] + [returns]
    *sources, destination = [Pointer[kind].named(f"%p{i}") for i, kind in enumerate(kinds)]
    with Builder() as builder:
        native.store(destination, apply(function, *(native.load(p, LANES) for p in sources)))
    parameters = ", ".join(pointer.typed for pointer in [*sources, destination])
    source = "\n".join([f"define void @{ENTRY}({parameters}) {{", *builder.lines, "ret void }"])
    compiled = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))(load_emitted(source, []))
    compiled(*(each.ctypes.data for each in arrays))
    return arrays[-1]


def collatz_step(x):
    if x == 0:
        return 7
    if x & 1:
        return 3 * x + 1
    return x >> 1


def test_branches_run_per_lane_and_integers_wrap():
    x = np.array([0, 1, 2, 0xFFFFFFFF, 0x80000000, 27] * 11, np.uint32)[:LANES]
    expected = np.where(x == 0, 7, np.where(x & 1, 3 * x + 1, x >> 1))
    np.testing.assert_array_equal(run_on_lanes(collatz_step, u32, (u32, x)), expected)


def byte_sum_or_lookup(x: u32) -> u32:
    total = 0
    for byte in range(4):
        total += x >> 8 * byte & 0xFF
    if x == 1:
        total = leading_zeros(x)
    elif x == 2 or x == 5:
        total = (10, 20, 30)[x & 1]
    elif x == 3:
        total = min(collatz_step(x), 9)
    return total


def test_constant_loops_switches_and_tables():
    x = np.array([1, 2, 3, 5, 0x01020304, 0xFFFFFFFF], np.uint32)
    result = run_on_lanes(byte_sum_or_lookup, u32, (u32, x))
    assert list(result[:6]) == [31, 10, 9, 20, 10, 1020]


@pytest.mark.parametrize(("source", "kind"), [(f64, f16), (f32, f16), (f32, bf16), (f64, f32)])
def test_floats_narrow_with_one_rounding(source, kind):
    edges = [1 + 2**-11 + 2**-40, 1 + 2**-11, 1 + 3 * 2**-8, 65520, 2**-25, -0.0, np.inf, np.nan]
    x = np.resize(np.array(edges, DTYPES[source]), LANES)
    result = run_on_lanes(lambda value: kind(value), kind, (source, x))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(result.astype("f8"), x.astype(DTYPES[kind]).astype("f8"))


def test_floats_saturate_into_integers():
    x = [np.nan, 3e9, -3e9, -1.9, 2147483520.0]
    result = run_on_lanes(lambda value: i32(value), i32, (f32, x))
    assert list(result[:5]) == [0, 2**31 - 1, -(2**31), -1, 2147483520]


def take_sign_if_odd(x: u32, sign: u32, chooser: u32) -> u32:
    return x & 0x7FFFFFFF | sign & 0x80000000 if chooser & 1 else x


def test_bit_selects_under_a_mask():
    """With AVX-512, LLVM 22 miscompiles this."""
    x, sign, chooser = np.random.default_rng(0).integers(0, 2**32, (3, LANES), np.uint32)
    result = run_on_lanes(take_sign_if_odd, u32, (u32, x), (u32, sign), (u32, chooser))
    signed = np.copysign(x.view("f4"), sign.view("f4")).view("u4")
    np.testing.assert_array_equal(result, np.where(chooser & 1, signed, x))


def test_mixing_types_is_refused():
    with pytest.raises(Exception, match="convert one of f32 and u32"):
        run_on_lanes(lambda a, b: a + b, u32, (u32, [1]), (f32, [1]))


class Node(Record):
    weights: Pointer[f32] = array(8)
    following: Node
    visits: u32

    def weight(self) -> f32:
        return native.element(native.load(self.weights, 8) * 2, 3)


@routine
def visit(node: Node, step: int) -> None:
    node.visits += step


@routine
def total_weight(node: Node, scale: float) -> f32:
    total = f32(0)
    while node:
        total += node.weight() * scale
        visit(node, step=5)
        node = node.following
    return total


def test_routines_share_records_with_python():
    last = Node.new()
    first = Node.new(following=ctypes.addressof(last))
    first.weights[3], last.weights[3] = 1.5, 4
    assert total_weight.for_python(scale=10.0)(ctypes.addressof(first)) == 110
    assert (first.visits, last.visits) == (5, 5)
