"""How operators that IREE lacks, or lowers badly, are put in terms of those that it has."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from pytest_rocemu.frontends.torch.internals import (
    core_aten_decompositions,
    get_decompositions,
    reference_index_copy,
    without_mkldnn,
)

aten = torch.ops.aten

# PyTorch's own forms of these work in float32 on half-precision input, as its kernels do.
_BEYOND_THE_CORE = (
    aten._log_softmax,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten._native_batch_norm_legit_no_training,
    aten._softmax,
    aten.addmm,
    aten.gelu,
    aten.native_batch_norm,
    aten.native_group_norm,
    aten.native_layer_norm,
)
_TAKE_A_NUMBER = [
    getattr(operator, form)
    for operator in (
        *(aten.add, aten.sub, aten.mul, aten.div, aten.remainder),
        *(aten.bitwise_and, aten.bitwise_or, aten.bitwise_xor),
    )
    for form in ("Tensor", "Scalar", "Tensor_mode", "Scalar_mode")
    if form in operator.overloads()
]
_BYTES = (torch.int8, torch.uint8)
_MAX_INDEX_COMPARISONS = 1 << 24


@contextlib.contextmanager
def without_cpu_kernels() -> Iterator[None]:
    """Stop PyTorch from choosing fused operators that exist for CPUs only."""
    fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with without_mkldnn(), sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_path)


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """One that returns `NotImplemented` leaves its operator as it is."""
    return {
        **core_aten_decompositions(),
        **get_decompositions(_BEYOND_THE_CORE),
        aten.avg_pool2d_backward.default: _spread_over_windows,
        **_shifts(aten.bitwise_left_shift, aten.__lshift__),
        **_shifts(aten.bitwise_right_shift, aten.__rshift__),
        **{operator: _widening(operator) for operator in _TAKE_A_NUMBER},
        aten.index_copy.default: _index_copy,
        aten.arange.start_step: _arange_of_bytes,
        aten.empty_permuted.default: lambda size, order, **options: torch.empty(size, **options),
        aten.fmod.Scalar: _fmod,
        aten.squeeze.dims: _squeeze,
        aten.cat.default: _cat_without_empties,
        aten._assert_tensor_metadata.default: lambda *args, **kwargs: None,
    }


def _arange_of_bytes(
    *bounds: int, dtype: torch.dtype | None = None, **options: Any
) -> torch.Tensor:
    if dtype not in _BYTES:
        return NotImplemented
    return torch.arange(*bounds, **options).to(dtype)


def _shifts(function: Any, operator: Any) -> dict[Any, Callable[..., torch.Tensor]]:
    """IREE has only the form for two tensors. Bytes are widened, to keep their sign."""

    def shift(x: torch.Tensor, count: torch.Tensor | int) -> torch.Tensor:
        dtype = torch.result_type(x, count)
        wide = torch.promote_types(dtype, torch.int32)
        counts = count if isinstance(count, torch.Tensor) else x.new_full((), count, dtype=wide)
        return function.Tensor(x.to(wide), counts.to(wide)).to(dtype)

    def shift_bytes(x: torch.Tensor, count: torch.Tensor) -> torch.Tensor:
        return shift(x, count) if x.dtype == torch.uint8 else NotImplemented

    others = operator.Scalar, operator.Tensor, function.Tensor_Scalar
    return dict.fromkeys(others, shift) | {function.Tensor: shift_bytes}


def _widening(operator: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """IREE's compiler crashes when it converts a number to a byte."""

    def widened(x: torch.Tensor, other: object, *args: Any, **kwargs: Any) -> torch.Tensor:
        if getattr(x, "dtype", None) not in _BYTES or not isinstance(other, int):
            return NotImplemented
        result = operator(x.int(), other, *args, **kwargs)
        return result if result.is_floating_point() else result.to(x.dtype)

    return widened


def _index_copy(x: torch.Tensor, dim: int, index: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """As a gather, since IREE fails to compile the scatter of one row into a KV cache."""
    if not x.ndim or not 0 < x.shape[dim] * index.numel() <= _MAX_INDEX_COMPARISONS:
        return reference_index_copy(x, dim, index, rows)
    hits = torch.arange(x.shape[dim])[:, None] == index.view(-1)
    sources = torch.where(hits, torch.arange(index.numel()), -1).amax(1)
    replaced = (sources >= 0).view(-1, *[1] * (x.ndim - 1 - dim % x.ndim))
    return torch.where(replaced, rows.index_select(dim, sources.clamp(min=0)), x)


def _fmod(x: torch.Tensor, divisor: float) -> torch.Tensor:
    return x.fmod(x.new_full((), divisor, dtype=torch.result_type(x, divisor)))


def _squeeze(x: torch.Tensor, dims: Sequence[int]) -> torch.Tensor:
    chosen = {dim % max(x.ndim, 1) for dim in dims}
    return x.view([size for dim, size in enumerate(x.shape) if size != 1 or dim not in chosen])


def _spread_over_windows(
    grad: torch.Tensor,
    x: torch.Tensor,
    window: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> torch.Tensor:
    """The gradient of an average pool whose windows all have one divisor."""
    if ceil_mode or (any(padding) and not count_include_pad and not divisor):
        return NotImplemented
    window, stride, padding = ([pair[0], pair[-1]] for pair in (window, stride or window, padding))
    sides = zip(x.shape[-2:], window, stride, padding, strict=True)
    left_over = [(size + 2 * pad - width) % step for size, width, step, pad in sides]
    shares = grad.new_full((1, 1, *window), 1 / (divisor or window[0] * window[1]))
    planes = grad.reshape(-1, 1, *grad.shape[-2:])
    return torch.conv_transpose2d(planes, shares, None, stride, padding, left_over).view(x.shape)


def _cat_without_empties(tensors: Sequence[torch.Tensor], dim: int = 0) -> torch.Tensor:
    kept = [tensor for tensor in tensors if tensor.numel()]
    if len(kept) in (0, len(tensors)):
        return NotImplemented
    dtype = functools.reduce(torch.promote_types, (tensor.dtype for tensor in tensors))
    return torch.cat([tensor.to(dtype) for tensor in kept], dim)
