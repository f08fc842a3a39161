"""The functions of `shim.cpp`. Importing this builds it, if need be, and loads it."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from pytest_rocemu.device.memory_files import memory_file
from pytest_rocemu.torch_cuda.building import shim_for

_address = ctypes.c_void_p
Allocate = ctypes.CFUNCTYPE(
    None, ctypes.c_size_t, ctypes.c_int, ctypes.POINTER(_address), _address, ctypes.c_size_t
)


def _load() -> ctypes.PyDLL:
    code = shim_for(Path(torch.__file__).parent)
    # It stays open: the loader would take a later file with this number for the same library.
    descriptor = memory_file("rocemu-torch-shim")
    os.write(descriptor, code)
    return ctypes.PyDLL(f"/proc/self/fd/{descriptor}")


_library = _load()


def _function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    function = _library[f"rocemu_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


install = _function("install", None, Allocate)
borrow = _function("borrow", None, ctypes.c_char_p, ctypes.c_uint16, ctypes.c_uint16)
set_gpus = _function("set_gpus", None, ctypes.c_int)
device = _function("device", ctypes.c_int)
exchange_device = _function("exchange_device", ctypes.c_int, ctypes.c_int)
stream = _function("stream", ctypes.c_int64, ctypes.c_int)
set_stream = _function("set_stream", None, ctypes.c_int, ctypes.c_int64)
take_garbage = _function("take_garbage", _address)
swap_bytes = _function("swap_bytes", None, _address, _address)
mark_as_number = _function("mark_as_number", None, _address)
record_calls = _function("record_calls", None)
open_call = _function("open_call", ctypes.c_char_p, ctypes.c_size_t)
# Without Python's lock, which the new threads need in order to start.
start_autograd = ctypes.CFUNCTYPE(None)(("rocemu_start_autograd", _library))
