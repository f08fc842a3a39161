"""Groups, and the work that they put on streams. A call outside a group is a group of one."""

import collections
import functools
import itertools
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pytest_rocemu.checks.order.clocks import joined
from pytest_rocemu.checks.order.footprints import Footprint, Touch
from pytest_rocemu.checks.order.operations import Name
from pytest_rocemu.device.events import Finding
from pytest_rocemu.hip.server.kernel import dispatch
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError
from pytest_rocemu.hip.server.stream import Capture, Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.work import NodeType, Work, Worker, current_call
from pytest_rocemu.rccl.algorithms import perform
from pytest_rocemu.rccl.calls.entry import Comm, as_rccl_error, rccl_api
from pytest_rocemu.rccl.communicator import Communicator, Part, Task, changed, names, run_together
from pytest_rocemu.rccl.errors import RcclError, Result
from pytest_rocemu.rccl.operation import Operation
from pytest_rocemu.runtime.plan import Plan
from pytest_rocemu.runtime.tracer import Cause, cause, caused_by


@dataclass
class Request:
    comm: Comm
    stream: Stream
    operation: Operation
    call: Cause | None = field(default_factory=cause.get)
    name: str = field(default_factory=current_call.get)

    def footprint(self) -> Footprint:
        rank = self.comm.rank
        sent, received = self.operation.spans(rank.number, rank.communicator.size)
        touched = Footprint().add(Touch.READ, [sent.address], sent.size)
        return touched.add(Touch.WRITE, [received.address], received.size)


class Group:
    def __init__(self) -> None:
        self.depth = 0
        self.tasks: list[Task] = []
        """What the calling thread waits for: communicators that are being made."""
        self.requests: list[Request] = []
        self.error: RcclError | None = None


class Batch(Work):
    """A group's operations on one rank, or in one graph. They progress together."""

    TYPE = NodeType.KERNEL

    def __init__(self, requests: list[Request]) -> None:
        self._requests = requests
        self._comms = list(dict.fromkeys(request.comm for request in requests))
        self.parts: list[Part] = []
        """Of its latest submission."""

    def submit(self, remote: Remote, stream: Worker) -> None:
        """Operations are matched here, so that each launch of a graph is matched anew."""
        self.parts = [request.comm.rank.issue(request.operation) for request in self._requests]
        for comm in self._comms:
            if comm.latest:  # A rank's operations keep their order, whatever their streams.
                stream.queue.wait_for(comm.latest)
        marker = stream.queue.submit(functools.partial(self._run, stream, self.parts))
        for comm in self._comms:
            comm.latest = marker
        marker.release()  # Other ranks, which may be waiting already, cannot ask for it.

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
        timeline, history = stream.queue.timeline, program.node.history
        communicators = [comm.rank.communicator for comm in self._comms]
        with changed:
            for communicator in communicators:
                communicator.clock = joined(communicator.clock, timeline.clock)
        try:
            runs = (functools.partial(run, request) for request in self._requests)
            run_together(map(perform, parts, runs))
        except RcclError as error:
            with changed:
                if not any(comm.aborted for comm in self._comms):
                    stream.gpu.failed_collective = str(error)
                    program.console.say_once(f"RCCL: {error}")
            return self._withdraw(f"gave up after another failure ({error})")
        for communicator in communicators:
            history.learn(timeline, communicator.clock)
        for request, part in zip(self._requests, parts, strict=True):
            history.note(timeline, Name.of_call(request.name), request.footprint, part.meeting)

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
    parts: list[Part] = []
    for requests in _batched(group.requests):
        first, *others = dict.fromkeys(request.stream for request in requests)
        first.enqueue(thread.remote, batch := Batch(requests), also_in=others)
        parts += batch.parts
    for request in group.requests:
        request.comm.rank.communicator.check()
    _report_split_group(thread, parts)


def _batched(requests: list[Request]) -> Iterable[list[Request]]:
    """RCCL launches once for each rank, and joins all the streams that the rank was given.

    A graph's nodes run one at a time, so ranks that are captured together share a node.
    """
    by_communicator: dict[Communicator, list[Request]] = collections.defaultdict(list)
    captures: dict[Comm, Capture | None] = {}
    for request in requests:
        if captures.setdefault(request.comm, request.stream.capture) is not request.stream.capture:
            raise RcclError(
                "The streams that a group gives to one communicator must all be captured into "
                "one graph, or none of them may be.",
                Result.INVALID_USAGE,
            )
        by_communicator[request.comm.rank.communicator].append(request)
    batches: dict[Capture | Comm, list[Request]] = collections.defaultdict(list)
    for request in itertools.chain(*by_communicator.values()):
        batches[request.stream.capture or request.comm].append(request)
    return batches.values()


def _report_split_group(thread: Thread, parts: list[Part]) -> None:
    """RCCL's calls may block until their peers have called, so a thread must group its ranks."""
    for part in parts:
        earlier = [other for other in part.meeting.in_order() if other.caller is thread]
        if earlier and part.rank.is_blocking and not part.rank.communicator.was_called_ungrouped:
            part.rank.communicator.was_called_ungrouped = True
            callers = names(each.rank.number for each in (*earlier, part))
            report = (
                f"One thread called {part.operation} for {callers} with no group around the calls. "
                "On a GPU, the first call can wait for the others and never return.\n"
                "Put them between ncclGroupStart and ncclGroupEnd, or give each rank a thread."
            )
            thread.program.node.emit(Finding("deadlock", report))
            thread.program.console.say(f"RCCL: {report}")
    for part in parts:
        part.caller = thread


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
