"""The one way in for torch's own operators on cuda tensors."""

import contextlib
import functools
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from pytest_rocemu.library.gpus import current_gpus
from pytest_rocemu.library.torch_policy import EMULATED, HOST, counts, current_policy
from pytest_rocemu.torch_cuda import (
    attention,
    emulated,
    gpu_forms,
    graphs,
    host,
    internals,
    shim,
    transfers,
)
from pytest_rocemu.torch_cuda.calls import Operator, operator_named
from pytest_rocemu.torch_cuda.catalog import operators_with_gpu_kernels, shared_sparse_kernels
from pytest_rocemu.torch_cuda.descriptions import describe
from pytest_rocemu.torch_cuda.shaping import is_only_shaping
from pytest_rocemu.torch_cuda.untraced import untraced

# These only describe tensors or call other operators, so the CPU's kernels serve as they are.
_DESCRIPTIVE = {
    f"aten::{name}"
    for name in (
        *("as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex"),
        *("set_.source_Storage", "set_.source_Storage_storage_offset", "set_.source_Tensor"),
        *("is_set_to", "_to_sparse", "_to_sparse.sparse_dim"),
    )
}
_IN_THE_SHIM = {"aten::empty.memory_format", "aten::empty_strided"}
# These would otherwise reach past the dispatcher, for the kernels and libraries of a GPU's build.
_TAKEN_OVER = {
    f"aten::{name}"
    for name in (
        "convolution",
        "convolution_backward",
        "_copy_from",
        "mode.values",
        "conj_physical_",
    )
}


class _Running(threading.local):
    mode: str | None = None
    """That of the operator which is calling others."""


_running = _Running()
_registered: set[str] = set()


@functools.cache
def _operators() -> set[str]:
    names = {*operators_with_gpu_kernels(), *_TAKEN_OVER, *transfers.PLAIN} - _IN_THE_SHIM
    # Those that a GPU's build only makes faster need nothing in the others.
    composites = internals.registered_for("CompositeImplicitAutograd")
    return names - (composites - internals.registered_for("CUDA"))


def register_operators() -> None:
    """A user's own kernel for CUDA stays on top, and ours follows once that has gone."""
    if not (missing := _operators() - _registered):
        return
    missing -= internals.overridden_by_users()
    composites = internals.registered_for("CompositeExplicitAutograd") - _TAKEN_OVER
    composites -= internals.registered_for("CPU")
    with warnings.catch_warnings(action="ignore"):  # That kernels of the CUDA build are replaced.
        if not _registered:
            attention.choose_the_plain_form()
            for name, layout in shared_sparse_kernels():
                _borrow(name, f"{layout}CPU", f"{layout}CUDA")
        for name in missing:
            if name in _DESCRIPTIVE:
                _borrow(name, "CPU", "CUDA")
            elif name in composites:
                _borrow(name, "CompositeExplicitAutograd", "CUDA")
            else:
                internals.register(name, functools.partial(_enter, name))
    _registered.update(missing)


def _borrow(name: str, *keys: str) -> None:
    shim.borrow(name.encode(), *map(internals.key_number, keys))


@untraced
def _enter(name: str, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    if name == "aten::_copy_from":  # The shim calls it for the work of `copy_`.
        name, args = "aten::copy_", (args[1], args[0], *args[2:])
    operator = operator_named(name)
    with internals.BelowAutograd():
        values = operator.bind(args, kwargs)
        if is_only_shaping(operator):
            return operator.written_result(values)
        if plain := transfers.PLAIN.get(name):
            return plain(*values)
        if name == "aten::copy_" and transfers.copied_by_engine(*values):
            return values[0]
        device = values[0].device if name == "aten::copy_" else operator.device_of(values)
        if not _running.mode and (capture := graphs.current_capture()):
            return _capture(capture, operator, values, device)
        return _perform(operator, values, device)


def _perform(operator: Operator, values: Sequence[Any], device: torch.device) -> Any:
    __tracebackhide__ = True
    outer, previous = _running.mode, shim.exchange_device(device.index)
    try:
        if outer:
            return _run(outer, operator, values, device)
        policy = current_policy()
        watch = policy.watch if policy.mode == EMULATED else None
        with watch(operator.name) if watch else contextlib.nullcontext():
            return _run_by_policy(operator, values, device)
    finally:
        _running.mode = outer
        shim.exchange_device(previous)


def _run_by_policy(operator: Operator, values: Sequence[Any], device: torch.device) -> Any:
    __tracebackhide__ = True
    policy = current_policy()
    if policy.mode == EMULATED and current_gpus():
        if policy.names(operator.name):
            policy.fall_back(operator.name, "It was asked to.")
        else:
            try:
                result = _run(EMULATED, operator, values, device)
            except emulated.NoKernel as error:
                arguments = ", ".join(map(describe, internals.tree_leaves(values)))
                reason = f"{operator.name}({arguments}) cannot run on the emulator: {error}"
                policy.fall_back(operator.name, reason)
            else:
                counts[EMULATED] += 1
                return result
    counts[HOST] += 1
    return _run(HOST, operator, values, device)


def _run(mode: str, operator: Operator, values: Sequence[Any], device: torch.device) -> Any:
    __tracebackhide__ = True
    _running.mode = mode
    if (result := gpu_forms.run(operator, values)) is not NotImplemented:
        return result
    return (emulated if mode == EMULATED else host).run(operator, values, device)


def _capture(
    capture: graphs.Capture, operator: Operator, values: Sequence[Any], device: torch.device
) -> Any:
    """The results get their memory now, and their values on each replay."""
    __tracebackhide__ = True

    def as_meta(tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(tensor, device="meta") if tensor.is_cuda else tensor

    shapes = operator.placed(operator.mapped(values, as_meta), "meta")
    try:
        shaped = operator(shapes)
    except NotImplementedError:
        graphs.refuse_while_capturing(operator.name)
    for index in operator.outputs:
        values[index].resize_(shapes[index].shape)
    frozen = operator.mapped(values, lambda tensor: tensor.detach() if tensor.is_cuda else tensor)
    if operator.returns_written:
        capture.add(functools.partial(_replay, operator, frozen, device, []))
        return operator.written_result(values)
    results = internals.tree_map_only(
        torch.Tensor, lambda tensor: torch.empty_like(tensor, device=device), shaped
    )
    places = [each if each is None else each.detach() for each in internals.tree_leaves(results)]
    capture.add(functools.partial(_replay, operator, frozen, device, places))
    return results


def _replay(
    operator: Operator, values: Sequence[Any], device: torch.device, places: Sequence[Any]
) -> None:
    with internals.BelowAutograd():
        results = internals.tree_leaves(_perform(operator, values, device))
        for place, result in zip(places, results, strict=False):
            if place is not None and result is not None:
                transfers.copy_on_host(place, result)
