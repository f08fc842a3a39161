"""Operators that move elements. Most work out offsets from indices, and then fetch or deposit."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda.emulated.launching import Along, launch
from pytest_rocemu.torch_cuda.emulated.reductions import axes
from pytest_rocemu.torch_cuda.emulated.registry import kernel

_DEPOSITS: dict[str | None, str] = {
    None: "value",
    **dict.fromkeys(("sum", "add", "mean"), "convert<T>(old) + value"),
    **dict.fromkeys(("prod", "multiply"), "convert<T>(old) * value"),
    "amax": "greatest(convert<T>(old), value)",
    "amin": "least(convert<T>(old), value)",
}


def _offsets(x: Tensor, dim: int, index: Tensor, wraps: bool = False) -> Tensor:
    """An index that is out of range fails an assertion, as it does on a GPU."""
    if index.dtype not in (torch.int64, torch.int32) and index.numel():
        raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
    body = """
        long index = *given + (wraps && *given < 0 ? size : 0);
        assert(0 <= index && index < size && "index out of bounds");
        *out = index * step;
    """
    out = index.new_empty(index.shape, dtype=torch.int64)
    bounds = {"size": x.shape[dim], "step": x.stride(dim), "wraps": wraps}
    launch("check_index", index.dtype, index.shape, body, out=out, given=index, **bounds)
    return out


def _fetched(starts: Tensor, offsets: Tensor) -> Tensor:
    out = starts.new_empty(starts.shape)
    launch(
        "fetch",
        out.dtype,
        out.shape,
        "*out = start[*offset];",
        out=out,
        start=starts,
        offset=offsets,
    )
    return out


def _deposit(starts: Tensor, offsets: Tensor, values: Tensor, how: str | None = None) -> None:
    if values.dtype != starts.dtype:
        raise RuntimeError(f"Expected the source to have {starts.dtype}, but it has {values.dtype}")
    body = f"""
        T value = convert<T>(*values);
        update(start + *offset, [&](auto old) {{ return {_DEPOSITS[how]}; }});
    """
    launch("deposit", starts.dtype, starts.shape, body, start=starts, offset=offsets, values=values)


def _along(x: Tensor, dim: int, index: Tensor, wraps: bool = False) -> tuple[Tensor, Tensor]:
    """The starts and offsets of an index that has a value for every position."""
    x, index = torch.atleast_1d(x, index)
    offsets = _offsets(x, dim, index, wraps)
    strides = [0 if axis == dim % x.ndim else step for axis, step in enumerate(x.stride())]
    return _starts(x, index.shape, strides), offsets


def _starts(x: Tensor, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
    return x.as_strided(shape, strides) if x.numel() else x.new_empty(shape)


def _slices(x: Tensor, dim: int, index: Tensor, wraps: bool = False) -> tuple[Tensor, Tensor]:
    """The same for an index that picks whole slices."""
    if index.ndim > 1:
        raise IndexError("Index is supposed to be a vector")
    x = torch.atleast_1d(x)
    (dim,) = axes(x, dim)
    offsets = _offsets(x, dim, index, wraps).view(-1, *[1] * (x.ndim - dim - 1))
    shape, strides = list(x.shape), list(x.stride())
    shape[dim], strides[dim] = index.numel(), 0
    return _starts(x, shape, strides), offsets


def _advanced(x: Tensor, indices: Sequence[Tensor | None]) -> tuple[Tensor, Tensor]:
    """The same for NumPy's advanced indexing."""
    chosen: dict[int, Tensor] = {}
    dim = 0
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        if index is not None and is_mask and index.shape != x.shape[dim : dim + index.ndim]:
            raise IndexError(
                f"The shape of the mask {list(index.shape)} does not match the shape of the "
                f"indexed tensor {list(x.shape)} at index {dim}"
            )
        for part in index.nonzero().unbind(1) if index is not None and is_mask else [index]:
            if part is not None:
                chosen[dim] = part.to(x.device)
            dim += 1
    first, *others = (_offsets(x, dim, index, wraps=True) for dim, index in chosen.items())
    offsets = sum(others, first)
    rest = [axis for axis in range(x.ndim) if axis not in chosen]
    split = min(chosen) if max(chosen) - min(chosen) < len(chosen) else 0
    shape, strides = [x.shape[axis] for axis in rest], [x.stride(axis) for axis in rest]
    shape[split:split], strides[split:split] = offsets.shape, [0] * offsets.ndim
    return _starts(x, shape, strides), offsets.view((*offsets.shape, *[1] * (len(rest) - split)))


@kernel()
def index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return _fetched(*_advanced(x, indices))


@kernel("_index_put_impl")
def index_put(
    x: Tensor, indices: Sequence[Any], values: Tensor, adds: bool, unsafe: bool
) -> Tensor:
    starts, offsets = _advanced(x, indices)
    _deposit(starts, offsets, values.to(x.device).expand(starts.shape), "sum" if adds else None)
    return x


