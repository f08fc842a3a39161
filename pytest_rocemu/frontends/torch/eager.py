"""Sends the operators of CPU tensors to the cuda device, and brings their results back."""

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

aten = torch.ops.aten

# These allocate, move bytes or read a tensor's description. A GPU computes nothing for them either.
_NO_ARITHMETIC = {
    aten._local_scalar_dense,
    aten._pin_memory,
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
    """It acts at the times when `applies` says so."""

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
        if not _is_for_the_cpu(args, kwargs):
            with self._device.emulating():
                return func(*args, **kwargs)
        with self:
            # In inference mode, composites such as `to` get here whole, and pose as views.
            if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        if _computes_nothing(func, args, kwargs):
            return func(*args, **kwargs)
        name, device = schema_of(func).name, self._device
        with device.operator_range(name), without_dispatch_modes():
            if device.policy.names(name):
                device.fall_back(name, "It was asked to.")
                return func(*args, **kwargs)
            try:
                with device.emulating():
                    return _on_the_gpu(func, args, kwargs)
            except NotImplementedError as error:
                device.fall_back(
                    name, f"{name} cannot run on the GPU: {str(error).splitlines()[0]}"
                )
            return func(*args, **kwargs)


def _is_for_the_cpu(args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    leaves = pytree.tree_leaves((args, kwargs))
    places = [leaf.device for leaf in leaves if isinstance(leaf, torch.Tensor)]
    return all(
        place.type == "cpu" for place in (*places, kwargs.get("device") or torch.device("cpu"))
    )


def _computes_nothing(func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    if func is aten.copy_.default:
        return args[0].dtype == getattr(args[1], "dtype", None)
    if func is aten._to_copy.default:
        return kwargs.get("dtype") in (None, args[0].dtype)
    return (
        func.is_view
        or torch.Tag.inplace_view in func.tags
        or func.overloadpacket in _NO_ARITHMETIC
        or func.namespace in ("prim", "profiler", "c10d")
    )


def _on_the_gpu(func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    __tracebackhide__ = True
    schema = schema_of(func)
    names = [argument.name for argument in schema.arguments]
    copies: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def upload(value: Any) -> Any:
        if isinstance(value, torch.Generator):
            seed = int(torch.randint(1 << 62, (), generator=value))
            return torch.Generator("cuda").manual_seed(seed)
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) not in copies:
            copies[id(value)] = value, value.cuda()
        return copies[id(value)][1]

    sent, named = pytree.tree_map(upload, (args, kwargs))
    if "device" in names:
        named = named | {"device": torch.device("cuda"), "pin_memory": False}
    result = func(*sent, **named)
    given = dict(zip(names, args, strict=False)) | kwargs
    written = [argument.name for argument in schema.arguments if argument.is_write]
    if func is aten.native_batch_norm.default and given["training"]:  # Its schema does not say so.
        written += ["running_mean", "running_var"]
    for tensor in pytree.tree_leaves([given.get(name) for name in written]):
        if tensor is not None:
            _, copy = copies[id(tensor)]
            (tensor if tensor.shape == copy.shape else tensor.resize_(copy.shape)).copy_(copy)
    originals = {id(copy): original for original, copy in copies.values()}
    return pytree.tree_map_only(
        torch.Tensor, lambda t: originals[id(t)] if id(t) in originals else t.cpu(), result
    )
