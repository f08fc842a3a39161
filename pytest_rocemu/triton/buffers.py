"""Making Triton choose the code for a buffer that it would choose for a tensor."""

import contextlib
import copy
import importlib
from collections.abc import Iterator
from typing import Any

from triton.backends.amd.compiler import HIPBackend

from pytest_rocemu.library.buffer import Buffer
from pytest_rocemu.triton.patching import replaced

_jit: Any = importlib.import_module("triton.runtime.jit")
_specialize = _jit.native_specialize_impl
_is_within_2gb = HIPBackend.is_within_2gb


@contextlib.contextmanager
def buffers_as_tensors() -> Iterator[None]:
    with (
        replaced(HIPBackend, is_within_2gb=staticmethod(_fits_buffer_instructions)),
        replaced(_jit, native_specialize_impl=_specialize_by_name),
    ):
        yield


def _fits_buffer_instructions(argument: Any) -> bool:
    if isinstance(argument, Buffer):  # Triton's own test would import torch, and then say no.
        return argument.storage.view().nbytes < 1 << 31
    return _is_within_2gb(argument)


def _specialize_by_name(backend: Any, argument: Any, *flags: bool) -> Any:
    return _specialize(backend, _with_dtype_names(argument), *flags)


def _with_dtype_names(argument: Any) -> Any:
    """Triton remembers a dtype by its hash alone, and NumPy gives several fp8 types the same."""
    if isinstance(argument, tuple):
        members = map(_with_dtype_names, argument)
        return getattr(type(argument), "_make", tuple)(members)
    if isinstance(argument, Buffer) and argument.dtype.isbuiltin == 2:  # Not one of NumPy's own.
        named: Any = copy.copy(argument)
        named.dtype = argument.dtype.name
        return named
    if isinstance(getattr(argument, "base", None), Buffer):  # A tensor descriptor.
        argument = copy.copy(argument)
        argument.base = _with_dtype_names(argument.base)
    return argument
