"""Code objects, loaded into a GPU's memory."""

import functools

from pytest_rocemu.codeobject import CodeObject, Kernel, load_code_objects
from pytest_rocemu.engine import Program
from pytest_rocemu.runtime.records import Resources
from pytest_rocemu.runtime.server.memory import Kind, Memory
from pytest_rocemu.targets import Target

# Test after test loads the same code.
parse = functools.lru_cache(maxsize=32)(load_code_objects)


class LoadedModule:
    def __init__(self, code: CodeObject, target: Target, memory: Memory, gpu: int) -> None:
        self.code = code
        self.gpu = gpu
        self.allocation = memory.reserve(code.image_size, Kind.MODULE, gpu)
        self.base = self.allocation.address
        memory.arena.write(self.base, code.image(self.base))
        for segment in code.segments:
            label = "device variables" if segment.writable else "code and constants"
            memory.expose(
                self.allocation,
                segment.offset,
                segment.size,
                writable=segment.writable,
                label=label,
            )
        for name, storage in code.variables.items():
            # A __managed__ variable is a pointer, which the loader aims at its storage.
            if name.endswith(".managed") and (pointer := code.variables.get(name[:-8])):
                address = (self.base + storage.offset).to_bytes(8, "little")
                memory.arena.write(self.base + pointer.offset, address)
        self.program = Program(target, code, self.base)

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
        descriptor = kernel.descriptor
        self.resources = Resources(
            vgprs=kernel.vgpr_count,
            agprs=kernel.agpr_count,
            sgprs=kernel.sgpr_count,
            lds_bytes=descriptor.lds_bytes,
            scratch_bytes=descriptor.scratch_bytes,
            wave_size=descriptor.wave_size,
        )
        arguments = kernel.arguments or ()
        self.hidden = {a.value_kind.removeprefix("hidden_"): a for a in arguments if a.hidden}
        self.lds_pointers = [a for a in arguments if a.value_kind == "dynamic_shared_pointer"]
