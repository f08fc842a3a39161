"""All that we use of numba's compiler, which is not part of its documented interface."""

from llvmlite import ir as llvm_ir
from numba.core import (
    compiler,
    cpu,
    errors,
    funcdesc,
    ir,
    typed_passes,
    types,
    typing,
    untyped_passes,
)
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.datamodel import models, register_default
from numba.core.imputils import Registry as LoweringRegistry
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate
from numba.core.typing.templates import Registry as TypingRegistry

__all__ = [
    "AbstractTemplate",
    "Conversion",
    "FunctionPass",
    "Lower",
    "LoweringRegistry",
    "PassManager",
    "TypingRegistry",
    "compiler",
    "cpu",
    "errors",
    "funcdesc",
    "ir",
    "models",
    "register_default",
    "register_pass",
    "typed_passes",
    "types",
    "typing",
    "untyped_passes",
]

CPU_TARGET_NAME: str = cpu_target._target_name


def load_loops_and_tuples() -> None:
    """Importing these registers their lowerings."""
    from numba.cpython import iterators, numbers, rangeobj, tupleobj  # noqa: F401


def insert(builder: llvm_ir.IRBuilder, instruction: llvm_ir.Instruction) -> None:
    builder._insert(instruction)
