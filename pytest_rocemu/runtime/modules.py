"""Code objects, loaded into a GPU's memory."""

import functools
import itertools

from pytest_rocemu.codeobject import CodeObject, Kernel, load_code_objects
from pytest_rocemu.device.code import resources_of
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.runtime.memory import Allocation, Kind, Memory

# Test after test loads the same code.
parse = functools.lru_cache(maxsize=32)(load_code_objects)


def expose_segments(memory: Memory, allocation: Allocation, offset: int, code: CodeObject) -> None:
    for segment in code.segments:
        label = "device variables" if segment.writable else "code and constants"
        start = offset + segment.offset
        memory.expose(allocation, start, segment.size, writable=segment.writable, label=label)


class LoadedModule:
    def __init__(self, code: CodeObject, memory: Memory, gpu: Gpu) -> None:
        self.code = code
        self.gpu, self.target = gpu.index, gpu.target
        self.allocation = memory.reserve(code.image_size, Kind.MODULE, gpu.index)
        self.base = self.allocation.address
        memory.write(self.base, code.image(self.base))
        expose_segments(memory, self.allocation, 0, code)
        for name, storage in code.variables.items():
            # A __managed__ variable is a pointer, which the loader aims at its storage.
            if name.endswith(".managed") and (pointer := code.variables.get(name[:-8])):
                address = (self.base + storage.offset).to_bytes(8, "little")
                memory.write(self.base + pointer.offset, address)
        gpu.code.describe(self.base, code)

    def kernel(self, name: str) -> "LoadedKernel":
        return LoadedKernel(self, self.code.find_kernel(name))

    def variable(self, name: str) -> tuple[int, int]:
        """Its address and size."""
        found = self.code.find_variable(name)
        return self.base + found.offset, found.size


class LoadedKernel:
    def __init__(self, module: LoadedModule, kernel: Kernel) -> None:
        self.module = module
        self.kernel = kernel
        self.name = kernel.display_name
        self.resources = resources_of(kernel)
        arguments = kernel.arguments or ()
        self.hidden = {a.value_kind.removeprefix("hidden_"): a for a in arguments if a.hidden}
        self._explicit = kernel.explicit_arguments
        self.argument_sizes = [a.size for a in self._explicit]
        starts = itertools.accumulate(self.argument_sizes, initial=0)
        self._has_padding = any(
            a.offset != at for a, at in zip(self._explicit, starts, strict=False)
        )
        self.lds_pointers = [a for a in arguments if a.value_kind == "dynamic_shared_pointer"]

    def lay_out(self, values: bytes) -> bytes:
        """Move the explicit arguments, which follow each other, to their offsets."""
        if not self._has_padding:
            return values
        placed, start = bytearray(max(a.offset + a.size for a in self._explicit)), 0
        for argument in self._explicit:
            offset, size = argument.offset, argument.size
            placed[offset : offset + size] = values[start : start + size]
            start += size
        return bytes(placed)
