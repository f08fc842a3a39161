"""LLVM 22's AMDGPU disassembler, called in the library that `llvm-mc-22` is a front end of.

That takes microseconds an instruction and gives its length, which `llvm-mc-22` does not print.
"""

import ctypes
from functools import cache

_LIBRARY = "libLLVM.so.22.1"
TRIPLE = "amdgcn-amd-amdhsa"


def features(arch: str, wave_size: int) -> str:
    return "" if arch.startswith("gfx9") else f"+real-true16,+wavefrontsize{wave_size}"


@cache
def library() -> ctypes.CDLL:
    llvm = ctypes.CDLL(_LIBRARY)
    for part in ("TargetInfo", "TargetMC", "Disassembler"):
        getattr(llvm, f"LLVMInitializeAMDGPU{part}")()
    llvm.LLVMCreateDisasmCPUFeatures.restype = ctypes.c_void_p
    pointer, text, size = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_uint64
    llvm.LLVMDisasmInstruction.argtypes = [pointer, text, size, size, text, size]
    return llvm


class LlvmDisassembler:
    def __init__(self, arch: str, wave_size: int) -> None:
        self._context = library().LLVMCreateDisasmCPUFeatures(
            TRIPLE.encode(), arch.encode(), features(arch, wave_size).encode(), None, 0, None, None
        )
        self._text = ctypes.create_string_buffer(1024)

    def __call__(self, code: bytes) -> tuple[str, int]:
        """The text and the size of the first instruction in `code`; `("", 0)` if there is none."""
        size = library().LLVMDisasmInstruction(
            self._context, code, len(code), 0, self._text, len(self._text)
        )
        return (self._text.value.decode().strip(), size) if size else ("", 0)


def has_complaint(text: str) -> bool:
    """LLVM prints some invalid instructions all the same, with a comment on what is wrong."""
    return "/*" in text or ";" in text
