"""The mode in which each operator is compiled and dispatched by itself."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

from pytest_rocemu.frontends.torch.internals import (
    OpOverload,
    TorchDispatchMode,
    pytree,
    schema_of,
    without_dispatch_modes,
)
from pytest_rocemu.frontends.torch.operators import OperatorDevice
from pytest_rocemu.frontends.torch.tensors import describe
from pytest_rocemu.frontends.torch.tracing import Unsupported

aten = torch.ops.aten

# These allocate, move bytes or read a tensor's description. A GPU computes nothing for them either.
_NO_ARITHMETIC = {
    aten._local_scalar_dense,
    aten._unsafe_view,
    aten.clone,
    aten.empty,
    aten.empty_like,
    aten.empty_permuted,
    aten.empty_strided,
    aten.is_pinned,
    aten.is_same_size,
    aten.is_set_to,
    aten.lift_fresh_copy,
    aten.new_empty,
    aten.new_empty_strided,
    aten.resize_,
    aten.set_,
    aten.unsafe_split,
    aten.unsafe_split_with_sizes,
}


class EagerMode(TorchDispatchMode):
    """Sends operators to `device`, at the times when `applies` says so."""

    def __init__(self, device: OperatorDevice, applies: Callable[[], bool] = lambda: True) -> None:
        super().__init__()
        self._device = device
        self._applies = applies

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Otherwise `torch.compile` compiles nothing while this mode is on."""
        return True

    def __torch_dispatch__(
        self, func: OpOverload, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        __tracebackhide__ = True
        kwargs = kwargs or {}
        if not self._applies():
            return func(*args, **kwargs)
        with self:
            # In inference mode, composites such as `to` get here whole, and pose as views.
            if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                return result
            if func is aten.equal.default:
                return args[0].shape == args[1].shape and (args[0] == args[1]).all().item()
        if _computes_nothing(func, args, kwargs):
            return func(*args, **kwargs)
        name = schema_of(func).name
        with self._device.operator_range(name):
            try:
                return _run(self._device, func, args, kwargs)
            except Unsupported as error:
                call = f"{name}({', '.join(map(describe, pytree.tree_leaves(args)))})"
                self._device.fall_back(name, f"{call} cannot run on the GPU: {error}")
            with without_dispatch_modes():
                return func(*args, **kwargs)


def _computes_nothing(func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    if func is aten.copy_.default:
        return args[0].dtype == getattr(args[1], "dtype", None)
    if func is aten._to_copy.default:
        return kwargs.get("dtype") in (None, args[0].dtype)
    return (
        func.is_view
        or torch.Tag.inplace_view in func.tags
        or func.overloadpacket in _NO_ARITHMETIC
        or func.namespace in ("prim", "profiler")
    )


def _run(
    device: OperatorDevice, func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    __tracebackhide__ = True
    _size_empty_outputs(func, args, kwargs)
    result = device.run(func, args, kwargs, name=func.overloadpacket.__name__)
    schema = schema_of(func)
    given = dict(zip((argument.name for argument in schema.arguments), args, strict=False)) | kwargs
    written = [given[argument.name] for argument in schema.arguments if argument.is_write]
    # `add_` and `add(out=...)` return the very tensors that they write.
    if schema.returns and all(returned.alias_info for returned in schema.returns):
        return written[0] if len(schema.returns) == 1 else tuple(written)
    return result


def _size_empty_outputs(func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """An `out=` tensor with no elements takes the result's shape."""
    outputs = [argument.name for argument in schema_of(func).arguments if argument.is_out]
    empty = [name for name in outputs if torch.is_tensor(kwargs[name]) and not kwargs[name].numel()]
    if empty:
        shapes, named = pytree.tree_map_only(torch.Tensor, lambda t: t.to("meta"), (args, kwargs))
        with contextlib.suppress(NotImplementedError):  # Tracing then says why.
            func(*shapes, **named)
        for name in empty:
            kwargs[name].resize_(named[name].shape)
