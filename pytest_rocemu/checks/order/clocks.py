"""What is known to have happened, as vector clocks."""

import itertools
from collections.abc import Mapping

Clock = Mapping[int, int]
"""For each timeline, the tick of its last operation that is known to be over. It never changes."""

ticks = itertools.count(1)


class Timeline:
    """Operations that follow one another: of a stream, of a graph's branch, or of the host."""

    def __init__(self, place: str, branch_of: "Timeline | None" = None) -> None:
        self.number = next(ticks)
        self.place = place
        self.branch_of = branch_of
        self.clock: Clock = {}
        self.submitted = 0
        """The tick at which the program asked for the operation that is now running."""
        self.is_alone = False
        """Whether no other has work, and the program does nothing but wait for that operation."""


def joined(first: Clock, second: Clock, floor: int = 0) -> Clock:
    """Ticks up to `floor` are of no more interest."""
    if first is second or covers(first, second, floor):
        return first
    both = {**first, **{line: tick for line, tick in second.items() if tick > first.get(line, 0)}}
    return {line: tick for line, tick in both.items() if tick > floor}


def covers(later: Clock, earlier: Clock, floor: int = 0) -> bool:
    return all(tick <= later.get(line, 0) or tick <= floor for line, tick in earlier.items())
