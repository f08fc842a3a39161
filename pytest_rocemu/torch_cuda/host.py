"""Computes an operator with torch's CPU kernel, in place on device memory."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import torch

from pytest_rocemu.torch_cuda import internals
from pytest_rocemu.torch_cuda.calls import Operator
from pytest_rocemu.torch_cuda.gpu_forms import PRODUCTS
from pytest_rocemu.torch_cuda.memory import HostViews, expect_overwrite, extent
from pytest_rocemu.torch_cuda.randomness import drawing_on_host
from pytest_rocemu.torch_cuda.shaping import out_form_of, shaped
from pytest_rocemu.torch_cuda.transfers import copy_on_host

# A GPU has no kernels for 16-bit floats in these either.
_NEVER_NARROW = re.compile(r"linalg|_fft|special_|cholesky|lu_|triangular|geqrf|ormqr|histc|cdist")
# Beyond this many bytes of input, results are computed in place and not copied in afterwards.
_LARGE = 1 << 20
_FILLS = {"fill", "zero", "normal", "uniform", "random", "bernoulli"}
_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.chalf: torch.cfloat}
_COMPUTED_WIDER = {
    # The CPU sums these in order and in the input's type, so it loses far more than a GPU does.
    **dict.fromkeys(
        ("_softmax", "_log_softmax"),
        dict.fromkeys((torch.float16, torch.bfloat16, torch.float32), torch.float64),
    ),
    # A GPU sums these in float32, and the CPU's 16-bit kernels are up to 70 times slower.
    **dict.fromkeys((*PRODUCTS, "convolution_backward"), _WIDER),
}


def run(operator: Operator, values: Sequence[Any], device: torch.device) -> Any:
    __tracebackhide__ = True
    if operator.name not in _cpu_kernels():
        return _decomposed(operator, values)
    sizes = (tensor.nbytes for _, tensor in operator.tensors_in(values))
    if (
        not operator.written
        and (out_form := out_form_of(operator))
        and max(sizes) > _LARGE
        and not internals.is_overridden(out_form.overload)
    ):
        return run(out_form, [*values, *internals.tree_leaves(shaped(operator, values))], device)
    for index, tensor in operator.tensors_in(values):
        if index in operator.outputs or (operator.base in _FILLS and index in operator.written):
            expect_overwrite(tensor)
    views = operator.placed(operator.mapped(values, HostViews()), "cpu")
    if not operator.is_random:
        result = _call_with_outputs(operator, views)
    else:
        generator = None
        if "generator" in operator.names:
            place = operator.names.index("generator")
            generator, views[place] = views[place], None
        with drawing_on_host(generator, device):
            result = _call_with_outputs(operator, views)
    for index in operator.outputs:
        _take_output(values[index], views[index])
    if operator.returns_written:
        return operator.written_result(values)
    if isinstance(result, torch.Tensor):
        return _uploaded(result, device)
    return internals.tree_map_only(torch.Tensor, lambda each: _uploaded(each, device), result)


@functools.cache
def _cpu_kernels() -> set[str]:
    keys = "CPU", "CompositeExplicitAutograd", "CompositeImplicitAutograd"
    return {name.partition(".")[0] for key in keys for name in internals.registered_for(key)}


def _decomposed(operator: Operator, values: Sequence[Any]) -> Any:
    __tracebackhide__ = True
    if decomposition := internals.decomposition_of(operator.overload):
        return operator(values, decomposition)
    raise NotImplementedError(
        f"{operator.name} exists only as a kernel of a GPU's build of torch, so the emulator "
        "cannot run it. Use the operator that it serves, such as scaled_dot_product_attention."
    )


def _call_with_outputs(operator: Operator, views: list[Any]) -> Any:
    """A view cannot grow, so an output that must gets memory of the host's."""
    __tracebackhide__ = True
    for index in operator.outputs:
        if isinstance(views[index], torch.Tensor) and not views[index].numel():
            views[index] = torch.empty_like(views[index])
    try:
        return _call(operator, views)
    except RuntimeError as error:
        if not (operator.outputs and "not resizable" in str(error)):
            raise
    for index in operator.outputs:
        views[index] = views[index].new_empty(0)
    return _call(operator, views)


def _call(operator: Operator, views: Sequence[Any]) -> Any:
    """The CPU lacks some kernels for 16-bit floats, which a GPU computes in float32."""
    __tracebackhide__ = True
    if wider := _COMPUTED_WIDER.get(operator.base):
        first, *others = {tensor.dtype for _, tensor in operator.tensors_in(views)}
        if first in wider and not others:  # Mixed types are for torch to refuse.
            return _call_widened(operator, views, wider, first)
    try:
        return operator(views)
    except NotImplementedError as error:
        narrow = [t.dtype for _, t in operator.tensors_in(views) if t.dtype in _WIDER]
        if (
            not narrow
            or "not implemented for" not in str(error)
            or _NEVER_NARROW.search(operator.name)
        ):
            raise
    return _call_widened(operator, views, _WIDER, narrow[0])


def _call_widened(
    operator: Operator,
    views: Sequence[Any],
    wider: dict[torch.dtype, torch.dtype],
    narrow: torch.dtype,
) -> Any:
    __tracebackhide__ = True
    wide = operator.mapped(views, lambda tensor: tensor.to(wider.get(tensor.dtype, tensor.dtype)))
    result = operator(wide)
    for (index, view), (_, widened) in zip(*map(operator.tensors_in, (views, wide)), strict=True):
        if index in operator.written and view is not widened:
            view.resize_(widened.shape).copy_(widened)
    return internals.tree_map_only(
        torch.Tensor, lambda t: t.to(narrow) if t.dtype == wider[narrow] else t, result
    )


def _take_output(output: Any, view: Any) -> None:
    if not isinstance(output, torch.Tensor):
        return
    if (output.shape, output.stride()) != (view.shape, view.stride()):
        output.resize_(extent(view) // view.itemsize).as_strided_(view.shape, view.stride())
    if output.data_ptr() != view.data_ptr():
        copy_on_host(output, view)


def _uploaded(result: torch.Tensor, device: torch.device) -> torch.Tensor:
    if result.layout != torch.strided:
        return result.to(device)
    if result.is_quantized or result.is_nested:
        raise NotImplementedError("The emulator's cuda device has no quantized or nested tensors.")
    # Unlike `torch.empty_like`, this works once the GPU has gone, as tensors outlive it.
    uploaded = torch.ops.aten.empty_like.default(result, device=device)
    copy_on_host(uploaded, result)
    return uploaded
