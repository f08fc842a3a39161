"""Making Triton choose the code for a buffer that it would choose for a tensor."""

import copy
from contextlib import AbstractContextManager
from typing import Any

from pytest_rocemu.library.buffer import Buffer
from pytest_rocemu.triton import internals


def buffers_as_tensors() -> AbstractContextManager[None]:
    return internals.specializing_with(_specialize_by_name, _fits_buffer_instructions)


def _fits_buffer_instructions(argument: Any) -> bool:
    if isinstance(argument, Buffer):  # Triton's own test would import torch, and then say no.
        return argument.storage.view().nbytes < 1 << 31
    return internals.is_within_2gb(argument)


def _specialize_by_name(backend: Any, argument: Any, *flags: bool) -> Any:
    return internals.specialize(backend, _with_dtype_names(argument), *flags)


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
