"""Sends planned launches to a GPU, and serves their kernels' printf and malloc."""

import threading
from collections.abc import Callable, Sequence

from pytest_rocemu.device.dispatcher import Dispatcher, Host
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.engine.launch import Fault, Launch
from pytest_rocemu.runtime.memory import Kind, Memory
from pytest_rocemu.runtime.plan import Plan
from pytest_rocemu.runtime.printf import Printed
from pytest_rocemu.runtime.tracer import cause
from pytest_rocemu.runtime.workspace import Workspace

MAX_OUTPUT_BYTES = 16 << 20
_LEAST_STACK_BYTES = 16 << 10
_HEAP_STATE_BYTES = 128 << 10

Prepare = Callable[[Launch], None]


class Submission(Host):
    """The runtime's side of one launch."""

    record: Dispatch
    """Once it has finished."""

    def __init__(
        self,
        plan: Plan,
        workspace: Workspace,
        stream: int | None,
        abandoned: threading.Event,
        closed: threading.Event,
    ) -> None:
        self.fault_kind: str | None = None
        self.output = _Output()
        self.pid = 0
        self.prepare: Prepare | None = None
        self._plan, self._workspace, self._stream = plan, workspace, stream
        self._abandoned, self._closed = abandoned, closed

    def has_given_up(self) -> bool:
        return self._abandoned.is_set() or self._closed.is_set()

    def on_launch(self, launch: Launch) -> None:
        if self.prepare:
            self.prepare(launch)

    def on_interrupt(self) -> None:
        if "hostcall_buffer" in self._plan.loaded.hidden:
            self._workspace.hostcalls.serve(self.output.add)

    def on_finish(self, dispatch: Dispatch, fault: Fault | None) -> bool:
        self.record, self.fault_kind = dispatch, fault.kind if fault else None
        self._workspace.finish(self._plan, fault is not None, self.output.add)
        if fault and (complaints := self.output.text(only_stderr=True)):
            quoted = complaints[:2000].rstrip() + "\n[and more]" * (len(complaints) > 2000)
            dispatch.fault = f"{dispatch.fault}\nThe kernel reported:\n{quoted}"
        if self.output.printed:
            dispatch.output = self.output.text()
        dispatch.stream, dispatch.pid = self._stream or 0, self.pid
        if call := cause.get():
            dispatch.pid, dispatch.thread = call.pid, call.thread
            dispatch.correlation = call.correlation
        return self._stream is not None


class Launcher:
    """One client's launches, from any number of threads."""

    def __init__(
        self, gpus: Sequence[Gpu], memory: Memory, dispatcher: Dispatcher, closed: threading.Event
    ) -> None:
        self.stack_bytes = 0
        """For each thread of a recursive kernel, where that is more than the least."""
        self.pid = 0
        """Of the client, if it is a program."""
        self._gpus, self._memory, self._dispatcher, self._closed = gpus, memory, dispatcher, closed
        self._spare_workspaces: list[list[Workspace]] = [[] for _ in gpus]
        self._heaps: dict[int, int] = {}
        self._lock = threading.Lock()

    def run(
        self,
        plan: Plan,
        stream: int | None,
        abandoned: threading.Event,
        prepare: Prepare | None = None,
    ) -> Submission:
        """Run to the end on this thread, or until `abandoned` is set and the dispatcher is told.

        A kernel without a stream is the runtime's own, and leaves no record.
        """
        gpu = plan.loaded.module.gpu
        try:
            workspace = self._spare_workspaces[gpu].pop()
        except IndexError:
            workspace = Workspace(self._memory, self._dispatcher, self._gpus[gpu])
        submission = Submission(plan, workspace, stream, abandoned, self._closed)
        submission.pid, submission.prepare = self.pid, prepare
        workspace.write_arguments(plan, self._heap)
        workspace.run(plan, max(self.stack_bytes, _LEAST_STACK_BYTES), submission)
        self._spare_workspaces[gpu].append(workspace)
        return submission

    def _heap(self, gpu: int) -> int:
        """The state of device-side `malloc`, which starts as zeros."""
        with self._lock:
            if gpu not in self._heaps:
                state = self._memory.allocate(_HEAP_STATE_BYTES, Kind.RUNTIME, gpu)
                self._heaps[gpu] = state.address
            return self._heaps[gpu]


class _Output:
    def __init__(self) -> None:
        self.printed: list[Printed] = []
        self._room = MAX_OUTPUT_BYTES

    def add(self, printed: Printed) -> None:
        if self._room < 0 or not printed.text:
            return
        self._room -= len(printed.text)
        if self._room < 0:
            notice = (
                f"rocemu: the kernel printed over {MAX_OUTPUT_BYTES >> 20} MiB; the rest is lost.\n"
            )
            printed = Printed(notice.encode(), to_stderr=True)
        self.printed.append(printed)

    def text(self, only_stderr: bool = False) -> str:
        parts = [text for text, to_stderr in self.printed if to_stderr or not only_stderr]
        return b"".join(parts).decode(errors="replace")
