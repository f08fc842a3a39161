"""Borrows the code with which torch checks an operator's arguments and makes its empty results."""

import functools
import threading
from collections.abc import Sequence
from typing import Any

from pytest_rocemu.torch_cuda import internals
from pytest_rocemu.torch_cuda.calls import Operator, operator_named
from pytest_rocemu.torch_cuda.catalog import operators_with_gpu_kernels


class _Shaping(threading.local):
    base: str | None = None


_shaping = _Shaping()


@functools.cache
def out_form_of(operator: Operator) -> Operator | None:
    """None unless torch has such code for it."""
    name = operators_with_gpu_kernels().get(operator.overload.name())
    return operator_named(f"aten::{name}") if name else None


def shaped(operator: Operator, values: Sequence[Any]) -> Any:
    """That code goes on to call the `out=` form, which then does nothing."""
    __tracebackhide__ = True
    key, out_form = "CompositeExplicitAutogradNonFunctional", out_form_of(operator)
    outer, _shaping.base = _shaping.base, out_form.base if out_form else None
    try:
        return operator(values, functools.partial(internals.call_kernel, operator.overload, key))
    finally:
        _shaping.base = outer


def is_only_shaping(operator: Operator) -> bool:
    return _shaping.base == operator.base and bool(operator.outputs)
