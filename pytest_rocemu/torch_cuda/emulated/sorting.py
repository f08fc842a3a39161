"""Sorting, searching, and the operators that are made of them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda.emulated.launching import Along, launch
from pytest_rocemu.torch_cuda.emulated.registry import kernel

aten = torch.ops.aten

# A pass of a merge sort: each element finds its place among those of the neighbouring run.
_MERGE = """
    long first = place & -2 * run, middle = min(first + run, length);
    bool is_right = place >= middle;
    long start = is_right ? first : middle, low = start;
    long high = is_right ? middle : min(middle + run, length);
    T own = convert<T>(values[place]);
    while (low < high) {
      long probe = (low + high) / 2;
      T other = convert<T>(values[probe]);
      T left = is_right ? other : own, right = is_right ? own : other;
      bool swaps = descending ? precedes(left, right) : precedes(right, left);
      if (swaps != is_right) low = probe + 1; else high = probe;
    }
    long to = place - (is_right ? middle - first : 0) + low - start;
    new_values[to] = values[place], new_origins[to] = origins[place];
"""
_SEARCH = """
    long low = 0, high = length;
    T own = convert<T>(*value);
    while (low < high) {
      long probe = (low + high) / 2;
      T other = convert<T>(row[probe]);
      if (right ? !(other > own) : !(other >= own)) low = probe + 1; else high = probe;
    }
    *out = low;
"""


@kernel()
def sort(x: Tensor, stable: Any, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    values = torch.atleast_1d(x).movedim(dim, -1).clone(memory_format=torch.contiguous_format)
    length, run = values.shape[-1], 1
    origins = torch.arange(length, device=x.device).expand(values.shape).contiguous()
    while run < length:
        rows = {"values": values, "origins": origins}
        values, origins = torch.empty_like(values), torch.empty_like(origins)
        rows |= {"new_values": values, "new_origins": origins}
        starts = {name: tensor[..., :1] for name, tensor in rows.items()}
        numbers = {"length": length, "run": run, "descending": descending}
        launch("merge", x.dtype, values.shape, _MERGE, place=Along(-1), **starts, **numbers)
        run *= 2
    return values.movedim(-1, dim).reshape(x.shape), origins.movedim(-1, dim).reshape(x.shape)


def _ranked(x: Tensor, dim: int, start: int, count: int, descending: bool = False) -> list[Tensor]:
    results = x.sort(dim=dim, descending=descending, stable=True)
    return [(each.narrow(dim, start, count) if x.ndim else each).contiguous() for each in results]


@kernel()
def topk(x: Tensor, k: int, dim: int, largest: bool, is_sorted: bool) -> Any:
    return tuple(_ranked(x, dim, 0, k, largest))


@kernel()
def kthvalue(x: Tensor, k: int, dim: int, keeps: bool) -> Any:
    if not 1 <= k <= torch.atleast_1d(x).shape[dim]:
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {dim}")
    return tuple(each if keeps else each.squeeze(dim) for each in _ranked(x, dim, k - 1, 1))


def _median(name: str) -> None:
    @kernel(f"{name}.dim")
    def along(x: Tensor, dim: int, keeps: bool) -> Any:
        numbers = (x == x).sum(dim, keepdim=True)
        place = (numbers - 1).clamp(min=0) // 2
        if name == "median":  # The first NaN, if there is one.
            place = torch.where(numbers < torch.atleast_1d(x).shape[dim], numbers, place)
        results = (each.gather(dim, place) for each in x.sort(dim=dim, stable=True))
        return tuple(each if keeps else each.squeeze(dim) for each in results)

    @kernel(f"{name}.")
    def of_all(x: Tensor) -> Tensor:
        return along(x.flatten(), 0, False)[0] if x.numel() else x.new_full((), torch.nan)


_median("median")
_median("nanmedian")


@kernel()
def searchsorted(
    rows: Tensor, x: Any, is_int32: bool, right: bool, side: Any, sorter: Any
) -> Tensor:
    dtype = torch.result_type(rows, x)
    x = torch.as_tensor(x, dtype=dtype, device=rows.device)
    if rows.ndim > 1 and rows.shape[:-1] != x.shape[:-1]:
        raise RuntimeError(
            "torch.searchsorted(): the first N-1 dimensions of the tensors must match"
        )
    rows = (rows if sorter is None else rows.gather(-1, sorter)).contiguous()
    out = x.new_zeros(x.shape, dtype=torch.int32 if is_int32 else torch.int64)
    if rows.numel():
        numbers = {"length": rows.shape[-1], "right": right or side == "right"}
        row = rows[..., :1] if rows.ndim > 1 else rows[0]
        launch("search", dtype, x.shape, _SEARCH, out=out, value=x, row=row, **numbers)
    return out


@kernel()
def bucketize(x: Any, boundaries: Tensor, is_int32: bool, right: bool) -> Tensor:
    if boundaries.ndim != 1:
        raise RuntimeError("boundaries tensor must be 1 dimension")
    return searchsorted(boundaries, x, is_int32, right, None, None)


def _runs(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each run of equal rows once, the run of each row, and the runs' lengths."""
    starts = rows.new_ones(len(rows), dtype=torch.bool)
    differences = rows[1:] != rows[:-1]
    starts[1:] = differences.flatten(1).any(1) if rows.ndim > 1 else differences
    edges = torch.cat([starts, starts.new_ones(1)]).nonzero()[:, 0]
    return rows[starts], starts.cumsum(0) - 1, edges.diff()


