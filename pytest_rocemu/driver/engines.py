"""A thread for each of the program's queues, which watches its doorbell."""

import contextlib
import ctypes
import threading
from collections.abc import Callable, Iterator

from pytest_rocemu.codeobject import Kernel
from pytest_rocemu.device.code import Found
from pytest_rocemu.device.copy_queues import CopyHost
from pytest_rocemu.device.dispatcher import Host
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.device.packets import BadPacket, KernelDispatch
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.device.signals import Signal
from pytest_rocemu.device.watching import add_atomically, wait_for_change
from pytest_rocemu.driver.code_objects import CodeObjects
from pytest_rocemu.driver.events import Events
from pytest_rocemu.engine.launch import Fault, Launch
from pytest_rocemu.hip.server.agents import Principal
from pytest_rocemu.runtime.memory import Kind
from pytest_rocemu.runtime.protocol import Disconnected

NEVER_RUNG = (1 << 64) - 1

_RUNTIMES_KERNELS = "__amd_rocclr_"
_HEAPS_SET_UP = f"{_RUNTIMES_KERNELS}initHeap"  # It gets the first slabs of device `malloc`.
_HEAP = "hidden_heap_v1"
_RUNTIMES_BUFFERS = ("hidden_hostcall_buffer", _HEAP, "hidden_multigrid_sync_arg")
_LEAST_ARGUMENT_BYTES = 256  # ROCr's own kernels do not state theirs
_VRAM = 1


class KernelFaulted(Exception):
    pass


class Engine(Host, CopyHost):
    def __init__(
        self, principal: Principal, events: Events, code: CodeObjects, gpu: Gpu, number: int
    ) -> None:
        self.gpu, self._number = gpu, number
        self._principal, self._process = principal, principal.process
        self._events, self._code = events, code
        self._stop = ctypes.c_uint64()
        self._fault: str | None = None
        self.uses_heap = False
        """Whether it is running a kernel that may call `malloc`."""
        self._thread: threading.Thread | None = None

    def start(
        self, doorbell: int, process: Callable[[int], None], fail: Callable[[Exception], None]
    ) -> None:
        """`process` is given each value that is written at the host address `doorbell`."""
        node, rung = self._process.node, ctypes.c_uint64.from_address(doorbell)
        rung.value = NEVER_RUNG

        def serve() -> None:
            try:
                seen = NEVER_RUNG
                while not self.has_given_up():
                    if wait_for_change(doorbell, seen, ctypes.addressof(self._stop)):
                        process(seen := rung.value)
            except Disconnected:
                pass
            except Exception as error:
                with contextlib.suppress(Disconnected):
                    fail(error)
            finally:
                node.release()

        node.retain()
        self._thread = threading.Thread(target=serve, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.value = 1
        self._process.node.dispatcher.cancel_abandoned()
        if self._thread:
            self._thread.join()

    def has_given_up(self) -> bool:
        return bool(self._stop.value or self._process.fault) or self._process.node.closed.is_set()

    def before_dispatch(self, packet: KernelDispatch) -> None:
        self._code.describe(self.gpu, packet.descriptor_address)

    def is_its_own(self, found: Found) -> bool:
        """ROCr's own kernels are in no ELF file, and lie in the host's memory."""
        if found.program.image.code_object:
            return found.kernel.name.startswith(_RUNTIMES_KERNELS)
        home = self._process.memory.find(found.program.image.base)
        return home is not None and not home.flags & _VRAM

    def on_launch(self, launch: Launch) -> None:
        size = max(launch.kernel.kernarg_size, _LEAST_ARGUMENT_BYTES)
        arguments, registry = (
            self.gpu.memory.read(launch.kernarg_address, size),
            self._process.registry,
        )
        for pointer in _runtimes_pointers(launch.kernel, arguments):
            if buffer := self._process.memory.find(pointer):
                self._process.memory.give_to_the_runtime(buffer)
        kinds = {argument.value_kind for argument in launch.kernel.arguments or ()}
        self.uses_heap = _HEAP in kinds
        if registry.dormant:
            with self._principal.host() as remote:
                registry.wake_for(remote, arguments)
        self._principal.merge_registered(running=True)

    def on_interrupt(self) -> None:
        self._events.fire_those_written()

    def on_finish(self, dispatch: Dispatch, fault: Fault | None) -> bool:
        self.uses_heap = False
        self._principal.merge_registered(running=False)
        dispatch.pid, dispatch.stream = self._process.pid, self._number
        self._fault = dispatch.fault if fault and fault.kind != "cancelled" else None
        return True

    def after_dispatch(self) -> None:
        if self._fault:
            raise KernelFaulted(self._fault)

    def complete(self, signal: Signal, start: int, end: int) -> None:
        signal.start, signal.end = start, end
        has_event, event = (
            signal.mailbox,
            signal.event & 0xFFFFFFFF,
        )  # It may be freed once it is 0.
        add_atomically(ctypes.addressof(signal) + Signal.value.offset, -1)
        if has_event:
            self._events.fire(event)

    def interrupt(self, event: int) -> None:
        self._events.fire(event)
        self._events.fire_those_written()

    def copy(self, rows: Iterator[tuple[int, int]], size: int) -> None:
        """The program's own pages are copied by the program."""
        with contextlib.ExitStack() as stack:
            remote = None
            for *ends, length in (piece for row in rows for piece in self._pieces(*row, size)):
                to, origin = (self._locate(address, length) for address in ends)
                if to[0] and origin[0]:
                    ctypes.memmove(to[0], origin[0], length)
                    continue
                remote = remote or stack.enter_context(self._principal.host())
                remote.copy(to[1], origin[1], length)
            if remote:
                remote.flush()

    def _pieces(self, destination: int, source: int, size: int) -> Iterator[tuple[int, int, int]]:
        """A row may span mappings that lie side by side."""
        while size:
            length = size
            for address in destination, source:
                if region := self.gpu.memory.region_at(address):
                    length = min(length, region.start + region.size - address)
            yield destination, source, length
            destination, source, size = destination + length, source + length, size - length

    def _locate(self, address: int, size: int) -> tuple[int, int]:
        """Where the bytes are in this process, or 0; and where they are in the program."""
        memory = self._process.memory
        allocation = memory.find(address)
        if allocation and allocation.kind is Kind.REGISTERED:
            if address + size > allocation.address + allocation.size:
                raise BadPacket(f"A copy runs past the registered memory at {address:#x}.")
            return 0, self._process.registry.hosts[allocation] + address - allocation.address
        here = self.gpu.reach(address, size)
        return here, memory.base + here - memory.store.address


def _runtimes_pointers(kernel: Kernel, arguments: bytes) -> Iterator[int]:
    for argument in kernel.arguments or ():
        if argument.value_kind in _RUNTIMES_BUFFERS or kernel.name == _HEAPS_SET_UP:
            yield int.from_bytes(arguments[argument.offset : argument.offset + 8], "little")
