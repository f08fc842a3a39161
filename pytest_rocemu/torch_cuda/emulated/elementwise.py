"""Operators that compute each element from the same element of their inputs."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda import memory
from pytest_rocemu.torch_cuda.calls import Operator
from pytest_rocemu.torch_cuda.emulated.expressions import EXPRESSIONS
from pytest_rocemu.torch_cuda.emulated.launching import Along, c_type, launch, working_type
from pytest_rocemu.torch_cuda.emulated.registry import NoKernel, kernel

__all__ = ["EXPRESSIONS", "check_cast", "check_place", "computed", "run"]


def run(operator: Operator, inputs: Sequence[Any], out: Tensor | None, resizes: bool) -> Tensor:
    """`operator` is the form that returns a new tensor."""
    __tracebackhide__ = True
    # The CPU's kernel knows the result's type, and which arguments to refuse.
    samples = operator.mapped(inputs, lambda t: _sample(t.dtype, t.ndim > 0) if t.is_cuda else t)
    try:
        dtype = common = operator(samples).dtype
    except RuntimeError as error:
        if str(error) != "ZeroDivisionError":  # Only the CPU refuses an integer divisor of 0.
            raise
        dtype = common = torch.result_type(*samples[:2])
    named = dict(zip(operator.names, inputs, strict=True))
    operands = {n: v for n, v in named.items() if v is not None and not isinstance(v, str)}
    tensors = [value for value in operands.values() if isinstance(value, Tensor) and value.is_cuda]
    if dtype == torch.bool or (tensors[0].is_complex() and not dtype.is_complex):
        first, *others = operands.values()
        common = torch.result_type(first, others[-1]) if others else first.dtype
    shape = torch.broadcast_tensors(*tensors)[0].shape
    if out is None:
        like = next((t for t in tensors if t.shape == shape), tensors[0].expand(shape))
        out = torch.empty_like(like, dtype=dtype)
    else:
        check_cast(dtype, out.dtype)
        check_place(out.resize_(shape) if resizes and out.shape != shape else out, shape, tensors)
    expression = EXPRESSIONS[operator.base]
    if not isinstance(expression, str):
        expression = expression(common, **named)
    _fill(operator.base, out, common, expression, operands, rounds_numbers=dtype == torch.bool)
    return out


def computed(name: str, expression: str, like: Tensor, **operands: Any) -> Tensor:
    """A new tensor with the shape and the type of `like`. Its operands keep their precision."""
    out = torch.empty_like(like)
    _fill(name, out, working_type(like.dtype), expression, operands)
    return out


def check_cast(dtype: torch.dtype, to: torch.dtype) -> None:
    __tracebackhide__ = True
    if not torch.can_cast(dtype, to):
        raise RuntimeError(f"result type {dtype} can't be cast to the desired output type {to}")


@functools.cache
def _sample(dtype: torch.dtype, has_dimensions: bool) -> Tensor:
    return torch.ones((1,) * has_dimensions, dtype=dtype, device="cpu")


def _fill(
    name: str,
    out: Tensor,
    dtype: torch.dtype,
    expression: str,
    operands: dict[str, Any],
    rounds_numbers: bool = False,
) -> None:
    """Positions are taken in the order of `out`'s memory."""
    __tracebackhide__ = True
    shape, order = out.shape, sorted(range(out.ndim), key=out.stride, reverse=True)
    arrange: Callable[[Tensor], Tensor] = lambda tensor: tensor  # noqa: E731
    if not out.is_contiguous():
        arrange = lambda tensor: tensor.expand(shape).permute(order)  # noqa: E731
    lines, given = [], {}
    for operand, value in operands.items():
        if isinstance(value, Tensor) and value.is_cuda:
            given[f"{operand}_"], read = arrange(value), f"convert<{c_type(dtype)}>(*{operand}_)"
        else:
            given[f"{operand}_"] = _number(
                value.item() if isinstance(value, Tensor) else value, dtype
            )
            read = f"convert<{c_type(dtype)}>({operand}_)" if rounds_numbers else f"{operand}_"
        lines.append(f"T {operand} = convert<T>({read});")
    out = arrange(out)
    launch(name, dtype, out.shape, f"{' '.join(lines)} put(out, {expression});", out=out, **given)


def _number(value: complex, dtype: torch.dtype) -> complex:
    """`x * 2` and `x * 2.0` are one kernel."""
    if dtype.is_complex:
        return complex(value)
    return float(value.real) if dtype.is_floating_point else value


def check_place(out: Tensor, shape: Sequence[int], inputs: Sequence[Tensor]) -> None:
    __tracebackhide__ = True
    if out.shape != shape:
        raise RuntimeError(
            f"output with shape {list(out.shape)} doesn't match the broadcast shape {list(shape)}"
        )
    if not out.numel():
        return
    if any(size > 1 and not step for size, step in zip(shape, out.stride(), strict=True)):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a "
            "single memory location. Please clone() the tensor before performing the operation."
        )
    if any(_overlaps_in_part(tensor, out) for tensor in inputs):
        raise RuntimeError(
            "unsupported operation: some elements of the input tensor and the written-to tensor "
            "refer to a single memory location. Please clone() the tensor before performing the "
            "operation."
        )


def _overlaps_in_part(first: Tensor, second: Tensor) -> bool:
    """Like torch, we judge only tensors without gaps."""
    distance = first.data_ptr() - second.data_ptr()
    if not -first.nbytes < distance < second.nbytes:
        return False
    if any(memory.extent(each) != each.nbytes for each in (first, second)):
        return False
    is_laid_alike = first.stride() == second.stride() or (
        first.is_contiguous() and second.is_contiguous()
    )
    return bool(distance) or first.nbytes != second.nbytes or not is_laid_alike


