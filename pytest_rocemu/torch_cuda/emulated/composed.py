"""Operators that torch has no decomposition for, made of others. Gradients come from autograd."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda import internals
from pytest_rocemu.torch_cuda.emulated.registry import NoKernel, kernel

aten = torch.ops.aten


def _gradients(
    forward: str | Callable[..., Any], gradient: Tensor, inputs: Sequence[Tensor], *options: Any
) -> Any:
    """`forward` is a function, or an operator that has a decomposition."""
    function = (
        internals.decomposition_of(getattr(aten, forward).default)
        if isinstance(forward, str)
        else forward
    )
    assert function
    with internals.with_autograd():
        inputs = [tensor.detach().requires_grad_() for tensor in inputs]
        result = internals.tree_leaves(function(*inputs, *options))[0]
        found = torch.autograd.grad(result, inputs, gradient.detach(), materialize_grads=True)
    return found if len(found) > 1 else found[0]


def _upsampling(name: str) -> None:
    @kernel(f"{name}_backward")
    def backward(gradient: Tensor, size: list[int], shape: list[int], *rest: Any) -> Tensor:
        return _gradients(name, gradient, [gradient.new_zeros(shape)], size, *rest)


def _of_one_input(name: str) -> None:
    kernel(f"{name}_backward")(lambda gradient, x, *rest: _gradients(name, gradient, [x], *rest))


for _rank, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    _upsampling(f"upsample_nearest{_rank}d")
    _upsampling(f"_upsample_nearest_exact{_rank}d")
    _upsampling(f"upsample_{_linear}{_rank}d")
    _of_one_input(f"replication_pad{_rank}d")
_upsampling("upsample_bicubic2d")
_of_one_input("multi_margin_loss")


@kernel()
def grid_sampler_2d_backward(gradient: Tensor, x: Tensor, grid: Tensor, *options: Any) -> Any:
    return _gradients("grid_sampler_2d", gradient, [x, grid], *options[:-1])


@kernel("_weight_norm_interface_backward")
def weight_norm_backward(gradient: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int) -> Any:
    return _gradients("_weight_norm_interface", gradient, [v, g], dim)


@kernel("_cdist_forward")
def distances(first: Tensor, second: Tensor, order: float, mode: Any = None) -> Tensor:
    return torch.linalg.vector_norm(first.unsqueeze(-2) - second.unsqueeze(-3), order, -1)


@kernel("_cdist_backward")
def distances_backward(
    gradient: Tensor, first: Tensor, second: Tensor, order: float, _: Any
) -> Any:
    first = first.expand(*gradient.shape[:-1], first.shape[-1])
    return _gradients(distances, gradient, [first], second, order)


@kernel("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(table: Tensor, indices: Tensor, offsets: Tensor, *options: Any) -> Any:
    _, mode, _, weights, has_last_offset, padding = options
    count, rows = len(offsets) - has_last_offset, table[indices]
    places = torch.arange(len(indices), device=table.device)
    bags = torch.searchsorted(offsets[:count].long(), places, right=True) - 1
    counted = indices != padding
    sizes = bags.new_zeros(count).index_add_(0, bags, counted.long())
    out, origins = table.new_zeros(count, table.shape[1]), bags.new_zeros(count, table.shape[1])
    if mode == 2:  # The maximum.
        rows, into, sources = rows[counted], bags[counted], indices[counted].long()
        out.index_reduce_(0, into, rows, "amax", include_self=False)
        origins.index_reduce_(0, into, torch.where(rows == out[into], sources[:, None], 0), "amax")
    else:
        factors = counted if weights is None else weights * counted
        out.index_add_(0, bags, rows * factors[:, None])
    if mode == 1:  # The mean.
        out /= sizes.clamp(min=1)[:, None]
    return out, *(each.to(indices.dtype) for each in (bags, sizes, origins))


@kernel("_embedding_bag_backward")
def embedding_bag_backward(gradient: Tensor, indices: Tensor, _: Any, *arguments: Any) -> Any:
    bags, sizes, origins, entries, by_frequency, mode, is_sparse, weights, padding = arguments
    if by_frequency or is_sparse:
        raise NoKernel("there is no kernel for sparse gradients, or for scale_grad_by_freq")
    out = gradient.new_zeros(entries, gradient.shape[1])
    if mode == 2:
        return out.scatter_add_(0, origins.long(), gradient * (sizes > 0)[:, None])
    rows = (gradient / sizes.clamp(min=1)[:, None] if mode == 1 else gradient)[bags]
    factors = indices != padding if weights is None else weights * (indices != padding)
    return out.index_add_(0, indices, rows * factors[:, None])


@kernel("_embedding_bag_per_sample_weights_backward")
def embedding_bag_weights_backward(
    gradient: Tensor, table: Tensor, indices: Tensor, *rest: Any
) -> Any:
    _, bags, _, padding = rest
    return (gradient[bags] * table[indices]).sum(1) * (indices != padding)


@kernel("_fft_c2c")
def fourier(x: Tensor, dims: Sequence[int], scaling: int, is_forward: bool) -> Tensor:
    """By its definition, which takes the square of a row's length in time and memory."""
    for dim in dims:
        count = x.shape[dim]
        places = torch.arange(count, device=x.device)
        angles = (places[:, None] * places % count).double() * (2 * math.pi / count)
        sizes = torch.full_like(angles, count ** (-scaling / 2))
        waves = torch.polar(sizes, -angles if is_forward else angles).to(x.dtype)
        x = (x.movedim(dim, -1) @ waves).movedim(-1, dim)
    return x


@kernel("_fft_r2c")
def fourier_of_real(x: Tensor, dims: Sequence[int], scaling: int, is_halved: bool) -> Tensor:
    whole = fourier(x.to(x.dtype.to_complex()), dims, scaling, True)
    return whole.narrow(dims[-1], 0, x.shape[dims[-1]] // 2 + 1).clone() if is_halved else whole


@kernel("_fft_c2r")
def fourier_to_real(x: Tensor, dims: Sequence[int], scaling: int, length: int) -> Tensor:
    *others, last = dims
    half = fourier(x, others, scaling, False).narrow(last, 0, length // 2 + 1)
    mirrored = half.narrow(last, 1, (length - 1) // 2).flip(last).conj()
    return fourier(torch.cat([half, mirrored], last), [last], scaling, False).real.contiguous()
