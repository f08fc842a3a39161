"""Loading device code, and finding its functions and variables."""

import os
from typing import NamedTuple

from pytest_rocemu.codeobject import MAX_FILE_BYTES
from pytest_rocemu.hip.server.api import Pointer, String, api
from pytest_rocemu.hip.server.code import FatBinary, Function, Module, Variable, read_image
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.memory import Kind


class Symbol(NamedTuple):
    """A variable on the current device."""

    address: int
    size: int

    @classmethod
    def from_word(cls, thread: Thread, word: int) -> "Symbol":
        if variable := thread.program.variables.get(word):
            return cls(*variable.on(thread.remote, thread.gpu))
        managed = thread.program.memory.find(word)
        if not managed or managed.kind is not Kind.MANAGED or managed.address != word:
            raise HipError(Status.INVALID_SYMBOL)
        return cls(word, managed.size)


@api("hipModuleLoadDataEx", "hipModuleLoadFatBinary", "hipLibraryLoadData")
def hipModuleLoadData(thread: Thread, out: Pointer, image: Pointer) -> None:
    _load(thread, out, read_image(thread.remote, image))


@api("hipLibraryLoadFromFile")
def hipModuleLoad(thread: Thread, out: Pointer, name: String) -> None:
    require(name)
    path = thread.program.path_of(name)
    require(os.path.isfile(path) and os.access(path, os.R_OK), Status.FILE_NOT_FOUND)
    require(0 < path.stat().st_size <= MAX_FILE_BYTES, Status.INVALID_IMAGE)
    _load(thread, out, path.read_bytes())


def _load(thread: Thread, out: int, data: bytes) -> None:
    module = Module(thread.program, data)
    module.on(thread.remote, thread.gpu)
    thread.remote.write_word(out, module.handle)


@api("hipLibraryUnload")
def hipModuleUnload(thread: Thread, handle: int) -> None:
    require(not handle or handle in thread.program.handles, Status.NOT_FOUND)
    thread.find(Module, handle).destroy()


@api("hipLibraryGetKernel")
def hipModuleGetFunction(thread: Thread, out: Pointer, module: Module, name: String) -> None:
    require(name in module.code(thread.remote).kernels, Status.NOT_FOUND)
    if name not in module.functions:
        module.functions[name] = Function(module, name)
    thread.remote.write_word(out, module.functions[name].handle)


@api("hipLibraryGetKernelCount")
def hipModuleGetFunctionCount(thread: Thread, count: Pointer, module: Module) -> None:
    thread.remote.write_int(count, len(module.code(thread.remote).kernels))


@api()
def hipModuleGetGlobal(thread: Thread, out: int, size: int, module: Module, name: String) -> None:
    variables = module.code(thread.remote).variables
    require(name in variables, Status.NOT_FOUND)
    storage = name + ".managed" if name + ".managed" in variables else name
    symbol = Symbol(*module.on(thread.remote, thread.gpu).variable(storage))
    hipGetSymbolAddress(thread, out, symbol)
    hipGetSymbolSize(thread, size, symbol)


@api()
def hipGetSymbolAddress(thread: Thread, out: Pointer, symbol: Symbol) -> None:
    thread.remote.write_word(out, symbol.address)


@api()
def hipGetSymbolSize(thread: Thread, out: Pointer, symbol: Symbol) -> None:
    thread.remote.write_word(out, symbol.size)


@api("hipKernelGetFunction")
def hipGetFuncBySymbol(thread: Thread, out: Pointer, function: Function) -> None:
    thread.remote.write_word(out, function.handle)


@api("hipKernelNameRefByPtr")
def hipKernelNameRef(thread: Thread, handle: int) -> int:
    try:
        function = thread.function(handle)
    except HipError:
        return 0
    return thread.program.constant(os.fsencode(function.name(thread.remote)) + b"\0")


# What compilers call from a program's constructors. A fat binary's handle is its wrapper's address.


def _registered(thread: Thread, wrapper: int) -> FatBinary:
    if wrapper not in thread.program.fat_binaries:
        raise HipError(Status.INVALID_HANDLE)
    return thread.program.fat_binaries[wrapper]


@api(needs_gpu=False)
def __hipRegisterFatBinary(thread: Thread, wrapper: int) -> None:
    thread.program.fat_binaries[wrapper] = FatBinary(thread.program, wrapper)


@api(needs_gpu=False)
def __hipRegisterFunction(thread: Thread, wrapper: int, stub: int, name: int) -> None:
    # A template may be instantiated in several files, and any one copy will do.
    if stub not in thread.program.functions:
        module = _registered(thread, wrapper)
        thread.program.functions[stub] = Function(module, name_address=name, stub=stub)


@api(needs_gpu=False)
def __hipRegisterVar(thread: Thread, wrapper: int, shadow: int, host_name: int, name: int) -> None:
    thread.program.variables.setdefault(shadow, Variable(_registered(thread, wrapper), name))


@api(needs_gpu=False)
def __hipRegisterManagedVar(
    thread: Thread, wrapper: int, pointer: int, initial: int, name: String, size: int
) -> None:
    gpu = thread.gpu.index if thread.program.gpus else 0
    address = thread.program.memory.allocate(size, Kind.MANAGED, gpu).address
    _registered(thread, wrapper).managed[name] = address
    (inherited,) = thread.remote.read_words(pointer, 1)  # Not null in a forked child.
    thread.remote.copy(address, inherited or initial, size)
    thread.remote.write_word(pointer, address)


@api(needs_gpu=False)
def __hipUnregisterFatBinary(thread: Thread, wrapper: int) -> None:
    """Its code stays loaded, for kernels that are still queued."""
    program = thread.program
    module = program.fat_binaries.pop(wrapper, None)
    program.functions = {k: v for k, v in program.functions.items() if v.module is not module}
    program.variables = {k: v for k, v in program.variables.items() if v.module is not module}
