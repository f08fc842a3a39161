"""Compiling kernels for a target that is given by name, with no device open."""

import os
from typing import Any

from pytest_rocemu.targets import Target, find_target
from pytest_rocemu.toolchain.kernels import compile_kernels
from pytest_rocemu.toolchain.kernels.build import CompiledCode


def compile_source(
    path_or_source: str | os.PathLike[str], target: Target | str, **options: Any
) -> CompiledCode:
    """A linked code object for `target`. The options are those of `Device.compile`."""
    return compile_kernels(path_or_source, find_target(target), **options)
