"""The text that goes between our precompiled header and the user's source."""

import re
from collections.abc import Iterable, Iterator, Set

from pytest_rocemu.toolchain.kernels.source import Source

# AMD's hip_runtime.h brings these in, so sources leave them out. They are too slow to give to all.
_IMPLIED_HEADERS = {
    "algorithm": rb"std::(min|max|swap|clamp)\b",
    "limits": rb"std::numeric_limits",
    "type_traits": rb"std::(is_|enable_if|conditional|remove_|make_(un)?signed|decay|integral_)",
}
_SHORT_NAMES = {"half", "half2"}
_OPENCL_INTEGERS = {
    **{"char": ("CHAR_MIN", "CHAR_MAX"), "uchar": ("0", "UCHAR_MAX")},
    **{"short": ("SHRT_MIN", "SHRT_MAX"), "ushort": ("0", "USHRT_MAX")},
    **{"int": ("INT_MIN", "INT_MAX"), "uint": ("0", "UINT_MAX")},
    **{"long": ("LONG_MIN", "LONG_MAX"), "ulong": ("0", "ULONG_MAX")},
}
_OPENCL_FLOATS = ("half", "float", "double")
_OPENCL_COUNTS = (2, 3, 4, 8, 16)
_ROUNDINGS = {"": "trunc", "_rtz": "trunc", "_rte": "roundeven", "_rtp": "ceil", "_rtn": "floor"}


def preamble(source: Source, definitions: Iterable[str], own_names: Set[str]) -> str:
    """The source keeps those of its `own_names` that ROCm would let it take."""
    is_hip = source.language == "hip"
    ours = _hip_lines(source.text, own_names) if is_hip else _opencl_lines(own_names)
    # The user's definitions come last, so that one named T or N cannot break a header.
    lines = ['# 1 "<rocemu>" 3', *ours, '# 1 "<defines>"']
    for name, equals, value in (text.partition("=") for text in definitions):
        lines.append(f"#define {name} {' '.join(value.splitlines()) if equals else 1}")
    if is_hip:
        lines.append("#include <assert.h>")  # After NDEBUG.
    return "\n".join(lines)


def _hip_lines(text: bytes, own_names: Set[str]) -> Iterator[str]:
    if _SHORT_NAMES.isdisjoint(own_names):
        yield "#include <hip/hip_fp16.h>"
    else:
        yield from (f"using __rocemu_short_names::{name};" for name in _SHORT_NAMES - own_names)
    if "hip_bfloat16" in own_names:
        yield "#define __ROCEMU_OWN_HIP_BFLOAT16"
    yield "#include <hip/hip_bfloat16.h>"
    for header, use in _IMPLIED_HEADERS.items():
        if re.search(use, text):
            yield f"#include <{header}>"


def _opencl_lines(own_names: Set[str]) -> Iterator[str]:
    yield from (f"#define {macro}" for macro in (*_conversions(), *_loads_and_stores()))
    # Our built-ins are macros, which would swallow a kernel called `dot`.
    yield from (f"#undef {name}" for name in sorted(own_names))


def _conversions() -> Iterator[str]:
    for element in (*_OPENCL_INTEGERS, *_OPENCL_FLOATS):
        for count in ("", *_OPENCL_COUNTS):
            name = f"{element}{count}"
            cast = f"__builtin_convertvector((x), {name})" if count else f"(({name})(x))"
            yield f"as_{name}(x) __builtin_astype((x), {name})"
            yield f"convert_{name}(x) {cast}"
            if element in _OPENCL_FLOATS:
                yield f"convert_{name}_rte(x) {cast}"
                continue
            limits = ", ".join((element, *_OPENCL_INTEGERS[element]))
            for suffix, how in _ROUNDINGS.items():
                yield f"convert_{name}_sat{suffix}(x) __ROCEMU_SATURATE({name}, {limits}, x, {how})"
                if suffix:
                    yield f"convert_{name}{suffix}(x) __ROCEMU_CONVERT({name}, x, {how})"


def _loads_and_stores() -> Iterator[str]:
    for count in _OPENCL_COUNTS:
        for form, element, step in (
            ("", "__typeof_unqual__(*__from)", count),
            ("_half", "float", count),
            ("a_half", "float", 4 if count == 3 else count),
        ):
            yield f"vload{form}{count}(i, p) __ROCEMU_LOAD({element}, {count}, {step}, i, p)"
            for suffix in ("", "_rte") if form else ("",):
                store = f"__ROCEMU_STORE({count}, {step}, v, i, p)"
                yield f"vstore{form}{count}{suffix}(v, i, p) {store}"
