"""Ranks, the matching of their operations, and waiting for each other without ever hanging."""

import collections
import threading
import time
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence

from pytest_rocemu.checks.order.clocks import Clock
from pytest_rocemu.rccl.errors import RcclError, Result
from pytest_rocemu.rccl.operation import Operation, Pattern
from pytest_rocemu.runtime.node import Node

DEFAULT_PATIENCE = 30.0
PATIENCE_VARIABLE = "ROCEMU_RANK_TIMEOUT"

_POLL_SECONDS = 0.05

changed = threading.Condition()
"""Guards every communicator, because a group may wait on several at once."""


class Communicator:
    def __init__(self, size: int) -> None:
        self.size = size
        self.ranks: dict[int, Rank] = {}
        self.failure: RcclError | None = None
        """The first, after which no operation succeeds."""
        self.incomplete: dict[Hashable, Meeting] = {}
        self.was_called_ungrouped = False
        self.clock: Clock = {}
        """What had happened on its ranks when they began their operations."""

    def fail(self, message: str, result: Result) -> RcclError:
        with changed:
            self.failure = self.failure or RcclError(message, result)
            changed.notify_all()
        return RcclError(str(self.failure), self.failure.result)

    def check(self) -> None:
        if self.failure:
            raise RcclError(str(self.failure), self.failure.result)

    def admit(self, rank: "Rank", size: int) -> None:
        with changed:
            for other in self.ranks.values():
                both = names((other.number, rank.number))
                if size != self.size:
                    counts = f"rank {other.number} has {self.size}, rank {rank.number} has {size}"
                    problem = f"The ranks disagree on how many they are: {counts}."
                elif other.number == rank.number:
                    problem = f"Two callers claim to be rank {rank.number}."
                elif other.gpu == rank.gpu:
                    problem = f"Duplicate GPU: {both} are on GPU {rank.gpu}. Give each its own."
                else:
                    continue
                raise self.fail(problem, Result.INVALID_USAGE)
            self.ranks[rank.number] = rank
            changed.notify_all()

    def absent(self) -> list[int]:
        return [number for number in range(self.size) if number not in self.ranks]


class Rank:
    def __init__(
        self,
        communicator: Communicator,
        number: int,
        node: Node,
        gpu: int,
        patience: float = DEFAULT_PATIENCE,
    ) -> None:
        self.communicator = communicator
        self.number = number
        self.node = node
        self.gpu = gpu
        self.patience = patience
        """Seconds for which it waits for another rank while no rank's GPU is working."""
        self.is_blocking = True
        self._departure = ""
        self._issued: collections.Counter[Hashable] = collections.Counter()

    @property
    def departure(self) -> str:
        """Why it will take no further part, if so."""
        return self._departure or ("has exited or died" if self.node.closed.is_set() else "")

    def depart(self, reason: str) -> None:
        with changed:
            self._departure = self._departure or reason
            changed.notify_all()

    def fail_by_departure(self) -> RcclError:
        return self.communicator.fail(f"rank {self.number} {self.departure}.", Result.REMOTE_ERROR)

    def issue(self, operation: Operation) -> "Part":
        """Collectives match in the order of issue, and so do the messages between two ranks."""
        communicator, seat = self.communicator, self.number
        members, channel = tuple(range(communicator.size)), "collective"
        if operation.peer is not None:
            seat = int(operation.pattern is Pattern.RECEIVE)
            members = (operation.peer, self.number) if seat else (self.number, operation.peer)
            channel = "message"
        with changed:
            self._issued[channel, members, seat] += 1
            sequence = self._issued[channel, members, seat]
            key = (channel, members, sequence)
            meeting = communicator.incomplete.setdefault(
                key, Meeting(members, f"{channel} {sequence}")
            )
            part = meeting.parts[seat] = Part(self, operation, meeting)
            if len(meeting.parts) == len(members):
                del communicator.incomplete[key]
            if disagreement := meeting.disagreement():
                communicator.fail(disagreement, Result.INVALID_USAGE)
        return part


class Meeting:
    """The matching operations of several ranks. A message's sender has seat 0."""

    def __init__(self, members: Sequence[int], name: str) -> None:
        self.members = members
        self.name = name
        self.parts: dict[int, Part] = {}

    def in_order(self) -> list["Part"]:
        return [self.parts[seat] for seat in sorted(self.parts.copy())]

    def disagreement(self) -> str:
        parts = self.in_order()
        if all(part.operation.agrees_with(parts[0].operation) for part in parts):
            return ""
        callers = collections.defaultdict(list)
        for part in parts:
            callers[str(part.operation)].append(part.rank.number)
        calls = "; ".join(f"{names(ranks)} called {call}" for call, ranks in callers.items())
        return f"The ranks disagree on {self.name}: {calls}."

    def behind(self, barrier: int) -> list[int]:
        parts = self.parts
        return [
            number
            for seat, number in enumerate(self.members)
            if seat not in parts or parts[seat].barriers < barrier
        ]


class Part:
    """One rank's operation in a meeting."""

    def __init__(self, rank: Rank, operation: Operation, meeting: Meeting) -> None:
        self.rank = rank
        self.operation = operation
        self.meeting = meeting
        self.barriers = 0
        self.source = operation.send
        """Where the other ranks read its input."""
        self.weight = b""
        self.caller: object = None
        """The program's thread, once its group has ended."""

    def barrier(self) -> "Wait":
        with changed:
            self.rank.communicator.check()
            self.barriers += 1
            changed.notify_all()
        activity = f"{self.operation}, {self.meeting.name}"
        return Wait(self.rank, activity, lambda: self.meeting.behind(self.barriers))


class Wait:
    def __init__(self, rank: Rank, activity: str, absent: Callable[[], list[int]]) -> None:
        self._rank = rank
        self._activity = activity
        self._absent = absent
        self._last_absent: list[int] = []
        self._since = time.monotonic()

    def is_over(self) -> bool:
        """Raises `RcclError` once it is clear that it never will be."""
        rank, communicator = self._rank, self._rank.communicator
        if not (absent := self._absent()):
            return True
        communicator.check()
        present = communicator.ranks.copy()
        waiting = f"rank {rank.number} waited for it in {self._activity}"
        if rank.departure:
            raise rank.fail_by_departure()
        for number in absent:
            if number in present and (reason := present[number].departure):
                raise communicator.fail(f"rank {number} {reason}; {waiting}.", Result.REMOTE_ERROR)
        if absent != self._last_absent or any(r.node.dispatcher.busy for r in present.values()):
            self._last_absent, self._since = absent, time.monotonic()
        elif time.monotonic() - self._since > rank.patience:
            raise communicator.fail(
                f"{names(absent)} never arrived: rank {rank.number} waited {rank.patience:g} s in "
                f"{self._activity}. If a rank is only slow, raise {PATIENCE_VARIABLE}.",
                Result.REMOTE_ERROR,
            )
        return False


Task = Generator[Wait, None, None]


def run_together(tasks: Iterable[Task]) -> None:
    """Interleave tasks on this thread, so that none waits for one that comes after it."""
    waits: dict[Task, Wait | None] = dict.fromkeys(tasks)
    try:
        while waits:
            with changed:
                while not (ready := [t for t, wait in waits.items() if not wait or wait.is_over()]):
                    changed.wait(_POLL_SECONDS)
            for task in ready:
                waits[task] = next(task, None)
                if not waits[task]:
                    del waits[task]
    finally:
        for task in waits:
            task.close()


def names(numbers: Iterable[int]) -> str:
    *others, last = (f"rank {number}" for number in sorted(set(numbers)))
    return f"{', '.join(others)} and {last}" if others else last
