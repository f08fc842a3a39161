"""Makes a HIP kernel of a few lines of C++, and runs it once for each position in a shape.

Shapes, strides and numbers are the kernel's arguments, so only its text and its types are compiled.
"""

import functools
import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from pytest_rocemu.errors import CompileError
from pytest_rocemu.library.device import Device
from pytest_rocemu.library.gpus import current_gpus
from pytest_rocemu.library.module import Kernel
from pytest_rocemu.targets import Target
from pytest_rocemu.toolchain.kernels import compile_kernels
from pytest_rocemu.torch_cuda import shim
from pytest_rocemu.torch_cuda.emulated.registry import NoKernel

MOST_DIMENSIONS = 12
_THREADS = 256
_TOO_MANY = (1 << 32) - _THREADS

_C_TYPES = {
    **{torch.bool: "bool", torch.uint8: "unsigned char", torch.int8: "signed char"},
    **{torch.int16: "short", torch.int32: "int", torch.int64: "long"},
    **{torch.uint16: "unsigned short", torch.uint32: "unsigned", torch.uint64: "unsigned long"},
    **{torch.float16: "_Float16", torch.bfloat16: "__bf16"},
    **{torch.float32: "float", torch.float64: "double"},
    **{torch.complex64: "Complex<float>", torch.complex128: "Complex<double>"},
    torch.float8_e4m3fn: "Float8<3, 7, 0x7F>",
    torch.float8_e5m2: "Float8<2, 15, 0x7E>",
    torch.float8_e4m3fnuz: "Float8<3, 8, 0x80>",
    torch.float8_e5m2fnuz: "Float8<2, 16, 0x80>",
}
_NUMBERS = {bool: "long", int: "long", float: "double", complex: "Complex<double>"}

_TEMPLATE = """
using T = {T};
struct Arguments {{ {members} unsigned elements, outer, sizes[{most}], steps[{most}][{moving}]; }};
extern "C" __global__ __launch_bounds__({threads}) void {name}(Arguments a) {{
  const unsigned element = blockIdx.x * {threads} + threadIdx.x;
  if (element >= a.elements) return;
  unsigned long at[{moving}] = {{}};
  unsigned rest = element;
#pragma nounroll
  for (unsigned axis = 0; axis <= a.outer; axis++) {{
    unsigned place = rest;
    if (axis < a.outer) rest /= a.sizes[axis], place -= rest * a.sizes[axis];
    for (int k = 0; k < {moving}; k++) at[k] += (unsigned long)place * a.steps[axis][k];
  }}
  {declarations}
  {{ {body} }}
}}
"""


class Along(NamedTuple):
    """An operand that is the position's index in one dimension."""

    dim: int


def c_type(dtype: torch.dtype) -> str:
    if dtype not in _C_TYPES:
        raise NoKernel(f"there is no kernel for {dtype}")
    return _C_TYPES[dtype]


def working_type(dtype: torch.dtype) -> torch.dtype:
    """A GPU computes with float32 in place of narrower floats."""
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def launch(
    name: str, dtype: torch.dtype, shape: Sequence[int], body: str, /, **operands: Any
) -> None:
    """In `body`, `T` is the working type of `dtype`, and `element` counts the positions.

    A tensor, which must broadcast to `shape`, is a pointer to its element at the position. A number
    is a `long`, a `double` or a `Complex<double>`.
    """
    __tracebackhide__ = True
    if not (count := math.prod(shape)):
        return
    kinds, members, strides = [], [], []
    for operand in operands.values():
        if isinstance(operand, torch.Tensor):
            kinds.append(f"{c_type(operand.dtype)}*")
            members.append(struct.pack("Q", operand.data_ptr()))
            strides.append(operand.expand(shape).stride())
        elif isinstance(operand, Along):
            kinds.append("")
            strides.append([axis == operand.dim % len(shape) for axis in range(len(shape))])
        else:
            kinds.append(_NUMBERS[type(operand)])
            members.append(_packed(operand))
    sizes, steps = _merged(shape, strides)
    if max(count, *steps) >= _TOO_MANY or len(sizes) > MOST_DIMENSIONS:
        raise NoKernel(f"kernels take under 2^32 elements, in {MOST_DIMENSIONS} dimensions")
    layout = f"2I{len(sizes)}I{4 * (MOST_DIMENSIONS - len(sizes))}x{len(steps)}I"
    members.append(struct.pack(layout, count, len(sizes) - 1, *sizes, *steps))
    source = _source(name, dtype, body, tuple(zip(operands, kinds, strict=True)))
    run(source, -(-count // _THREADS), _THREADS, b"".join(members))


def run(source: str, workgroups: int, threads: int, arguments: bytes) -> None:
    """`source` has one kernel, which takes one struct."""
    __tracebackhide__ = True
    gpus = current_gpus()
    assert gpus
    kernel = gpus.kernel(source, shim.device(), functools.partial(_load, source))
    assert kernel.parameters
    kernel.launch(workgroups, threads, [arguments.ljust(kernel.parameters[0].size, b"\0")])


def kernel_name(name: str, dtype: torch.dtype) -> str:
    return f"{name.strip('_')}_{str(dtype).removeprefix('torch.')}"


@functools.cache
def header(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def _packed(number: complex) -> bytes:
    if isinstance(number, int):
        return struct.pack("Q", number % (1 << 64))
    if isinstance(number, float):
        return struct.pack("d", number)
    return struct.pack("2d", number.real, number.imag)


def _merged(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> tuple[list[int], list[int]]:
    """Innermost first. Neighbours through which every operand runs evenly become one dimension."""
    sizes: list[int] = []
    rows: list[list[int]] = []
    for axis in reversed(range(len(shape))):
        if shape[axis] == 1:
            continue
        row = [each[axis] for each in strides]
        if rows and row == [step * sizes[-1] for step in rows[-1]]:
            sizes[-1] *= shape[axis]
        else:
            sizes.append(shape[axis])
            rows.append(row)
    return sizes or [1], [step for row in rows for step in row] or [0]


@functools.cache
def _source(name: str, dtype: torch.dtype, body: str, operands: tuple[tuple[str, str], ...]) -> str:
    declarations, moving = [], 0
    for operand, kind in operands:
        if kind and not kind.endswith("*"):
            declarations.append(f"const auto {operand} = a.{operand};")
            continue
        start = f"a.{operand} + " if kind else "(long)"
        declarations.append(f"const auto {operand} = {start}at[{moving}];")
        moving += 1
    return _TEMPLATE.format(
        name=kernel_name(name, dtype),
        T=c_type(working_type(dtype)),
        members=" ".join(f"{kind} {operand};" for operand, kind in operands if kind),
        most=MOST_DIMENSIONS,
        moving=moving,
        threads=_THREADS,
        declarations=" ".join(declarations),
        body=body,
    )


def _load(source: str, device: Device) -> Kernel:
    code = _compiled(source, device.target)
    if code is None:
        raise NoKernel("there is no kernel for these types")
    module = device.load(code)
    return module[next(iter(module))]


@functools.cache
def _compiled(source: str, target: Target) -> bytes | None:
    """None if the text makes no sense for its types, as a comparison of complex numbers does."""
    whole = header("numbers.h") + header("functions.h") + source
    try:
        return compile_kernels(whole, target, debug=False, header=True).data
    except CompileError as error:
        if "Complex<" in source and " error: " in str(error):
            return None
        raise