@kernel()
def gather(x: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    return (
        _fetched(*_along(x, dim, index)).view(index.shape)
        if index.numel()
        else x.new_empty(index.shape)
    )


@kernel()
def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    result = _fetched(*_slices(x, dim, index))
    return result if x.ndim else result.view(())


@kernel()
def take(x: Tensor, index: Tensor) -> Tensor:
    return x.flatten()[index.flatten()].view(index.shape)


@kernel()
def put(x: Tensor, index: Tensor, source: Tensor, adds: bool) -> Tensor:
    return x.flatten().index_put([index.flatten()], source.flatten(), adds).view(x.shape)


def _scattered(
    place: Any,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Any,
    how: str | None,
    includes_self: bool = True,
) -> Tensor:
    """`place` is `_along` or `_slices`."""
    out = x.clone()
    if not index.numel():
        return out
    starts, offsets = place(out, dim, index)
    if not isinstance(source, Tensor):
        source = x.new_full((), source)
    elif source.ndim:
        source = source[tuple(map(slice, starts.shape))]
    if not includes_self:
        # Of the values that meet in a place, any one can start a maximum or a minimum.
        first = {"sum": 0, "mean": 0, "prod": 1}.get(how or "")
        _deposit(starts, offsets, source if first is None else x.new_full((), first))
    _deposit(starts, offsets, source, how)
    if how != "mean":
        return out
    counts = _scattered(place, torch.full_like(x, includes_self), dim, index, 1, "sum").clamp_(
        min=1
    )
    return out.div_(counts, rounding_mode=None if x.is_floating_point() else "floor")


@kernel("scatter", "scatter_reduce")
def scatter(
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Any,
    how: str | None = None,
    includes_self: bool = True,
) -> Tensor:
    return _scattered(_along, x, dim, index, source, how, includes_self)


@kernel()
def scatter_add(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _scattered(_along, x, dim, index, source, "sum")


@kernel("index_reduce", "index_copy")
def index_reduce(
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    how: str | None = None,
    includes_self: bool = True,
) -> Tensor:
    return _scattered(_slices, x, dim, index, source, how, includes_self)


@kernel()
def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any) -> Tensor:
    scaled = source if alpha == 1 else (source * alpha).to(x.dtype)
    return _scattered(_slices, x, dim, index, scaled, "sum")


@kernel()
def index_fill(x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    _deposit(*_slices(x, dim, index, wraps=True), x.new_empty(()).fill_(value))
    return x


@kernel()
def nonzero(x: Tensor) -> Tensor:
    flags = (x != 0).flatten()
    ends = flags.cumsum(0)
    places = ends.new_empty(int(ends[-1]) if x.numel() else 0)
    body = "if (*flag) places[*end - 1] = element;"
    if places.numel():
        launch("nonzero", torch.int64, flags.shape, body, flag=flags, end=ends, places=places[0])
    columns = places.new_empty((x.ndim, len(places)))
    for dim in reversed(range(x.ndim)):
        columns[dim], places = places % max(x.shape[dim], 1), places // max(x.shape[dim], 1)
    return columns.t()


@kernel()
def nonzero_static(x: Tensor, size: int, fill_value: int) -> Tensor:
    found = x.nonzero()[:size]
    return torch.cat([found, found.new_full((size - len(found), x.ndim), fill_value)])


@kernel()
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    if mask.dtype != torch.bool:
        raise RuntimeError("masked_select: expected BoolTensor for mask")
    x, mask = torch.broadcast_tensors(torch.atleast_1d(x), mask)
    return x[mask]


@kernel()
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    if mask.dtype != torch.bool:
        raise RuntimeError("masked_scatter_ only supports boolean masks")
    places = torch.atleast_1d(mask.expand(x.shape)).nonzero().unbind(1)
    torch.atleast_1d(x).index_put_(places, source.flatten()[: len(places[0])])
    return x


@kernel()
def cat(tensors: Sequence[Tensor], dim: int, *, out: Tensor) -> Tensor:
    start = 0
    for tensor in tensors:
        if tensor.numel():
            out.narrow(dim, start, tensor.shape[dim]).copy_(tensor)
            start += tensor.shape[dim]
    return out


@kernel()
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    x = x.clone()
    for dim in axes(x, dims) if dims else ():
        source, x = x, torch.empty_like(x)
        body = "*out = source[(last - 2 * place) * step];"
        numbers = {"last": x.shape[dim] - 1, "step": source.stride(dim)}
        launch("flip", x.dtype, x.shape, body, out=x, source=source, place=Along(dim), **numbers)
    return x


@kernel("repeat_interleave")
def repeated_places(repeats: Tensor, size: int | None) -> Tensor:
    ends = repeats.cumsum(0)
    size = (int(ends[-1]) if len(ends) else 0) if size is None else size
    places = torch.arange(size, device=ends.device)
    return torch.searchsorted(ends, places, right=True).to(repeats.dtype)


@kernel()
def bincount(x: Tensor, weights: Tensor | None, least: int) -> Tensor:
    size = max(int(x.max()) + 1 if x.numel() else 0, least)
    if weights is None:
        weights = torch.ones_like(x, dtype=torch.int64)
    elif weights.dtype != torch.float32:
        weights = weights.double()
    return weights.new_zeros(size).index_add_(0, x.long(), weights)
