"""Where an operator takes more, or less, on a GPU than on the CPU. This holds in both modes."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda.calls import Operator

aten = torch.ops.aten

_forms: dict[str, Callable[..., Any]] = {}
PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "addbmm", "mv", "addmv", "dot", "vdot", "convolution"}
_NARROW = (torch.float16, torch.bfloat16)


def run(operator: Operator, values: Sequence[Any]) -> Any:
    """NotImplemented where the CPU's form is the GPU's too."""
    __tracebackhide__ = True
    if operator.base in PRODUCTS:
        return _product(operator, values)
    function = _forms.get(operator.name)
    is_plain = not operator.outputs and "quantized" not in operator.overload.name()
    return function(*values) if function and is_plain else NotImplemented


def form(*names: str) -> Callable[[Callable[..., Any]], None]:
    return lambda function: _forms.update({f"aten::{name}": function for name in names})


def _product(operator: Operator, values: Sequence[Any]) -> Any:
    __tracebackhide__ = True
    dtype = values[1].dtype
    if not (dtype.is_floating_point or dtype.is_complex) or dtype.itemsize == 1:
        kind = values[1].type().removeprefix("torch.cuda.").removesuffix("Tensor")
        raise NotImplementedError(f"\"{operator.base}_cuda\" not implemented for '{kind}'")
    if "out_dtype" not in operator.names:
        return NotImplemented
    named = dict(zip(operator.names, values, strict=True))
    wanted, out = named.pop("out_dtype"), named.pop("out", None)
    if wanted != dtype and (wanted != torch.float32 or dtype not in _NARROW):
        raise RuntimeError("out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs")
    tensors = [named.pop(name).to(wanted) for name in list(named) if name not in ("alpha", "beta")]
    result = getattr(aten, operator.base)(*tensors, **named)
    return result if out is None else out.resize_(result.shape).copy_(result)


@form("_softmax")
def _softmax(x: Tensor, dim: int, half_to_float: bool) -> Any:
    return aten._softmax(x.float(), dim, False) if half_to_float else NotImplemented


@form("_log_softmax")
def _log_softmax(x: Tensor, dim: int, half_to_float: bool) -> Any:
    return aten._log_softmax(x.float(), dim, False) if half_to_float else NotImplemented


def _narrowing(backward: Callable[..., Tensor]) -> Callable[..., Any]:
    def narrowed(gradient: Tensor, result: Tensor, dim: int, dtype: torch.dtype) -> Any:
        if dtype == gradient.dtype:
            return NotImplemented
        return backward(gradient, result, dim, gradient.dtype).to(dtype)

    return narrowed


form("_softmax_backward_data")(_narrowing(aten._softmax_backward_data))
form("_log_softmax_backward_data")(_narrowing(aten._log_softmax_backward_data))


def _floats(*tensors: Tensor | None) -> list[Tensor | None]:
    return [None if tensor is None else tensor.float() for tensor in tensors]


@form("native_layer_norm")
def _layer_norm(x: Tensor, shape: list[int], weight: Any, bias: Any, epsilon: float) -> Any:
    """Its statistics are float32, and its parameters have the input's type."""
    for parameter in weight, bias:
        if parameter is not None and parameter.dtype != x.dtype:
            raise RuntimeError(f"expected scalar type {x.dtype} but found {parameter.dtype}")
    if x.dtype not in _NARROW:
        return NotImplemented
    result, *statistics = aten.native_layer_norm(x.float(), shape, *_floats(weight, bias), epsilon)
    return result.to(x.dtype), *statistics


@form("native_layer_norm_backward")
def _layer_norm_backward(gradient: Tensor, x: Tensor, shape: list[int], *rest: Any) -> Any:
    if x.dtype not in _NARROW:
        return NotImplemented
    *tensors, wanted = rest
    results = aten.native_layer_norm_backward(
        *_floats(gradient, x), shape, *_floats(*tensors), wanted
    )
    return tuple(each if each is None else each.to(x.dtype) for each in results)


@form("_fused_dropout")
def _fused_dropout(x: Tensor, kept: float, generator: Any) -> tuple[Tensor, Tensor]:
    mask = torch.empty_like(x, dtype=torch.uint8).bernoulli_(kept, generator=generator)
    return x * mask / kept, mask


def _gates(inputs: Tensor, bias: Tensor | None, count: int) -> Sequence[Tensor]:
    return (inputs if bias is None else inputs + bias).chunk(count, 1)


@form("_thnn_fused_lstm_cell")
def _lstm_cell(inputs: Tensor, hidden: Tensor, cell: Tensor, *biases: Any) -> tuple[Tensor, ...]:
    entry, forget, new, out = _gates(inputs + hidden, None if biases[0] is None else sum(biases), 4)
    entry, forget, new, out = entry.sigmoid(), forget.sigmoid(), new.tanh(), out.sigmoid()
    cell = forget * cell + entry * new
    return out * cell.tanh(), cell, torch.cat([entry, forget, new, out], 1)


@form("_thnn_fused_lstm_cell_backward_impl")
def _lstm_cell_backward(
    of_hidden: Any, of_cell: Any, before: Tensor, after: Tensor, gates: Tensor, has_bias: bool
) -> tuple[Tensor | None, ...]:
    of_hidden, of_cell = (torch.zeros_like(after) if g is None else g for g in (of_hidden, of_cell))
    (entry, forget, new, out), squashed = gates.chunk(4, 1), after.tanh()
    of_cell = of_cell + aten.tanh_backward(of_hidden * out, squashed)
    parts = [
        aten.sigmoid_backward(of_cell * new, entry),
        aten.sigmoid_backward(of_cell * before, forget),
        aten.tanh_backward(of_cell * entry, new),
        aten.sigmoid_backward(of_hidden * squashed, out),
    ]
    of_gates = torch.cat(parts, 1)
    return of_gates, of_cell * forget, of_gates.sum(0) if has_bias else None


@form("_thnn_fused_gru_cell")
def _gru_cell(inputs: Tensor, hidden: Tensor, state: Tensor, *biases: Any) -> tuple[Tensor, Tensor]:
    ours, theirs = _gates(inputs, biases[0], 3), _gates(hidden, biases[1], 3)
    reset, update = (ours[0] + theirs[0]).sigmoid(), (ours[1] + theirs[1]).sigmoid()
    new = (ours[2] + reset * theirs[2]).tanh()
    return new + update * (state - new), torch.cat([reset, update, new, state, theirs[2]], 1)


@form("_thnn_fused_gru_cell_backward")
def _gru_cell_backward(gradient: Tensor, kept: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    reset, update, new, state, hidden = kept.chunk(5, 1)
    of_new = aten.tanh_backward(gradient * (1 - update), new)
    of_update = aten.sigmoid_backward(gradient * (state - new), update)
    shared = aten.sigmoid_backward(of_new * hidden, reset), of_update
    of_gates = torch.cat([*shared, of_new], 1), torch.cat([*shared, of_new * reset], 1)
    return *of_gates, gradient * update, *(g.sum(0) if has_bias else None for g in of_gates)
