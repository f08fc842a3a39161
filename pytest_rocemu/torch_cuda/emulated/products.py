"""Matrix products."""

import struct
from typing import Any

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda.emulated.elementwise import computed
from pytest_rocemu.torch_cuda.emulated.launching import (
    c_type,
    header,
    kernel_name,
    run,
    working_type,
)
from pytest_rocemu.torch_cuda.emulated.registry import NoKernel, kernel

_COLUMNS = 64


def product(left: Tensor, right: Tensor) -> Tensor:
    """Of two batches of matrices, in the working type."""
    if left.dtype != right.dtype:
        raise RuntimeError(
            f"expected mat1 and mat2 to have the same dtype, but got: {left.dtype} != {right.dtype}"
        )
    if left.is_complex():
        (a, b), (c, d) = (torch.view_as_real(side).unbind(-1) for side in (left, right))
        return torch.complex(product(a, c) - product(b, d), product(a, d) + product(b, c))
    (batches, rows, depth), columns = left.shape, right.shape[2]
    dtype = working_type(left.dtype) if left.is_floating_point() else torch.int32
    out = left.new_empty((batches, rows, columns), dtype=dtype)
    if not out.numel():
        return out
    group = 1 if rows == 1 else 8
    groups = -(-rows // group), -(-columns // _COLUMNS)
    if left.dtype != dtype or rows % group or not left.is_contiguous():
        # The padding gives rows of results that are never stored.
        padded = left.new_zeros((batches, groups[0] * group, depth), dtype=dtype)
        padded[:, :rows] = left
        left = padded
    source = (
        f"using T = {c_type(dtype)}; using Element = {c_type(right.dtype)};\n"
        f"#define ROWS {group}\n#define NAME {kernel_name('matmul', right.dtype)}\n"
        + header("product.h")
    )
    addresses = (tensor.data_ptr() for tensor in (left, right, out))
    arguments = struct.pack("11Q", *addresses, *right.stride(), rows, depth, columns, *groups)
    run(source, batches * groups[0] * groups[1], _COLUMNS, arguments)
    return out


def _added(addend: Tensor, total: Tensor, beta: Any, alpha: Any, out: Tensor) -> Tensor:
    """If `beta` is 0, not even a NaN in the addend counts."""
    expression = "beta == T(0) ? alpha * total : alpha * total + beta * addend"
    numbers = {"beta": beta, "alpha": alpha}
    return computed("add_product", expression, out, addend=addend, total=total, **numbers)


@kernel()
def bmm(left: Tensor, right: Tensor) -> Tensor:
    return product(left, right).to(left.dtype)


@kernel()
def mm(left: Tensor, right: Tensor) -> Tensor:
    return bmm(left[None], right[None])[0]


@kernel()
def baddbmm(
    addend: Tensor, left: Tensor, right: Tensor, beta: Any, alpha: Any, *, out: Tensor
) -> Tensor:
    return _added(addend, product(left, right), beta, alpha, out)


@kernel()
def addmm(
    addend: Tensor, left: Tensor, right: Tensor, beta: Any, alpha: Any, *, out: Tensor
) -> Tensor:
    return _added(addend, product(left[None], right[None])[0], beta, alpha, out)


@kernel()
def addmv(
    addend: Tensor, left: Tensor, right: Tensor, beta: Any, alpha: Any, *, out: Tensor
) -> Tensor:
    return _added(addend, product(right[None, None], left.t()[None])[0, 0], beta, alpha, out)


@kernel()
def addbmm(addend: Tensor, left: Tensor, right: Tensor, beta: Any, alpha: Any) -> Tensor:
    return addend.addmm(
        left.transpose(0, 1).flatten(1), right.flatten(0, 1), beta=beta, alpha=alpha
    )


@kernel("_int_mm")
def integer_product(left: Tensor, right: Tensor) -> Tensor:
    if {left.dtype, right.dtype} != {torch.int8} or left.shape[1:] != right.shape[:-1]:
        raise RuntimeError("_int_mm takes two int8 matrices whose inner sizes agree")
    return product(left[None], right[None])[0]


@kernel("_scaled_mm")
def scaled_product(left: Tensor, right: Tensor, *arguments: Any) -> Tensor:
    left_scale, right_scale, bias, _, dtype, _ = arguments
    if not (left_scale.dtype == right_scale.dtype == torch.float32):
        raise NoKernel("there is no kernel for scales by blocks")
    total = product(left.float()[None], right.float()[None])[0] * left_scale * right_scale
    return (total if bias is None else total + bias).to(dtype or left.dtype)
