"""Kernels' parameter types, from the debug information in clang's LLVM IR."""

import re

from pytest_rocemu.codeobject.parameters import dtype_of

_NODE = re.compile(r"^(!\d+) = (.*)$", re.MULTILINE)
_KERNEL = re.compile(r'^define .*?amdgpu_kernel .*?@"?([^"(]+)"?\(.* !dbg (!\d+)', re.MULTILINE)
_POINTER_TAGS = ("DW_TAG_pointer_type", "DW_TAG_reference_type")


def declared_types(ir: str) -> dict[str, tuple[str | None, ...]]:
    """By kernel, in the terms of `codeobject.parameter_types`."""
    nodes = dict(_NODE.findall(ir))
    kernels = {}
    for name, subprogram in _KERNEL.findall(ir):
        function_type = nodes.get(_field(nodes[subprogram], "type"), "")
        _, *parameters = nodes.get(_field(function_type, "types"), "").strip("!{}").split(", ")
        kernels[name] = tuple(_dtype(nodes, parameter) for parameter in parameters)
    return kernels


def _dtype(nodes: dict[str, str], reference: str) -> str | None:
    """Follows typedefs, qualifiers and enumerations down to the type beneath."""
    node = nodes.get(reference, "")
    tag = _field(node, "tag")
    if tag in _POINTER_TAGS:
        return "pointer"
    if tag == "DW_TAG_array_type":
        return None
    base = _field(node, "baseType")
    return _dtype(nodes, base) if base else dtype_of(_field(node, "name"))


def _field(node: str, name: str) -> str:
    match = re.search(rf'\b{name}: ("[^"]*"|[^,)]*)', node)
    return match[1].strip('"') if match else ""
