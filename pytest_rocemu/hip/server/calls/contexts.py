"""Contexts. Making one current selects its device, and does nothing more."""

from pytest_rocemu.hip.server.api import Pointer, Unsigned, api
from pytest_rocemu.hip.server.gpu import Context, Gpu
from pytest_rocemu.hip.server.status import Status, require
from pytest_rocemu.hip.server.thread import Thread


@api()
def hipDevicePrimaryCtxRetain(thread: Thread, context: Pointer, gpu: Gpu) -> None:
    thread.remote.write_word(context, gpu.context.handle)


@api()
def hipDevicePrimaryCtxRelease(thread: Thread, gpu: Gpu) -> None:
    """As in ROCm, the context lives on."""


@api()
def hipDevicePrimaryCtxGetState(thread: Thread, gpu: Gpu, flags: int, active: int) -> None:
    thread.remote.write_int(flags, gpu.flags)
    thread.remote.write_int(active, True)


@api()
def hipCtxCreate(thread: Thread, context: Pointer, flags: Unsigned, gpu: Gpu) -> None:
    hipCtxPushCurrent(thread, gpu.context)
    thread.remote.write_word(context, gpu.context.handle)


@api()
def hipCtxDestroy(thread: Thread, context: Context) -> None:
    if thread.contexts and thread.contexts[-1] is context:
        hipCtxPopCurrent(thread, 0)


@api()
def hipCtxGetCurrent(thread: Thread, context: Pointer) -> None:
    thread.remote.write_word(context, thread.gpu.context.handle)


@api()
def hipCtxSetCurrent(thread: Thread, handle: int) -> None:
    replacement = thread.find(Context, handle) if handle else None
    del thread.contexts[-1:]
    if replacement:
        hipCtxPushCurrent(thread, replacement)


@api()
def hipCtxPushCurrent(thread: Thread, context: Context) -> None:
    thread.contexts.append(context)
    thread.ordinal = context.gpu.ordinal


@api()
def hipCtxPopCurrent(thread: Thread, popped: int) -> None:
    require(thread.contexts, Status.INVALID_CONTEXT)
    thread.remote.write_word(popped, thread.contexts.pop().handle)
    if thread.contexts:
        thread.ordinal = thread.contexts[-1].gpu.ordinal