def _asked_for(results: Sequence[Tensor], inverse: bool, counts: bool) -> tuple[Tensor, ...]:
    pairs = zip(results, (True, inverse, counts), strict=True)
    return tuple(result if wanted else result.new_empty(0) for result, wanted in pairs)


@kernel()
def unique_consecutive(x: Tensor, inverse: bool, counts: bool, dim: int | None) -> Any:
    if dim is not None:
        values, *rest = _runs(x.movedim(dim, 0))
        return values.movedim(0, dim), *rest
    values, runs, lengths = _runs(x.flatten())
    return _asked_for((values, runs.view(x.shape), lengths), inverse, counts)


@kernel()
def unique_dim(x: Tensor, dim: int, is_sorted: bool, inverse: bool, counts: bool) -> Any:
    rows = x.movedim(dim, 0)
    order = torch.arange(len(rows), device=x.device)
    for column in reversed(rows[..., None].flatten(1).unbind(1)):
        order = order[column[order].argsort(stable=True)]
    values, runs, lengths = _runs(rows[order])
    return values.movedim(0, dim), torch.empty_like(runs).scatter_(0, order, runs), lengths


@kernel("_unique2")
def unique(x: Tensor, is_sorted: bool, inverse: bool, counts: bool) -> Any:
    values, runs, lengths = unique_dim(x.flatten(), 0, True, True, True)
    return _asked_for((values, runs.view(x.shape), lengths), inverse, counts)


@kernel("_unique")
def unique_without_counts(x: Tensor, is_sorted: bool, inverse: bool) -> Any:
    return unique(x, is_sorted, inverse, False)[:2]


@kernel()
def histc(x: Tensor, bins: int, low: float, high: float) -> Tensor:
    if low == high and x.numel():
        low, high = x.min().item(), x.max().item()
    if low == high:
        low, high = low - 1, high + 1
    inside = x[(x >= low) & (x <= high)]
    places = ((inside - low) * bins / (high - low)).long().clamp(max=bins - 1)
    return places.bincount(minlength=bins).to(x.dtype)


@kernel()
def mode(x: Tensor, dim: int, keeps: bool) -> Any:
    values, origins = (
        each.contiguous() for each in torch.atleast_1d(x).movedim(dim, -1).sort(stable=True)
    )
    ends = torch.searchsorted(values, values, right=True)
    commonest = (ends - torch.searchsorted(values, values)).argmax(-1, keepdim=True)
    last = ends.gather(-1, commonest) - 1
    results = (each.gather(-1, last).movedim(-1, dim) for each in (values, origins))
    return tuple(each if keeps and x.ndim else each.squeeze(dim) for each in results)
