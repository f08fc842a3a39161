"""Operations, and what is said about two that conflict."""

import glob
import re
from typing import NamedTuple

from pytest_rocemu.checks.order.clocks import Clock, Timeline
from pytest_rocemu.checks.order.footprints import Fences, Touch
from pytest_rocemu.isa.fences import Reach


class Name(NamedTuple):
    text: str
    aliases: tuple[str, ...]
    """What a suppression may call it, the best first."""
    frees: bool = False

    @classmethod
    def of_call(cls, call: str, *, frees: bool = False) -> "Name":
        return cls(call, (call,), frees)


class Operation:
    def __init__(self, name: Name, timeline: Timeline, tick: int) -> None:
        self.name, self.timeline = name, timeline
        self.tick = tick
        """When it started."""
        self.submitted = timeline.submitted or tick
        self.clock: Clock = {}
        self.party = object()
        self.gpu: int | None = None
        """That of a kernel."""
        self.fences = Fences()
        self.flag_setters: set[int] = set()
        """The ticks of the operations that it follows only because it has read their flags."""

    def follows(self, other: "Operation") -> bool:
        return self.clock.get(other.timeline.number, 0) >= other.tick

    def may_have_ordered(self, *pair: "Operation") -> bool:
        """Whether the host can have seen this one's results before it asked for the later one."""
        first, second = sorted(pair, key=lambda each: each.submitted)
        return self.follows(first) and self.tick < second.submitted


Side = tuple[Operation, Touch]


def missing_fence(*sides: Side) -> str:
    """What to do, if one side reads the other's flag and may then still read stale data."""
    (reader, read), (writer, write) = sorted(sides, key=lambda side: side[1])
    if read is not Touch.READ or not write.writes or writer.tick not in reader.flag_setters:
        return ""
    needed = Reach.DEVICE if writer.gpu in (None, reader.gpu) else Reach.SYSTEM
    fence = "__threadfence()" if needed is Reach.DEVICE else "__threadfence_system()"
    if write is Touch.WRITE and writer.fences.release < needed:
        return f"The data may still be in the writer's cache. Call {fence} before setting the flag."
    if reader.fences.acquire < needed:
        return f"The reader's cache may hold stale data. Call {fence} after reading the flag."
    return ""


class Conflict(NamedTuple):
    address: int
    sides: tuple[Side, Side]

    @property
    def names(self) -> list[Name]:
        return [operation.name for operation, _ in self._as_submitted()]

    def report(self, memory: str) -> str:
        """`memory` describes the address."""
        (first, _), (second, _) = sides = self._as_submitted()
        silencer = re.sub(r"[\s#]", "?", glob.escape(second.name.aliases[0]))
        lines = [
            f"order: nothing orders two operations that touch {memory}:",
            *(f"  {op.name.text} {op.timeline.place} {_verb(op, touch)} it" for op, touch in sides),
            missing_fence(*sides) or _remedy(first, second),
            f"To live with it, put this line in a suppression file:\n    order {silencer}",
        ]
        return "\n  ".join(lines)

    def _as_submitted(self) -> list[Side]:
        return sorted(self.sides, key=lambda side: side[0].submitted)


def _verb(operation: Operation, touch: Touch) -> str:
    if operation.name.frees:
        return "frees"
    return {Touch.WRITE: "writes", Touch.UPDATE: "updates"}.get(touch, "reads")


def _remedy(first: Operation, second: Operation) -> str:
    if first.timeline.branch_of and first.timeline.branch_of is second.timeline.branch_of:
        return (
            "The graph has no path from one node to the other. Add an edge with "
            "hipGraphAddDependencies; or, in a capture, with hipEventRecord and hipStreamWaitEvent."
        )
    return (
        "The second does not wait for the first. Call hipEventRecord in the first one's stream and "
        "hipStreamWaitEvent in the second one's, or call hipStreamSynchronize between them."
    )
