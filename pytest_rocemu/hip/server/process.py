"""What all of a program's HIP objects share: its node, its console, and whether it has faulted."""

import itertools
import re
from pathlib import Path

from pytest_rocemu.device.events import Finding
from pytest_rocemu.hip.server.console import Console
from pytest_rocemu.hip.server.failed_calls import FailedCalls
from pytest_rocemu.hip.server.registry import Registry
from pytest_rocemu.hip.server.remote import Agent
from pytest_rocemu.hip.server.status import HipError, Status
from pytest_rocemu.runtime.launcher import Submission
from pytest_rocemu.runtime.memory import Kind
from pytest_rocemu.runtime.node import Node
from pytest_rocemu.runtime.protocol import explained

_FAULT_STATUSES = {"memory": Status.ILLEGAL_ADDRESS, "timeout": Status.LAUNCH_TIME_OUT}


class Process:
    def __init__(self, node: Node, pid: int, rocm_5: bool) -> None:
        self.node, self.target, self.memory = node, node.target, node.memory
        self.pid = node.launcher.pid = pid
        self.rocm_5 = rocm_5
        self.handles: dict[int, object] = {}
        self.stream_numbers = itertools.count(1)
        self.agents: dict[int, Agent] = {}
        self.registry = Registry(node.memory)
        self.console = Console()
        node.ordering.say, node.ordering.has_faulted = self.console.say, lambda: self.fault
        self.failed_calls = FailedCalls(node.emit)
        self.fault: Status | None = None
        self.fault_is_known = False
        """Whether the program has waited for the GPU since. From then on, calls fail."""
        self.collective_error = ""
        """The last message from RCCL that the program was given."""
        self.known_collective_errors: set[str] = set()
        self._constants: dict[bytes, int] = {}

    def constant(self, data: bytes) -> int:
        """The address of `data` in the program, for calls that return a pointer into HIP."""
        if data not in self._constants:
            self._constants[data] = self.memory.reserve(len(data), Kind.RUNTIME, 0).address
        self.memory.write(self._constants[data], data)
        return self._constants[data]

    def path_of(self, name: str) -> Path:
        """A file that the program names. Our own root, folder and descriptors may be other ones."""
        theirs = f"/proc/{self.pid}"
        if own := re.match(r"/(proc/self(?=/)|dev(?=/fd/))", name):
            return Path(theirs + name[own.end() :])
        return Path(theirs, "root" if name.startswith("/") else "cwd", name.lstrip("/"))

    def dispatched(self, finished: Submission) -> None:
        record, kind, printed = finished.record, finished.fault_kind, finished.output.printed
        if kind == "cancelled":
            return
        # A fault's report already quotes what the kernel sent to stderr.
        self.console.add([part for part in printed if not (record.fault and part.to_stderr)])
        if record.fault:
            asserted = kind == "trap" and "assertion" in record.output.lower()
            trapped = Status.ASSERT if asserted else Status.LAUNCH_FAILURE
            self.fault = self.fault or _FAULT_STATUSES.get(kind or "", trapped)
            self.console.say(record.fault)

    def failed(self, error: Exception) -> None:
        """Something other than a kernel went wrong, with no call to return the error from."""
        message = str(explained(error))
        self.fault = self.fault or Status.UNKNOWN
        self.node.emit(Finding("runtime", message))
        self.console.say(message)

    def tell_collective_error(self, message: str) -> None:
        self.collective_error = message
        self.known_collective_errors.add(message)
        self.console.say_once(f"RCCL: {message}")

    def check_fault(self, *, waited: bool) -> None:
        """A fault shows first where the program waits, however early it happened."""
        if self.fault and (waited or self.fault_is_known):
            self.fault_is_known = True
            raise HipError(self.fault)

    def report_end(self) -> None:
        self.failed_calls.report_end()
        if not self.fault:
            self.node.report_exit(self.pid)
