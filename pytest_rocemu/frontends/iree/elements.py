"""IREE's element types as NumPy's, and arrays as IREE stores them."""

import math

import ml_dtypes
import numpy as np

from pytest_rocemu.errors import RocemuError

# An element type is its kind, shifted left by 24, plus its bits (`iree/hal/buffer_view.h`).
_SIGNED = (ml_dtypes.int2, ml_dtypes.int4, np.int8, np.int16, np.int32, np.int64)
_KINDS: dict[int, tuple[type, ...]] = {
    0x10: _SIGNED,
    0x11: _SIGNED,
    0x12: (ml_dtypes.uint2, ml_dtypes.uint4, np.uint8, np.uint16, np.uint32, np.uint64),
    0x13: (np.bool_,),
    0x21: (np.float16, np.float32, np.float64),
    0x22: (ml_dtypes.bfloat16,),
    0x23: (np.complex64, np.complex128),
    0x24: (ml_dtypes.float8_e5m2,),
    0x25: (ml_dtypes.float8_e4m3fn,),
    0x26: (ml_dtypes.float8_e5m2fnuz,),
    0x27: (ml_dtypes.float8_e4m3fnuz,),
    0x28: (ml_dtypes.float8_e8m0fnu,),
}
_PREFIXES = {"int": "i", "uint": "ui", "float": "f", "bfloat": "bf", "complex": "cf"}
_PACKED_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4}


def _bits(dtype: np.dtype) -> int:
    return _PACKED_BITS.get(dtype.name, 8 * dtype.itemsize)


_DTYPES = {
    kind << 24 | _bits(dtype): dtype for kind in _KINDS for dtype in map(np.dtype, _KINDS[kind])
}
_ELEMENT_TYPES = {dtype: code for code, dtype in _DTYPES.items()}


def host_array(value: object) -> np.ndarray:
    """`value` as an array that IREE has a type for."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise RocemuError(f"Expected an array or a scalar: {error}") from None
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    element_type_of(array.dtype)
    return array


def name_of(dtype: np.dtype) -> str:
    """How IREE's tools spell an element type."""
    if dtype.kind == "b":
        return "i1"
    width, _, layout = dtype.name.partition("_")
    return f"{_PREFIXES[width.rstrip('0123456789')]}{_bits(dtype)}{layout.upper()}"


def dtype_of(element_type: int) -> np.dtype:
    if element_type not in _DTYPES:
        raise RocemuError(
            f"IREE's element type {element_type:#x} has no NumPy type. "
            "Convert or bitcast the tensor in the function."
        )
    return _DTYPES[element_type]


def element_type_of(dtype: np.dtype) -> int:
    if dtype not in _ELEMENT_TYPES:
        raise RocemuError(f"IREE has no element type for {dtype}. Convert the array first.")
    return _ELEMENT_TYPES[dtype]


def to_bytes(array: np.ndarray) -> np.ndarray:
    """C order. Elements under a byte share bytes, the first in the lowest bits."""
    flat, bits = np.ascontiguousarray(array).reshape(-1).view(np.uint8), _bits(array.dtype)
    if bits >= 8:
        return flat
    return np.packbits(np.unpackbits(flat[:, None], 1, bits, "little"), bitorder="little")


def from_bytes(data: np.ndarray, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    count, bits = math.prod(shape), _bits(dtype)
    if bits < 8:
        fields = np.unpackbits(data, count=count * bits, bitorder="little").reshape(count, bits)
        data = np.packbits(fields, 1, "little").reshape(count)
    return data[: count * dtype.itemsize].view(dtype).reshape(shape)
