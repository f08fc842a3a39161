"""AMDGPU code objects: ELF, offload bundles, metadata, kernel descriptors and line tables."""

from pytest_rocemu.codeobject.code_object import CodeObject, Symbol, Variable
from pytest_rocemu.codeobject.descriptor import KernelDescriptor
from pytest_rocemu.codeobject.elf import Segment
from pytest_rocemu.codeobject.kernel import Argument, Kernel
from pytest_rocemu.codeobject.limits import MAX_FILE_BYTES, MAX_IMAGE_BYTES
from pytest_rocemu.codeobject.lines import SourceLine
from pytest_rocemu.codeobject.loader import WrongTargetError, load_code_object, load_code_objects
from pytest_rocemu.codeobject.names import demangle
from pytest_rocemu.codeobject.parameters import parameter_types

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_IMAGE_BYTES",
    "Argument",
    "CodeObject",
    "Kernel",
    "KernelDescriptor",
    "Segment",
    "SourceLine",
    "Symbol",
    "Variable",
    "WrongTargetError",
    "demangle",
    "load_code_object",
    "load_code_objects",
    "parameter_types",
]
