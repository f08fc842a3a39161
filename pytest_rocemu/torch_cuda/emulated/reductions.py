"""Reductions and scans."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda.emulated.launching import Along, c_type, launch, working_type
from pytest_rocemu.torch_cuda.emulated.registry import kernel

Dims = int | Sequence[int] | None

# How two values combine, and the result for none.
_WAYS = {
    "sum": ("total + value", 0),
    "prod": ("total * value", 1),
    "max": ("greatest(total, value)", 0),
    "min": ("least(total, value)", 0),
    "log_sum": ("log_of_sum(total, value)", -math.inf),
}
_LONGEST_LOOP, _ENOUGH_THREADS = 1024, 1024


def axes(x: Tensor, dims: Dims) -> list[int]:
    """All of them, if none is named."""
    named = [dims] if isinstance(dims, int) else dims or range(x.ndim)
    rank = max(x.ndim, 1)
    if outside := [dim for dim in named if not -rank <= dim < rank]:
        raise IndexError(f"Dimension {outside[0]} is out of range, for {x.ndim} dimensions")
    return sorted(dim % rank for dim in named) if x.ndim else []


def reduced(
    way: str,
    x: Tensor,
    dims: Dims,
    dtype: torch.dtype | None = None,
    each: str = "convert<T>(item)",
    finish: str = "total",
    **others: Any,
) -> Tensor:
    """It keeps the dimensions. `each` makes a `T` of `item`, which is number `k` of `count`.

    `others` are numbers, or tensors with the result's shape.
    """
    dtype, gone = dtype or x.dtype, axes(x, dims)
    kept = [axis for axis in range(x.ndim) if axis not in gone]
    count, outer = math.prod(x.shape[axis] for axis in gone), [x.shape[axis] for axis in kept]
    shape = [1 if axis in gone else size for axis, size in enumerate(x.shape)]
    out = x.new_empty(shape, dtype=dtype)
    if not count:
        return out.fill_(math.nan if "count" in finish else _WAYS[way][1])
    rows = x.permute(*kept, *gone).reshape(*outer, count) if x.ndim else x.view(1)
    operands = {n: v.reshape(*outer, 1) if isinstance(v, Tensor) else v for n, v in others.items()}
    operands["count"] = count
    # Threads share a long row, and a second launch combines their totals.
    wanted = max(_ENOUGH_THREADS // max(out.numel(), 1), 64 if rows.stride(-1) == 1 else 1)
    parts = max(1, min(wanted, count // 4), count // _LONGEST_LOOP) if count > 64 else 1
    totals = x.new_empty((*outer, parts), dtype=working_type(dtype))
    _combine(way, rows, totals, each, operands)
    if parts == 1 and finish == "total" and totals.dtype == dtype:
        return totals.view(shape)
    _combine(way, totals, out.view(*outer, 1), "item", operands, finish)
    return out


def _combine(
    way: str, rows: Tensor, out: Tensor, each: str, operands: dict[str, Any], finish: str = "total"
) -> None:
    body = f"""
        auto read = [&](long k) {{ auto item = row[k * step]; return T({each}); }};
        T total = read(part);
        for (long k = part + parts; k < length; k += parts) {{
          T value = read(k);
          total = {_WAYS[way][0]};
        }}
        put(out, {finish});
    """
    geometry = {"step": rows.stride(-1), "length": rows.shape[-1], "parts": out.shape[-1]}
    launch(
        way,
        out.dtype,
        out.shape,
        body,
        out=out,
        row=rows[..., :1],
        part=Along(-1),
        **geometry,
        **operands,
    )


def _rounded_to(dtype: torch.dtype) -> str:
    return f"convert<T>(convert<{c_type(dtype)}>(item))"


def _accumulating(way: str, finish: str = "total") -> Callable[..., Tensor]:
    def reduce(x: Tensor, dims: Dims, keeps: bool, dtype: Any, *, out: Tensor) -> Tensor:
        return reduced(way, x, dims, out.dtype, _rounded_to(out.dtype), finish).view(out.shape)

    return reduce


kernel("sum")(_accumulating("sum"))
kernel("prod")(_accumulating("prod"))
kernel("mean")(_accumulating("sum", "total / T(count)"))


@kernel("prod.")
def product_of_all(x: Tensor, dtype: torch.dtype | None) -> Tensor:
    return x.flatten().prod(0, dtype=dtype)


def _extreme(way: str) -> None:
    @kernel(f"a{way}")
    def value(x: Tensor, dims: Dims, keeps: bool, *, out: Tensor) -> Tensor:
        return reduced(way, x, dims).view(out.shape)

    @kernel(f"{way}.")
    def value_of_all(x: Tensor) -> Tensor:
        return getattr(x, f"a{way}")()

    @kernel(f"{way}.dim")
    def value_and_place(x: Tensor, dim: Dims, keeps: bool, *, out: Sequence[Tensor]) -> Any:
        best = reduced(way, x, dim)
        each = "item == *best || item != item ? k : count"
        return best.view(out[0].shape), reduced("min", x, dim, torch.int64, each, best=best).view(
            out[0].shape
        )

    @kernel(f"arg{way}")
    def place(x: Tensor, dim: Dims, keeps: bool, *, out: Tensor) -> Tensor:
        return value_and_place(x, dim, keeps, out=[out])[1]


_extreme("max")
_extreme("min")


def _logical(way: str, of_none: bool) -> Callable[..., Tensor]:
    def reduce(x: Tensor, dims: Dims = None, keeps: bool = False, *, out: Tensor) -> Tensor:
        if dims == []:
            return out.copy_(x != 0)
        if not x.numel():
            return out.fill_(of_none)
        return reduced(way, x, dims, out.dtype, "convert<bool>(item)").view(out.shape)

    return reduce


kernel("any")(_logical("max", False))
kernel("all")(_logical("min", True))


def moments(x: Tensor, dims: Dims, correction: float = 0) -> tuple[Tensor, Tensor]:
    """The variance and the mean, in the working type."""
    dtype = working_type(x.dtype)
    mean = reduced("sum", x, dims, dtype, finish="total / count")
    square = "(convert<T>(item) - *mean) * (convert<T>(item) - *mean)"
    finish = "total / T(fmax(count - correction, 0))"
    return reduced(
        "sum", x, dims, dtype, square, finish, mean=mean, correction=float(correction)
    ), mean


def _spread(name: str) -> None:
    @kernel(f"{name}_mean")
    def with_mean(x: Tensor, dims: Dims, correction: Any, keeps: bool) -> tuple[Tensor, ...]:
        if not (x.is_floating_point() or x.is_complex()):
            raise RuntimeError("std and var only support floating point and complex dtypes")
        correction = 1 if correction is None else correction
        if x.is_complex():
            real, imaginary = (moments(part, dims, correction) for part in (x.real, x.imag))
            spread, mean = real[0] + imaginary[0], torch.complex(real[1], imaginary[1])
        else:
            spread, mean = moments(x, dims, correction)
        results = (spread.sqrt() if name == "std" else spread).to(x.real.dtype), mean.to(x.dtype)
        return tuple(each if keeps else each.squeeze(axes(x, dims)) for each in results)

    kernel(name)(lambda *arguments: with_mean(*arguments)[0])


_spread("var")
_spread("std")


@kernel("linalg_vector_norm", "norm")
def vector_norm(x: Tensor, order: Any, dims: Dims, *rest: Any, out: Tensor) -> Tensor:
    order, size = 2.0 if order is None else float(order), "magnitude(convert<T>(item))"
    x = x.abs() if x.is_complex() else x
    way, each, finish = {
        0: ("sum", f"{size} != 0", "total"),
        1: ("sum", size, "total"),
        2: ("sum", f"{size} * {size}", "sqrt(total)"),
        math.inf: ("max", size, "total"),
        -math.inf: ("min", size, "total"),
    }.get(order, ("sum", f"pow({size}, T(order))", "pow(total, T(1 / order))"))
    return reduced(way, x, dims, out.dtype, each, finish, order=order).view(out.shape)


@kernel()
def equal(x: Tensor, y: Tensor) -> bool:
    return x.shape == y.shape and bool((x == y).all())


@kernel("_assert_async")
def assert_true(x: Tensor, message: str = "") -> None:
    launch("assert", x.dtype, x.shape, "assert(convert<bool>(*x));", x=x)


def scanned(way: str, x: Tensor, dim: int, out: Tensor) -> Tensor:
    """Long rows are scanned in pieces, so that there are threads enough."""
    axes(x, dim)
    if not x.numel():
        return out
    rows, results = (torch.atleast_1d(tensor).movedim(dim, -1) for tensor in (x, out))
    length = rows.shape[-1]
    piece = length if length <= 256 else math.isqrt(length)
    shape = *rows.shape[:-1], -(-length // piece)
    totals = x.new_empty(shape, dtype=working_type(out.dtype))
    body = f"""
        T total = is_last && part ? before[-1] : T(identity);
        for (long k = part * piece; k < min(length, (part + 1) * piece); k++) {{
          auto item = row[k * step];
          T value = {_rounded_to(out.dtype)};
          total = {_WAYS[way][0]};
          if (is_last) put(out + k * out_step, total);
        }}
        if (!is_last) *totals = total;
    """
    operands = {"row": rows[..., :1], "step": rows.stride(-1), "length": length, "piece": piece}
    operands |= {"out": results[..., :1], "out_step": results.stride(-1), "part": Along(-1)}
    operands |= {"totals": totals, "before": totals, "identity": float(_WAYS[way][1])}
    if shape[-1] > 1:
        launch(f"scan_{way}", out.dtype, shape, body, **operands, is_last=False)
        operands["before"] = scanned(way, totals, -1, torch.empty_like(totals))
    launch(f"scan_{way}", out.dtype, shape, body, **operands, is_last=True)
    return out


@kernel()
def cumsum(x: Tensor, dim: int, dtype: Any, *, out: Tensor) -> Tensor:
    return scanned("sum", x, dim, out)


@kernel()
def cumprod(x: Tensor, dim: int, dtype: Any, *, out: Tensor) -> Tensor:
    return scanned("prod", x, dim, out)


@kernel("_logcumsumexp")
def log_cumulative_sum(x: Tensor, dim: int) -> Tensor:
    return scanned("log_sum", x, dim, x.new_empty(x.shape))


def _running(comparison: str) -> Callable[..., None]:
    def extreme(x: Tensor, values: Tensor, places: Tensor, dim: int) -> None:
        x, values, places = (torch.atleast_1d(t).movedim(dim, -1) for t in (x, values, places))
        body = f"""
            for (long k = 0, best = 0; k < length; k++) {{
              T value = x[k * step];
              if (value != value || value {comparison} T(x[best * step])) best = k;
              values[k * value_step] = x[best * step], places[k * place_step] = best;
            }}
        """
        steps = {
            "step": x.stride(-1),
            "value_step": values.stride(-1),
            "place_step": places.stride(-1),
        }
        rows = {"x": x[..., 0], "values": values[..., 0], "places": places[..., 0]}
        launch("running_extreme", x.dtype, x.shape[:-1], body, length=x.shape[-1], **rows, **steps)

    return extreme


kernel("_cummax_helper")(_running(">="))
kernel("_cummin_helper")(_running("<="))
