"""The types of a kernel's parameters, as far as the code object tells."""

import re

from pytest_rocemu.codeobject.kernel import Argument, Kernel
from pytest_rocemu.codeobject.names import signature

_POINTER_KINDS = ("global_buffer", "dynamic_shared_pointer")
_SPELLINGS = {
    "bool": "bool, _Bool",
    "int8": "char, signed char, int8_t",
    "uint8": "uchar, unsigned char, uint8_t",
    "int16": "short, int16_t",
    "uint16": "ushort, unsigned short, uint16_t, char16_t",
    "int32": "int, int32_t, wchar_t",
    "uint32": "uint, unsigned, unsigned int, uint32_t, char32_t",
    "int64": "long, long long, int64_t, ptrdiff_t, intptr_t",
    "uint64": "ulong, unsigned long, unsigned long long, uint64_t, size_t, uintptr_t",
    "float16": "half, _Float16, __fp16, __half",
    "bfloat16": "__bf16, __hip_bfloat16, hip_bfloat16",
    "float32": "float",
    "float64": "double",
}
_DTYPES = {name: dtype for dtype, names in _SPELLINGS.items() for name in names.split(", ")}


def parameter_types(kernel: Kernel) -> tuple[str | None, ...]:
    """For each explicit argument: a NumPy dtype's name, "pointer", or None if unknown."""
    arguments = kernel.explicit_arguments
    declared = signature(kernel.name).parameters or ()
    if len(declared) != len(arguments):
        declared = ("",) * len(arguments)
    return tuple(map(_parameter_type, arguments, declared))


def dtype_of(type_name: str) -> str | None:
    """What a C, C++ or OpenCL type's name means, in the terms of `parameter_types`."""
    name = " ".join(re.sub(r"\b(const|volatile|(__)?restrict(__)?)\b", "", type_name).split())
    return "pointer" if name.endswith(("*", "&")) else _DTYPES.get(name)


def size_of(dtype: str) -> int:
    sizes = {"bool": 1, "pointer": 8}
    return sizes.get(dtype) or int(re.sub(r"\D", "", dtype)) // 8


def _parameter_type(argument: Argument, declared: str) -> str | None:
    if argument.value_kind in _POINTER_KINDS:
        return "pointer"
    dtype = dtype_of(argument.type_name or "") or dtype_of(declared)
    return dtype if dtype and size_of(dtype) == argument.size else None
