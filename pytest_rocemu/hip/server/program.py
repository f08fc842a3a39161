"""One process that has loaded our libamdhip64.so."""

import collections
import itertools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pytest_rocemu.checks.leaks import leak_report
from pytest_rocemu.hip.server.failed_calls import FailedCalls
from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.registry import DORMANT_NOTE, Registry
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError, Status
from pytest_rocemu.hip.server.tracer import Cause, Tracer
from pytest_rocemu.runtime.server.launcher import Finished
from pytest_rocemu.runtime.server.listener import explained
from pytest_rocemu.runtime.server.memory import Allocation, Kind
from pytest_rocemu.runtime.server.node import Node
from pytest_rocemu.runtime.server.printf import Printed

if TYPE_CHECKING:
    from pytest_rocemu.hip.server.code import FatBinary, Function, Variable
    from pytest_rocemu.hip.server.gpu import Gpu, Pool
    from pytest_rocemu.hip.server.graph import Capture
    from pytest_rocemu.hip.server.stream import Agent

_FAULT_STATUSES = {"memory": Status.ILLEGAL_ADDRESS, "timeout": Status.LAUNCH_TIME_OUT}


class Program:
    def __init__(self, node: Node, pid: int, rocm_5: bool, report: Callable[[Any], None]) -> None:
        self.node = node
        self.target = node.target
        self.memory = node.memory
        self.pid = pid
        self.rocm_5 = rocm_5
        self.gpus: list[Gpu] = []
        """The visible ones, by ordinal."""
        self.handles: dict[int, Handle] = {}
        self.stream_numbers = itertools.count(1)
        self.agents: dict[int, Agent] = {}
        self.captures: set[Capture] = set()
        # What the program declared, by the address that it knows each by.
        self.fat_binaries: dict[int, FatBinary] = {}
        self.functions: dict[int, Function] = {}
        self.variables: dict[int, Variable] = {}
        self.pooled: dict[int, Pool] = {}
        self.graph_memory: dict[Allocation, weakref.ref[Any]] = {}
        """What graphs allocate, and the work that does. It keeps its address while that lives."""
        self.requested: set[Allocation] = set()
        """What the program has allocated and is to free."""
        self.being_freed: weakref.WeakSet[Allocation] = weakref.WeakSet()
        self.tracer: Tracer | None = None
        self.ranges: dict[int, tuple[Cause | None, str]] = {}
        """ROCTx ranges that have been started, with their messages."""
        self.registry = Registry(node.memory)
        self.fault: Status | None = None
        self.fault_is_known = False
        """Whether the program has waited for the GPU since. From then on, calls fail."""
        self.collective_error = ""
        """The last message from RCCL that the program was given."""
        self.known_collective_errors: set[str] = set()
        self.failed_calls = FailedCalls(report)
        self._report = report
        self._constants: dict[bytes, int] = {}
        self._output: collections.deque[Printed] = collections.deque()
        self._explained: set[str] = set()

    def gpu_at(self, index: int) -> "Gpu":
        return next(gpu for gpu in self.gpus if gpu.index == index)

    def constant(self, data: bytes) -> int:
        """The address of `data` in the program, for calls that return a pointer into HIP."""
        if data not in self._constants:
            self._constants[data] = self.memory.reserve(len(data), Kind.RUNTIME, 0).address
        self.memory.arena.write(self._constants[data], data)
        return self._constants[data]

    def dispatched(self, finished: Finished) -> None:
        record, kind, printed = finished
        if kind == "cancelled":
            return
        record.pid = self.pid
        if kind == "memory" and self.registry.dormant:
            record.fault = f"{record.fault}\n{DORMANT_NOTE}"
        # A fault's report already quotes what the kernel sent to stderr.
        self._output.extend(part for part in printed if not (record.fault and part.to_stderr))
        self._report(record.to_message())
        if record.fault:
            asserted = kind == "trap" and "assertion" in record.output.lower()
            trapped = Status.ASSERT if asserted else Status.LAUNCH_FAILURE
            self.fault = self.fault or _FAULT_STATUSES.get(kind or "", trapped)
            self._say(record.fault)

    def failed(self, error: Exception) -> None:
        """Something other than a kernel went wrong, with no call to return the error from."""
        message = str(explained(error))
        self.fault = self.fault or Status.UNKNOWN
        self._report(message)
        self._say(message)

    def report_end(self) -> None:
        """Call this when the program has ended."""
        self.failed_calls.report_unfetched()
        self._report(dict(self.failed_calls.counts))
        self.failed_calls.counts.clear()
        if "leak" in self.node.settings.checks.running:
            self._report_leaks()

    def _report_leaks(self) -> None:
        alive, self.requested = self.requested.intersection(self.memory.allocations()), set()
        leaked = [(each.kind.value, each.size) for each in alive if each not in self.being_freed]
        if not self.fault and (report := leak_report(self.pid, leaked)):
            self._report(report)

    def tell_collective_error(self, message: str) -> None:
        self.collective_error = message
        self.known_collective_errors.add(message)
        self.explain_once(f"RCCL: {message}")

    def check_fault(self, *, waited: bool) -> None:
        """A fault shows first where the program waits, however early it happened."""
        if self.fault and (waited or self.fault_is_known):
            self.fault_is_known = True
            raise HipError(self.fault)

    def explain_once(self, message: str) -> None:
        if message not in self._explained:
            self._explained.add(message)
            self._say(message)

    def deliver_output(self, remote: Remote) -> None:
        if not self._output:
            return
        with self.node.lock:
            parts = [self._output.popleft() for _ in range(len(self._output))]
        for to_stderr, run in itertools.groupby(parts, key=lambda part: part.to_stderr):
            remote.print(b"".join(part.text for part in run), to_stderr)

    def _say(self, message: str) -> None:
        self._output.append(Printed(f"rocemu: {message}\n".encode(errors="replace"), True))
