"""Run AMD GPU machine code without a GPU."""

import importlib
from typing import TYPE_CHECKING, Any

from pytest_rocemu.errors import CompileError, KernelFault, OutOfMemory, RocemuError

if TYPE_CHECKING:
    from pytest_rocemu.device.records import Dispatch
    from pytest_rocemu.library.buffer import Buffer
    from pytest_rocemu.library.device import Device
    from pytest_rocemu.library.module import Kernel, Module
    from pytest_rocemu.library.node import Node
    from pytest_rocemu.targets import Target

__all__ = [
    "Buffer",
    "CompileError",
    "Device",
    "Dispatch",
    "Kernel",
    "KernelFault",
    "Module",
    "Node",
    "OutOfMemory",
    "RocemuError",
    "Target",
]

# Imported on first use: pytest loads this package in every project that has it installed.
_HOMES = {
    "Buffer": "library.buffer",
    "Device": "library.device",
    "Dispatch": "device.records",
    "Kernel": "library.module",
    "Module": "library.module",
    "Node": "library.node",
    "Target": "targets",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
