"""How operators that IREE lacks, or lowers badly, are put in terms of those that it has."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch.nn.attention import SDPBackend, sdpa_kernel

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


@contextlib.contextmanager
def without_cpu_kernels() -> Iterator[None]:
    """Stop PyTorch from choosing fused operators that exist for CPUs only."""
    fast_path = torch.backends.mha.get_fastpath_enabled()
    mkldnn = torch._C._get_mkldnn_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    torch._C._set_mkldnn_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_path)
        torch._C._set_mkldnn_enabled(mkldnn)


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    return {
        **core_aten_decompositions(),
        **get_decompositions(_BEYOND_THE_CORE),
        aten.avg_pool2d_backward.default: _spread_over_windows,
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
    if dtype not in (torch.int8, torch.uint8):
        return NotImplemented
    return torch.arange(*bounds, **options).to(dtype)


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
