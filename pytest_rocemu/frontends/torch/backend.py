"""`torch.compile(backend="rocemu")`, which PyTorch finds by its entry point."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import fx

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.frontends.torch import TorchDevice
from pytest_rocemu.frontends.torch.regions import compile_region
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.targets import Target, find_target


def rocemu(
    graph: fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Runs on `options["target"]`, the active `TorchDevice` or the enclosing `rocemu run`'s GPU.

    `mode` tunes PyTorch's default backend, and means nothing here.
    """
    options = options or {}
    if unknown := options.keys() - {"target"}:
        raise RocemuError(f"The rocemu backend's only option is 'target', not {sorted(unknown)}.")
    target = find_target(options["target"]) if options else None
    return compile_region(graph, examples, functools.partial(_find_device, target))


def _find_device(target: Target | None) -> TorchDevice:
    for device in reversed(TorchDevice.active):
        if target in (None, device.target):
            return device
    if target:
        return _lasting_device(target)
    if machine := Machine.inherited():
        return _lasting_device(machine.target)
    raise RocemuError(
        "The rocemu backend has no GPU. Use the rocemu_torch fixture, pass "
        "options={'target': 'gfx950'} to torch.compile, or start with `rocemu run`."
    )


@functools.cache
def _lasting_device(target: Target) -> TorchDevice:
    return TorchDevice(target)
