"""Groups, and the work that they put on streams. A call outside a group is a group of one."""

import collections
import functools
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pytest_rocemu.hip.server.kernel import dispatch
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.work import NodeType, Work, Worker
from pytest_rocemu.rccl.algorithms import perform
from pytest_rocemu.rccl.calls.entry import Comm, as_rccl_error, rccl_api
from pytest_rocemu.rccl.communicator import Part, Task, changed, run_together
from pytest_rocemu.rccl.errors import RcclError, Result
from pytest_rocemu.rccl.operation import Operation
from pytest_rocemu.runtime.plan import Plan
from pytest_rocemu.runtime.tracer import Cause, cause, caused_by


@dataclass
class Request:
    comm: Comm
    operation: Operation
    call: Cause | None = field(default_factory=cause.get)


class Group:
    def __init__(self) -> None:
        self.depth = 0
        self.tasks: list[Task] = []
        """What the calling thread waits for: communicators that are being made."""
        self.requests: dict[Stream, list[Request]] = collections.defaultdict(list)
        self.error: RcclError | None = None


class Batch(Work):
    """A group's operations on one stream, or in one graph. They progress together."""

    TYPE = NodeType.KERNEL

    def __init__(self, requests: list[Request]) -> None:
        self._requests = requests
        self._comms = list(dict.fromkeys(request.comm for request in requests))

    def submit(self, remote: Remote, stream: Worker) -> None:
        """Operations are matched here, so that each launch of a graph is matched anew."""
        parts = [request.comm.rank.issue(request.operation) for request in self._requests]
        marker = stream.queue.submit(functools.partial(self._run, stream, parts))
        for comm in self._comms:
            others = [earlier for earlier in comm.outstanding if earlier.stream is not stream.queue]
            comm.outstanding = [earlier for earlier in others if not earlier.reached()] + [marker]

    def _run(self, stream: Worker, parts: list[Part]) -> None:
        program = stream.process

        def run(request: Request, plan: Plan) -> None:
            # Kernels belong to their collective's call and not to the group's end; or to a graph's.
            submitter = cause.get()
            with caused_by(submitter and (request.call if "nccl" in submitter.name else submitter)):
                fault = dispatch(stream, plan).record.fault
            if fault:
                raise RcclError(f"its kernel faulted: {fault.splitlines()[0]}", Result.HIP_ERROR)

        if program.fault:
            return self._withdraw("has a GPU that faulted")
        try:
            runs = (functools.partial(run, request) for request in self._requests)
            run_together(map(perform, parts, runs))
        except RcclError as error:
            with changed:
                if not any(comm.aborted for comm in self._comms):
                    stream.gpu.failed_collective = str(error)
                    program.console.say_once(f"RCCL: {error}")
            self._withdraw(f"gave up after another failure ({error})")

    def _withdraw(self, reason: str) -> None:
        for comm in self._comms:
            comm.rank.depart(reason)


_groups: weakref.WeakKeyDictionary[Thread, Group] = weakref.WeakKeyDictionary()


@rccl_api()
def ncclGroupStart(thread: Thread) -> None:
    _groups.setdefault(thread, Group()).depth += 1


@rccl_api()
def ncclGroupEnd(thread: Thread) -> None:
    if not (group := _groups.get(thread)):
        raise RcclError("ncclGroupEnd has no ncclGroupStart.", Result.INVALID_USAGE)
    group.depth -= 1
    if group.depth:
        return
    del _groups[thread]
    if group.error:
        raise group.error
    run_together(group.tasks)
    _enqueue(thread, group.requests)
    for requests in group.requests.values():
        for request in requests:
            request.comm.rank.communicator.check()


def _enqueue(thread: Thread, requests: dict[Stream, list[Request]]) -> None:
    """A graph's nodes run one at a time, so streams that are captured together share a node."""
    together: dict[object, list[Stream]] = collections.defaultdict(list)
    for stream in requests:
        together[stream.capture or stream].append(stream)
    for streams in together.values():
        first, *others = streams
        for other in others:
            assert first.capture
            first.capture.join(first, other.capture_tail)
        first.enqueue(
            thread.remote, Batch([each for stream in streams for each in requests[stream]])
        )
        for other in others:
            other.capture_tail = first.capture_tail


@contextmanager
def grouped(thread: Thread) -> Iterator[Group]:
    """As in NCCL, one refused call refuses its whole group."""
    ncclGroupStart(thread)
    group = _groups[thread]
    try:
        yield group
    except (RcclError, HipError) as error:
        group.error = group.error or as_rccl_error(error)
        raise
    finally:
        ncclGroupEnd(thread)
