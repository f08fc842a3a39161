"""The version, error messages, and buffers."""

from pytest_rocemu.hip.facts import RCCL_VERSION
from pytest_rocemu.hip.server.api import Int, Pointer
from pytest_rocemu.hip.server.calls.memory import hipFree, hipMalloc
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.rccl.calls.entry import Comm, current_gpu, rccl_api
from pytest_rocemu.rccl.errors import MEANINGS, Unsupported
from pytest_rocemu.rccl.operation import Span, check_span


def _string(thread: Thread, text: str) -> int:
    return thread.program.constant(text.encode(errors="replace") + b"\0")


@rccl_api()
def ncclGetVersion(thread: Thread, out: Pointer) -> None:
    thread.remote.write_int(out, int("{}{:02}{:02}".format(*RCCL_VERSION)))


@rccl_api()
def ncclGetErrorString(thread: Thread, result: Int) -> int:
    return _string(thread, MEANINGS.get(result, "unknown result code"))


@rccl_api()
def ncclGetLastError(thread: Thread) -> int:
    return _string(thread, thread.program.collective_error)


@rccl_api()
def ncclMemAlloc(thread: Thread, out: Pointer, size: int) -> None:
    current_gpu(thread)
    hipMalloc(thread, out, size)


@rccl_api()
def ncclMemFree(thread: Thread, address: int) -> None:
    hipFree(thread, address)


# Every buffer is read in place, registered or not, so registering only checks it.


@rccl_api()
def ncclCommRegister(thread: Thread, comm: Comm, address: int, size: int, out: Pointer) -> None:
    check_span("The buffer", Span(address, size), comm.process.memory, comm.rank.gpu)
    thread.remote.write_word(out, address)


@rccl_api("ncclCommWindowRegister")
def register_window(thread: Thread, comm: Comm, address: int, size: int, out: Pointer) -> None:
    ncclCommRegister(thread, comm, address, size, out)


@rccl_api("ncclCommDeregister", "ncclCommWindowDeregister")
def deregister(thread: Thread, comm: Comm, registration: int) -> None:
    """Decoding the arguments has checked the communicator."""


@rccl_api()
def ncclResetDebugInit(thread: Thread) -> None:
    """It reads NCCL_DEBUG again, which has no effect here."""


@rccl_api(
    *("ncclCommGetUniqueId", "ncclCommGrow", "ncclCommRevoke", "ncclGroupSimulateEnd"),
    *("mscclLoadAlgo", "mscclRunAlgo", "mscclUnloadAlgo"),
)
def unsupported(thread: Thread) -> None:
    raise Unsupported
