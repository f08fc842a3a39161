"""The parameters of HIP's and RCCL's calls in C, and the values of a call's raw arguments."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pytest_rocemu.hip.build import HERE, rccl_declarations

_ENUMERATORS = {
    "ncclDataType_t": "nccl Int8 Uint8 Int32 Uint32 Int64 Uint64 Float16 Float32 Float64 Bfloat16 "
    "Float8e4m3 Float8e5m2",
    "ncclRedOp_t": "nccl Sum Prod Max Min Avg",
    "ncclScalarResidence_t": "ncclScalar Device HostImmediate",
    "hipMemcpyKind": "hipMemcpy HostToHost HostToDevice DeviceToHost DeviceToDevice Default",
    "hipStreamCaptureMode": "hipStreamCaptureMode Global ThreadLocal Relaxed",
}
_NAMES = {
    kind: [prefix + name for name in names]
    for kind, (prefix, *names) in ((kind, text.split()) for kind, text in _ENUMERATORS.items())
}
_SIGNED = ("int", "hipDeviceAttribute_t", "mscclAlgoHandle_t")
_LOW_HALF = 0xFFFFFFFF


class Parameter(NamedTuple):
    type: str
    name: str

    def text_of(self, value: Any) -> str:
        if self.type == "dim3":
            return "{{z={2}, y={1}, x={0}}}".format(*value)
        is_number = self.type in ("size_t", "unsigned int", *_SIGNED, *_NAMES)
        return str(value) if is_number else hex(value)


@functools.cache
def _declarations() -> dict[str, str]:
    found = re.findall(r"^(\w+)\((.*)\)$", (HERE / "signatures.txt").read_text(), re.MULTILINE)
    return dict(found) | rccl_declarations()


@functools.cache
def parameters_of(function: str) -> list[Parameter]:
    """Without an `ncclUniqueId`, which does not travel with the other arguments."""
    found = re.findall(r"(\w[\w ]*?)(?: ?(\*+) ?| )(\w+)(?:,|$)", _declarations().get(function, ""))
    parameters = (Parameter(kind + stars, name) for kind, stars, name in found)
    return [each for each in parameters if each.type != "ncclUniqueId"]


def arguments_of(function: str, words: Sequence[int]) -> Mapping[str, Any]:
    """Numbers, the names of enumerators, and (x, y, z) for a `dim3`."""
    return _arguments_of(function, tuple(words[: _count_words(function)]))


@functools.cache
def _count_words(function: str) -> int:
    return sum(1 + (each.type == "dim3") for each in parameters_of(function))


@functools.lru_cache(maxsize=256)  # Programs repeat their calls.
def _arguments_of(function: str, words: tuple[int, ...]) -> Mapping[str, Any]:
    arguments: dict[str, Any] = {}
    remaining = iter(words)
    for (kind, name), word in zip(parameters_of(function), remaining, strict=False):
        low = word & _LOW_HALF
        if kind == "dim3":
            arguments[name] = low, word >> 32, next(remaining) & _LOW_HALF
        elif kind in _NAMES:
            arguments[name] = _NAMES[kind][low] if low < len(_NAMES[kind]) else low
        elif kind in _SIGNED:
            arguments[name] = low - (low >> 31 << 32)
        else:
            arguments[name] = low if kind == "unsigned int" else word
    return arguments