@kernel()
def copy(to: Tensor, source: Tensor, non_blocking: bool) -> Tensor:
    check_place(to, to.shape, [source.expand(to.shape)])
    value = "conjugate(source)" if to.is_conj() != source.is_conj() else "source"
    if to.is_neg() != source.is_neg():
        value = f"-{value}"
    if value == "source" and to.dtype == source.dtype and to.itemsize <= 8:  # Bit for bit.
        bits = getattr(torch, f"int{8 * to.itemsize}")
        sides = [torch.empty(0, dtype=bits, device=to.device) for _ in range(2)]
        for side, t in zip(sides, (to, source), strict=True):
            side.set_(t.untyped_storage(), t.storage_offset(), t.shape, t.stride())
        _fill("copy", sides[0], bits, value, {"source": sides[1]})
    else:
        _fill("copy", to, source.dtype, value, {"source": source})
    return to


@kernel()
def zero(x: Tensor) -> Tensor:
    return x.fill_(0)


@kernel()
def fill(x: Tensor, value: Any) -> Tensor:
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError("fill_ only supports 0-dimension value tensor")
    if not (isinstance(value, Tensor) and value.is_cuda):
        value = torch.empty((), dtype=x.dtype, device="cpu").fill_(value)
    # Unlike other operators, it may write an element twice.
    once = x.as_strided(
        [size if step else min(size, 1) for size, step in zip(x.shape, x.stride(), strict=True)],
        x.stride(),
    )
    _fill("fill", once, x.dtype, "value", {"value": value})
    return x


@kernel("complex")
def complex_(real: Tensor, imaginary: Tensor) -> Tensor:
    if real.dtype != imaginary.dtype or not real.is_floating_point():
        raise RuntimeError(
            f"Expected two float tensors of one type: {real.dtype}, {imaginary.dtype}"
        )
    pairs = torch.stack(torch.broadcast_tensors(real, imaginary), -1)
    return torch.view_as_complex(pairs)


@kernel()
def polar(size: Tensor, angle: Tensor) -> Tensor:
    return torch.complex(size * angle.cos(), size * angle.sin())


@kernel()
def arange(start: Any, end: Any, step: Any, *, out: Tensor) -> Tensor:
    if not step or not math.isfinite(end - start) or (end - start) * step < 0:
        raise RuntimeError("upper bound and lower bound inconsistent with step sign")
    if not out.is_floating_point():
        start, end, step = (
            (int(n) for n in (start, end, step)) if out.dtype == torch.int64 else (start, end, step)
        )
    is_exact = all(isinstance(number, int) for number in (start, end, step))
    count = -((start - end) // step) if is_exact else math.ceil((end - start) / step)
    kind = float if out.is_floating_point() else int
    body = "put(out, start + step * element);"
    if out.numel() != count:
        out.resize_(count)
    launch("arange", out.dtype, out.shape, body, out=out, start=kind(start), step=kind(step))
    return out


@kernel()
def linspace(start: Any, end: Any, steps: int, *, out: Tensor) -> Tensor:
    if out.is_complex():
        start, end = complex(start), complex(end)
        real = linspace(start.real, end.real, steps, out=out.real.new_empty(0))
        return torch.complex(real, linspace(start.imag, end.imag, steps, out=real.new_empty(0)))
    if not out.is_floating_point():
        start, end = int(start), int(end)
    body = """
        double step = (end - start) / max(count - 1, 1l);
        bool is_early = element < max(count / 2, 1l);
        put(out, is_early ? start + step * element : end - step * (count - 1 - element));
    """
    ends = {"start": float(start), "end": float(end)}
    launch("linspace", out.dtype, [steps], body, out=out.resize_(steps), count=steps, **ends)
    return out


@kernel()
def logspace(start: Any, end: Any, steps: int, base: float, *, out: Tensor) -> Tensor:
    if out.is_complex():
        raise NoKernel("there is no kernel for complex numbers")
    if not out.is_floating_point():
        start, end = int(start), int(end)
    exponents = torch.linspace(start, end, steps, dtype=torch.float64, device=out.device)
    return (base**exponents).to(out.dtype)


@kernel()
def eye(rows: int, columns: int | None = None, *, out: Tensor) -> Tensor:
    if min(rows, columns or 0) < 0:
        raise RuntimeError(f"n and m must be greater or equal to 0, got {rows} and {columns}")
    out.resize_(rows, rows if columns is None else columns).zero_().diagonal().fill_(1)
    return out


def _triangle(comparison: str) -> Callable[..., Tensor]:
    def triangle(x: Tensor, diagonal: int, *, out: Tensor) -> Tensor:
        body = f"put(out, column - row {comparison} diagonal ? convert<T>(*x) : T(0));"
        places = {"row": Along(-2), "column": Along(-1)}
        launch("triangle", x.dtype, x.shape, body, out=out, x=x, diagonal=diagonal, **places)
        return out

    return triangle


kernel("tril")(_triangle("<="))
kernel("triu")(_triangle(">="))


@kernel()
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    fractions, exponents = torch.empty_like(x), torch.empty_like(x, dtype=torch.int32)
    body = "put(fraction, frexp(convert<T>(*x), exponent));"
    launch("frexp", x.dtype, x.shape, body, x=x, fraction=fractions, exponent=exponents)
    return fractions, exponents
