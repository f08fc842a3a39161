"""Convolutions, and pooling, made of views, products and reductions."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pytest_rocemu.torch_cuda.emulated.launching import working_type
from pytest_rocemu.torch_cuda.emulated.products import product
from pytest_rocemu.torch_cuda.emulated.registry import kernel

aten = torch.ops.aten
Sizes = Sequence[int]


class Window(NamedTuple):
    """It slides over a tensor's last dimensions."""

    size: Sizes
    stride: Sizes
    padding: Sizes
    dilation: Sizes

    @classmethod
    def of(
        cls, rank: int, size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes = (1,)
    ) -> "Window":
        return cls(
            *(
                list(each) * (rank // len(each))
                for each in (size, stride or size, padding, dilation)
            )
        )

    def spans(self, places: Sizes) -> list[int]:
        """How much it covers, padding included, in so many places."""
        return [(n - 1) * s + (k - 1) * d + 1 for n, k, s, _, d in zip(places, *self, strict=True)]

    def padded(self, x: Tensor, places: Sizes, value: float = 0) -> Tensor:
        sides = zip(self.padding, self.spans(places), x.shape[-len(places) :], strict=True)
        widths = [(before, span - before - size) for before, span, size in sides]
        return functional.pad(
            x, [width for pair in reversed(widths) for width in pair], value=value
        )

    def view(self, padded: Tensor, places: Sizes) -> Tensor:
        """Its last dimensions become the offset within the window, and then the window's place."""
        rank = len(places)
        steps = padded.stride()[-rank:]
        scaled = [
            a * b for by in (self.dilation, self.stride) for a, b in zip(steps, by, strict=True)
        ]
        return padded.as_strided(
            (*padded.shape[:-rank], *self.size, *places), (*padded.stride()[:-rank], *scaled)
        )

    def over(self, x: Tensor, places: Sizes, value: float = 0) -> Tensor:
        """The same, with one dimension for the offsets."""
        rank = len(places)
        return self.view(self.padded(x, places, value), places).flatten(-2 * rank, -rank - 1)

    def summed(self, pieces: Tensor, extents: Sizes) -> Tensor:
        """The transpose of `over`."""
        rank = len(extents)
        places, outer = pieces.shape[-rank:], pieces.shape[: -rank - 1]
        total = pieces.new_zeros((*outer, *self.spans(places)))
        view = self.view(total, places)
        for piece, offset in zip(
            pieces.unbind(-rank - 1), itertools.product(*map(range, self.size)), strict=True
        ):
            view[(slice(None),) * len(outer) + offset].add_(piece)
        sides = zip(self.padding, total.shape[-rank:], extents, strict=True)
        widths = [(-before, size + before - span) for before, span, size in sides]
        return functional.pad(total, [width for pair in reversed(widths) for width in pair])


def _by_group(x: Tensor, groups: int) -> Tensor:
    """From [batch, channel, offset, *place] to [group, channel and offset, batch and place]."""
    rows = x.shape[1] // groups * x.shape[2]
    return x.movedim(0, 2).reshape(groups, rows, len(x) * math.prod(x.shape[3:]))


def _by_batch(x: Tensor, batch: int, channels: int, offsets: int, places: Sizes) -> Tensor:
    return x.view(channels, offsets, batch, *places).movedim(2, 0)


def _filters(weight: Tensor, groups: int) -> Tensor:
    return weight.reshape(groups, len(weight) // groups, math.prod(weight.shape[1:]))


def _correlated(x: Tensor, weight: Tensor, window: Window, groups: int, places: Sizes) -> Tensor:
    total = product(_filters(weight, groups), _by_group(window.over(x, places), groups))
    return _by_batch(total, len(x), len(weight), 1, places)[:, :, 0]


def _spread(x: Tensor, weight: Tensor, window: Window, groups: int, extents: Sizes) -> Tensor:
    pieces = product(_filters(weight, groups).mT, _by_group(x[:, :, None], groups))
    channels, offsets = weight.shape[1] * groups, math.prod(window.size)
    return window.summed(_by_batch(pieces, len(x), channels, offsets, x.shape[2:]), extents)


@kernel()
def convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Tensor:
    stride, padding, dilation, transposed, _, groups = options
    tensors = (None if each is None else each.to("meta") for each in (x, weight, bias))
    shape = aten.convolution(*tensors, *options).shape
    if x.shape[1] != (len(weight) if transposed else weight.shape[1] * groups):
        raise RuntimeError(
            f"A weight of size {list(weight.shape)} does not fit input{list(x.shape)}"
        )
    if min(padding) < 0:
        raise RuntimeError("negative padding is not supported")
    window = Window.of(x.ndim - 2, weight.shape[2:], stride, padding, dilation)
    total = (_spread if transposed else _correlated)(x, weight, window, groups, shape[2:])
    out = x.new_empty(shape)
    return out.copy_(total if bias is None else total + bias.view(-1, *[1] * (x.ndim - 2)))


@kernel()
def convolution_backward(gradient: Tensor, x: Tensor, weight: Tensor, _: Any, *options: Any) -> Any:
    stride, padding, dilation, transposed, _, groups, wanted = options
    window = Window.of(x.ndim - 2, weight.shape[2:], stride, padding, dilation)
    small, large = (x, gradient) if transposed else (gradient, x)

    def of_weight() -> Tensor:
        pieces = _by_group(window.over(large, small.shape[2:]), groups)
        return product(_by_group(small[:, :, None], groups), pieces.mT).view(weight.shape)

    parts = (
        lambda: (_correlated if transposed else _spread)(
            gradient, weight, window, groups, x.shape[2:]
        ),
        of_weight,
        lambda: gradient.sum([0, *range(2, x.ndim)]),
    )
    pairs = zip(parts, wanted, strict=True)
    return tuple(
        part().to(x.dtype).contiguous() if is_wanted else None for part, is_wanted in pairs
    )


def _max_pool(rank: int) -> None:
    name = f"max_pool{rank}d_with_indices"

    @kernel(name)
    def pool(x: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
        places = getattr(aten, name)(x.to("meta"), *options)[0].shape[-rank:]
        window, extents = Window.of(rank, *options[:4]), x.shape[-rank:]
        values, offsets = window.over(x, places, -math.inf).max(-rank - 1, keepdim=True)
        numbers = torch.arange(math.prod(extents), device=x.device).view(extents)
        origins = window.over(numbers, places).expand(*x.shape[:-rank], -1, *places)
        return values.squeeze(-rank - 1), origins.gather(-rank - 1, offsets).squeeze(-rank - 1)

    @kernel(f"{name}_backward", f"adaptive_max_pool{rank}d_backward")
    def backward(gradient: Tensor, x: Tensor, *options: Any) -> Tensor:
        origins, rows = options[-1].flatten(-rank), x.new_zeros(x.shape).flatten(-rank)
        return rows.scatter_add_(-1, origins, gradient.flatten(-rank)).view(x.shape)


def _average_pool(rank: int) -> None:
    def divisors(x: Tensor, places: Sizes, options: Sequence[Any]) -> Any:
        window, (_, counts_padding, divisor) = Window.of(rank, *options[:3]), options[3:]
        extents = x.shape[-rank:]
        if counts_padding:
            extents = [size + 2 * p for size, p in zip(extents, window.padding, strict=True)]
            window = window._replace(padding=[0] * rank)
        return divisor or window.over(x.new_ones(extents, dtype=torch.int32), places).sum(0)

    @kernel(f"avg_pool{rank}d")
    def pool(x: Tensor, *options: Any, out: Tensor) -> Tensor:
        places, window = out.shape[-rank:], Window.of(rank, *options[:3])
        total = window.over(x, places).sum(-rank - 1, dtype=working_type(x.dtype))
        return out.copy_(total / divisors(x, places, options))

    @kernel(f"avg_pool{rank}d_backward")
    def backward(gradient: Tensor, x: Tensor, *options: Any) -> Tensor:
        places, window = gradient.shape[-rank:], Window.of(rank, *options[:3])
        shares = (gradient / divisors(x, places, options)).unsqueeze(-rank - 1)
        pieces = shares.expand(*x.shape[:-rank], math.prod(window.size), *places)
        return window.summed(pieces, x.shape[-rank:])


def _shares(size: int, count: int, like: Tensor) -> Tensor:
    """The matrix of an adaptive average, from `size` elements to `count`."""
    places, bins = (torch.arange(n, device=like.device) for n in (size, count))
    first, end = bins * size // count, -(-(bins + 1) * size // count)
    return ((places[:, None] >= first) & (places[:, None] < end)).to(like.dtype) / (end - first)


def _adaptive(x: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    for matrix in matrices:
        x = x.movedim(-len(matrices), -1) @ matrix
    return x


@kernel("_adaptive_avg_pool3d", "adaptive_avg_pool3d")
def adaptive_average(x: Tensor, sizes: Sizes) -> Tensor:
    return _adaptive(x, [_shares(*pair, x) for pair in zip(x.shape[-3:], sizes, strict=True)])


def _adaptive_backward(rank: int) -> Callable[..., Tensor]:
    def backward(gradient: Tensor, x: Tensor) -> Tensor:
        pairs = zip(x.shape[-rank:], gradient.shape[-rank:], strict=True)
        return _adaptive(gradient, [_shares(*pair, x).t() for pair in pairs])

    return backward


def _adaptive_max_pool(rank: int) -> None:
    @kernel(f"adaptive_max_pool{rank}d")
    def pool(x: Tensor, sizes: Sizes) -> tuple[Tensor, Tensor]:
        extents = x.shape[-rank:]
        origins = torch.arange(math.prod(extents), device=x.device).view(extents).expand(x.shape)
        for dim in range(-1, -rank - 1, -1):
            inside = _shares(x.shape[dim], sizes[dim], x.float()).t() > 0
            rows = x.movedim(dim, -1).unsqueeze(-2)
            values, places = torch.where(inside, rows, -math.inf).max(-1)
            x, origins = values.movedim(-1, dim), origins.gather(dim, places.movedim(-1, dim))
        return x.contiguous(), origins


for _rank in (2, 3):
    _max_pool(_rank)
    _average_pool(_rank)
    _adaptive_max_pool(_rank)
    kernel(f"_adaptive_avg_pool{_rank}d_backward")(_adaptive_backward(_rank))
