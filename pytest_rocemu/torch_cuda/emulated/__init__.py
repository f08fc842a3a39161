"""Runs torch's operators as HIP kernels, which are compiled for each operator and its types.

An operator with no kernel of its own is made of others, by torch's decomposition of it.
"""

import functools
import inspect
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from pytest_rocemu.torch_cuda import internals
from pytest_rocemu.torch_cuda.calls import Operator, operator_named
from pytest_rocemu.torch_cuda.emulated import (  # noqa: F401  # Importing them registers them.
    composed,
    elementwise,
    indexing,
    normalizing,
    products,
    reductions,
    sampling,
    sorting,
    training,
    windows,
)
from pytest_rocemu.torch_cuda.emulated.registry import KERNELS, NoKernel
from pytest_rocemu.torch_cuda.shaping import out_form_of, shaped

# A decomposition may call its own operator for a simpler case, or for ever.
_MOST_REPEATS = 8


class _State(threading.local):
    def __init__(self) -> None:
        self.decomposing: list[Callable[..., Any]] = []


_state = _State()


def run(operator: Operator, values: Sequence[Any], device: torch.device) -> Any:
    __tracebackhide__ = True
    values = [
        v.resolve_conj().resolve_neg() if _is_read(operator, i, v) else v
        for i, v in enumerate(values)
    ]
    inputs = [value for index, value in enumerate(values) if index not in operator.outputs]
    written = operator.written_result(values) if operator.returns_written else None
    plain = _plain_form(operator)
    function = KERNELS.get(_overload_name(plain or operator)) or KERNELS.get(operator.base)
    if not function and plain and operator.base in elementwise.EXPRESSIONS:
        return elementwise.run(plain, inputs, written, resizes=bool(operator.outputs))
    if function:
        for place in (values[index] for index in operator.outputs):
            elementwise.check_place(place, place.shape, [t for _, t in operator.tensors_in(values)])
        out = shaped(plain, inputs) if plain and out_form_of(plain) else written
        result = function(*inputs, **{"out": out} if "out" in _keywords(function) else {})
    else:
        result = _decomposed(operator, values, plain, inputs)
    return result if written is None else _delivered(result, written)


def _is_read(operator: Operator, index: int, value: object) -> bool:
    """A copy heeds the flags of both its sides by itself."""
    return (
        isinstance(value, torch.Tensor)
        and index not in operator.written
        and operator.base != "copy"
    )


def _overload_name(operator: Operator) -> str:
    return f"{operator.base}.{internals.schema_of(operator.overload).overload_name}"


@functools.cache
def _keywords(function: Callable[..., Any]) -> list[str]:
    return inspect.getfullargspec(function).kwonlyargs


@functools.cache
def _plain_form(operator: Operator) -> Operator | None:
    """The overload that takes the same inputs and returns new tensors."""
    if not operator.returns_written:
        return operator

    def inputs(each: Operator) -> list[tuple[str, str]]:
        return [(p.name, str(p.type)) for p in each.parameters if not p.is_out]

    base = operator.base.replace("__i", "__")
    packet = getattr(torch.ops.aten, base, None)
    forms = (
        operator_named(f"aten::{base}.{name}") for name in (packet.overloads() if packet else ())
    )
    return next((f for f in forms if not f.written and inputs(f) == inputs(operator)), None)


def _decomposed(
    operator: Operator, values: Sequence[Any], plain: Operator | None, inputs: Sequence[Any]
) -> Any:
    __tracebackhide__ = True
    for form, given in (plain, inputs), (operator, values):
        decomposition = form and internals.decomposition_of(form.overload)
        if form and decomposition and _state.decomposing.count(decomposition) < _MOST_REPEATS:
            _state.decomposing.append(decomposition)
            try:
                result = form(form.mapped(given, _as_number), decomposition)
            finally:
                _state.decomposing.pop()
            if result is not NotImplemented:
                return internals.tree_map_only(torch.Tensor, _unshared(form, given), result)
    raise NoKernel(f"there is no kernel for {operator.name}")


def _as_number(tensor: torch.Tensor) -> Any:
    return tensor.item() if tensor.is_cpu and not tensor.ndim else tensor


def _unshared(operator: Operator, values: Sequence[Any]) -> Callable[[torch.Tensor], torch.Tensor]:
    """A decomposition may return a view of an input, where a kernel makes a tensor of its own."""
    taken = {
        t.untyped_storage().data_ptr()
        for i, t in operator.tensors_in(values)
        if i not in operator.written
    }
    return lambda t: t.clone() if t.untyped_storage().data_ptr() in taken else t


def _delivered(result: Any, written: Any) -> Any:
    pairs = zip(*map(internals.tree_leaves, (result, written)), strict=True)
    for value, place in pairs:
        if value is not place:
            elementwise.check_cast(value.dtype, place.dtype)
            (place if place.shape == value.shape else place.resize_(value.shape)).copy_(value)
    return written
