"""Arithmetic, mathematical functions and conversions, down to types under a byte."""

import math
from collections.abc import Callable

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from pytest_rocemu.workloads.iree.workload import BF16, Array, Gpu, variants, wide, workload

RAGGED = (37, 53)
KEEP_F64 = ("--iree-input-demote-f64-to-f32=false",)


@variants(f64=(np.float64,), f32=(np.float32,), f16=(np.float16,), bf16=(BF16,))
def arithmetic(gpu: Gpu, dtype: DTypeLike) -> None:
    a, b = gpu.normal(RAGGED, dtype), gpu.normal(RAGGED, dtype)
    x, y = wide(a), wide(b)
    body = """
        %r = arith.addf %a, %b : $a
        %s = arith.mulf %a, %b : $a
        %t = arith.divf %a, %b : $a"""
    gpu.check(body, *(v.astype(dtype) for v in (x + y, x * y, x / y)), a=a, b=b, flags=KEEP_F64)


@variants(i8=(np.int8,), i16=(np.int16,), i32=(np.int32,), i64=(np.int64,))
def integer_arithmetic(gpu: Gpu, dtype: type[np.integer]) -> None:
    most = np.iinfo(dtype).max
    a, b = gpu.integers(RAGGED, -most, most, dtype), gpu.integers(RAGGED, 1, 100, dtype)
    body = """
        %r = arith.muli %a, %b : $a
        %s = arith.divsi %a, %b : $a
        %t = arith.remsi %a, %b : $a"""
    gpu.check(body, a * b, np.sign(a) * (abs(a) // b), np.fmod(a, b), a=a, b=b)


@workload
def bit_operations(gpu: Gpu) -> None:
    a, b = gpu.integers(RAGGED, -(2**31), 2**31), gpu.integers(RAGGED, 0, 32)
    body = """
        %r = arith.shrsi %a, %b : $a
        %left = arith.shli %a, %b : $a
        %s = arith.xori %left, %a : $a
        %t = math.ctpop %a : $a"""
    ones = np.bitwise_count(a.view(np.uint32)).astype(np.int32)
    gpu.check(body, a >> b, (a << b) ^ a, ones, a=a, b=b)


@variants(
    exp=("exp", np.exp, -8, 8),
    log=("log", np.log, 0.01, 500),
    tanh=("tanh", np.tanh, -5, 5),
    sin=("sin", np.sin, -20, 20),
    rsqrt=("rsqrt", lambda x: x**-0.5, 0.01, 500),
    erf=("erf", np.vectorize(math.erf), -3, 3),
    roundeven=("roundeven", np.rint, -50, 50),
)
def function(
    gpu: Gpu, name: str, reference: Callable[[Array], Array], low: float, high: float
) -> None:
    a = gpu.rng.uniform(low, high, 1000).astype(np.float32)
    gpu.check(f"%r = math.{name} %a : $a", reference(wide(a)).astype(np.float32), a=a)


@workload
def compare_and_select(gpu: Gpu) -> None:
    a, b = gpu.normal(RAGGED), gpu.normal(RAGGED)
    a[::5, ::3] = np.nan
    body = """
        %r = arith.cmpf olt, %a, %b : $a
        %s = arith.select %r, %a, %b : $r, $a
        %t = arith.maxnumf %a, %b : $a"""
    gpu.check(body, a < b, np.where(a < b, a, b), np.fmax(a, b), a=a, b=b, tolerance=0)


@workload
def complex_product(gpu: Gpu) -> None:
    a, b = (gpu.normal((300, 2)).view(np.complex64)[:, 0] for _ in range(2))
    gpu.check("%r = stablehlo.multiply %a, %b : $a", a * b, a=a, b=b, tolerance=1e-5)


@workload
def dynamic_elementwise(gpu: Gpu) -> None:
    for shape in ((1, 1), (3, 130), (67, 5)):
        a, b = gpu.normal(shape), gpu.normal(shape)
        gpu.check("%r = arith.subf %a, %b : $a", a - b, a=a, b=b, dynamic=True, tolerance=0)


@variants(
    f16=(np.float16,),
    bf16=(BF16,),
    f8e4m3=(ml_dtypes.float8_e4m3fn,),
    f8e5m2=(ml_dtypes.float8_e5m2,),
    f8e4m3fnuz=(ml_dtypes.float8_e4m3fnuz,),
    f8e5m2fnuz=(ml_dtypes.float8_e5m2fnuz,),
)
def convert(gpu: Gpu, dtype: DTypeLike) -> None:
    a, b = gpu.normal(1024) * 8, gpu.normal(1024, dtype)
    body = """
        %r = arith.truncf %a : $a to $r
        %s = arith.extf %b : $b to $s"""
    gpu.check(body, a.astype(dtype), b.astype(np.float32), a=a, b=b, tolerance=0)


@workload
def convert_integers(gpu: Gpu) -> None:
    a, b = gpu.normal(777) * 1e4, gpu.integers(777, -(2**62), 2**62, np.int64)
    body = """
        %r = arith.fptosi %a : $a to $r
        %s = arith.sitofp %b : $b to $s"""
    gpu.check(body, a.astype(np.int32), b.astype(np.float32), a=a, b=b, tolerance=0)


@variants(i4=(ml_dtypes.int4, 8), i2=(ml_dtypes.int2, 2))
def unpack(gpu: Gpu, dtype: DTypeLike, bound: int) -> None:
    a = gpu.integers(512, -bound, bound, dtype)
    body = """
        %r = arith.extsi %a : $a to $r
        %s = arith.uitofp %a : $a to $s"""
    signed = a.astype(np.int32)
    gpu.check(body, signed, (signed % (2 * bound)).astype(np.float32), a=a, tolerance=0)


@workload
def pack_i4(gpu: Gpu) -> None:
    a = gpu.integers(512, -8, 8)
    gpu.check("%r = arith.trunci %a : $a to $r", a.astype(ml_dtypes.int4), a=a)
