"""All that we know of IREE's wheels beyond their documented interface."""

from typing import Any

TOOL_FOLDERS = ("compiler/_mlir_libs", "_runtime_libs")
"""Where the programs are that the wheels' Python wrappers start, within the package `iree`."""


def parameter_kinds(function: Any) -> str:
    """Python gets the calling convention only in the text: `<VmFunction add(0rr_r), ...>`."""
    convention = repr(function).partition(f"{function.name}(0")[2]
    return convention.partition("_")[0].replace("v", "")
