"""Compiling MLIR with IREE, and running it through IREE's own HIP driver.

`IreeDevice` is the way in. IREE's runtime lives in a child process (`runner`), which loads our
`libamdhip64.so` as any other HIP program does.
"""

from pytest_rocemu.frontends.iree.compiler import CompiledModule, compile_mlir
from pytest_rocemu.frontends.iree.device import (
    CheckFailed,
    IreeArray,
    IreeDevice,
    IreeFunction,
    IreeModule,
)
from pytest_rocemu.frontends.iree.installation import IreeMissing, find_tool

__all__ = [
    "CheckFailed",
    "CompiledModule",
    "IreeArray",
    "IreeDevice",
    "IreeFunction",
    "IreeMissing",
    "IreeModule",
    "compile_mlir",
    "find_tool",
]
