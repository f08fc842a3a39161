"""Turning Python values into the bytes of a kernel's arguments."""

import ctypes
import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.buffer import Buffer, checked_dtype
from pytest_rocemu.runtime.client import Client

_POINTER_BYTES = 8
_FLOAT_FORMATS = {"float16": "<e", "float32": "<f", "float64": "<d"}
_CTYPES_VALUES = (ctypes.Structure, ctypes.Union, ctypes.Array, ctypes._SimpleCData)


class Parameter(NamedTuple):
    name: str | None
    offset: int
    size: int
    kind: str
    """The metadata's word, such as "by_value" or "global_buffer"."""
    type: str | None
    """A NumPy dtype's name, "pointer", or None where only the size is known."""

    def __str__(self) -> str:
        if self.kind == "dynamic_shared_pointer":
            described = "__local pointer"
        else:
            described = self.type or f"{self.size} bytes"
        return f"{self.name}: {described}" if self.name else described


class _Misfit(Exception):
    """Why a value does not suit its parameter."""


def pack(
    kernel: str, parameters: Sequence[Parameter], values: Sequence[Any], client: Client
) -> bytearray:
    if len(values) != len(parameters):
        raise RocemuError(
            f"{kernel} takes {len(parameters)} arguments ({', '.join(map(str, parameters))}), "
            f"but args has {len(values)}."
        )
    packed = bytearray()
    for position, (parameter, value) in enumerate(zip(parameters, values, strict=True), 1):
        try:
            data = _encode(parameter, value, client)
        except _Misfit as reason:
            raise RocemuError(f"Argument {position} of {kernel} ({parameter}): {reason}") from None
        packed += bytes(max(0, parameter.offset - len(packed)))
        packed[parameter.offset : parameter.offset + parameter.size] = data
    return packed


def infer_parameters(kernel: str, values: Sequence[Any], kernarg_size: int) -> list[Parameter]:
    """C's layout of `values`, for a kernel whose code object does not list its arguments."""
    parameters, end = [], 0
    for value in values:
        if value is None or isinstance(value, Buffer):
            size = _POINTER_BYTES
        elif (raw := _raw_bytes(value)) is not None:
            size = len(raw)
        else:
            size = 8 if isinstance(value, int) and not -(1 << 31) <= value < 1 << 32 else 4
        offset = end + -end % math.gcd(size, _POINTER_BYTES)
        parameters.append(Parameter(None, offset, size, "by_value", None))
        end = offset + size
    if 0 < kernarg_size < end:
        raise RocemuError(f"{kernel} takes {kernarg_size} bytes of arguments, but args has {end}.")
    return parameters


def _encode(parameter: Parameter, value: Any, client: Client) -> bytes:
    kind, size = parameter.type, parameter.size
    if parameter.kind == "dynamic_shared_pointer":
        if value is not None and not isinstance(value, int | np.integer):
            raise _Misfit("pass the number of bytes of LDS that it should point to.")
        return _integer(int(value or 0), size, "uint32")
    if isinstance(value, Buffer):
        return _address(parameter, value, client)
    if kind == "pointer":
        return _raw_pointer(value, size)
    if (raw := _raw_bytes(value)) is not None:
        _check_size(parameter, value, raw)
        return raw
    if value is None and kind is None and size == _POINTER_BYTES:
        return bytes(size)
    if isinstance(value, float):
        return _float(value, size, kind or f"float{8 * size}")
    if isinstance(value, int):
        return (
            _float(value, size, kind) if kind and "float" in kind else _integer(value, size, kind)
        )
    raise _Misfit(
        f"a {type(value).__name__} cannot be passed. Pass a number, a NumPy scalar or a buffer; "
        "for a struct or a vector, a NumPy array, a ctypes structure or bytes."
    )


def _address(parameter: Parameter, buffer: Buffer, client: Client) -> bytes:
    if parameter.size != _POINTER_BYTES or parameter.type not in (None, "pointer"):
        raise _Misfit("it is not a pointer, but a buffer was passed. Check the order of args.")
    if buffer.storage.allocator.client is not client:
        raise _Misfit("the buffer belongs to another device. Copy it with to_device().")
    # A freed buffer is passed as it is: the kernel faults if it uses it, as in a HIP program.
    return buffer.address.to_bytes(_POINTER_BYTES, "little")


def _raw_pointer(value: Any, size: int) -> bytes:
    if isinstance(value, ctypes.c_void_p):
        value = value.value
    if isinstance(value, np.ndarray):
        raise _Misfit("a NumPy array is in host memory. Pass to_device(array).")
    if value is None or (isinstance(value, int | np.integer) and not isinstance(value, bool)):
        return _integer(int(value or 0), size, "uint64")
    raise _Misfit(f"pass a buffer, a device address or None, not {value!r:.60}.")


def _raw_bytes(value: Any) -> bytes | None:
    """The bytes of a value that has a layout of its own."""
    if isinstance(value, np.generic | np.ndarray):
        return None if value.dtype.hasobject or value.dtype.kind == "U" else value.tobytes()
    if isinstance(value, (bytes, bytearray, *_CTYPES_VALUES)):
        return bytes(value)
    return None


def _check_size(parameter: Parameter, value: Any, raw: bytes) -> None:
    given = value.dtype.name if isinstance(value, np.generic) else type(value).__name__
    remedy = f"Pass a Python number, or a {parameter.type}." if parameter.type else ""
    if len(raw) != parameter.size:
        raise _Misfit(f"it has {parameter.size} bytes, and this {given} has {len(raw)}. {remedy}")


def _integer(value: int, size: int, kind: str | None) -> bytes:
    span = 1 << 8 * size
    low = -span // 2 if kind is None or kind.startswith("int") else 0
    high = 2 if kind == "bool" else span // 2 if kind and kind.startswith("int") else span
    if not low <= value < high:
        raise _Misfit(f"{value} does not fit; the range is {low} to {high - 1}.")
    return (value % span).to_bytes(size, "little")


def _float(value: float, size: int, kind: str) -> bytes:
    if "float" not in kind:
        if not value.is_integer():
            raise _Misfit(f"{value} is not a whole number.")
        return _integer(int(value), size, kind)
    try:
        if kind in _FLOAT_FORMATS:
            return struct.pack(_FLOAT_FORMATS[kind], float(value))
        if kind == "bfloat16":
            with np.errstate(over="ignore"):
                narrowed = np.array(float(value)).astype(checked_dtype(kind))
            if math.isinf(narrowed) and not math.isinf(value):
                raise OverflowError
            return narrowed.tobytes()
    except OverflowError:
        raise _Misfit(f"{value} does not fit in a {kind}.") from None
    raise _Misfit(f"no float has {size} bytes. Pass a NumPy value of the parameter's type.")
