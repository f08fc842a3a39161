"""Softmax and layer norm, which models call too often to leave to their long decompositions."""

from typing import Any

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda.emulated.elementwise import computed
from pytest_rocemu.torch_cuda.emulated.launching import working_type
from pytest_rocemu.torch_cuda.emulated.reductions import moments, reduced
from pytest_rocemu.torch_cuda.emulated.registry import kernel


def _softened(name: str, expression: str, x: Tensor, dim: int) -> Tensor:
    if not x.is_floating_point():
        raise NotImplementedError(f'"{name}" not implemented for {x.dtype}')
    if not x.numel():
        return torch.empty_like(x)
    x, dtype = x.contiguous(), working_type(x.dtype)
    most = reduced("max", x, dim, dtype)
    total = reduced("sum", x, dim, dtype, "exp(convert<T>(item) - *most)", most=most)
    return computed(name, expression, x, x=x, most=most, total=total)


@kernel("_softmax")
def softmax(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return _softened("softmax", "exp(x - most) / total", x, dim)


@kernel("_log_softmax")
def log_softmax(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return _softened("log_softmax", "x - most - log(total)", x, dim)


@kernel()
def native_layer_norm(x: Tensor, shape: list[int], weight: Any, bias: Any, epsilon: float) -> Any:
    for tensor, first in (x, x.ndim - len(shape)), (weight, 0), (bias, 0):
        if tensor is not None and (not shape or list(tensor.shape[first:]) != shape):
            raise RuntimeError(f"Given normalized_shape={shape}, but got size {list(tensor.shape)}")
    x = x.contiguous()
    variance, mean = moments(x, range(-len(shape), 0))
    scale = computed(
        "inverse_deviation", "rsqrt(variance + epsilon)", mean, variance=variance, epsilon=epsilon
    )
    gains = {"weight": 1 if weight is None else weight, "bias": 0 if bias is None else bias}
    expression = "(x - mean) * scale * weight + bias"
    return computed("layer_norm", expression, x, x=x, mean=mean, scale=scale, **gains), mean, scale
