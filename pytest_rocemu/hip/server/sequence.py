"""A graph's work as one stream runs it: a node at a time, in an order that respects the edges."""

import functools
from typing import NamedTuple

from pytest_rocemu.checks.order.clocks import Clock
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.work import NodeType, Work, Worker


class Step(NamedTuple):
    work: Work
    after: list[int]
    """The positions of the steps that it depends on."""


class Sequence(Work):
    TYPE = NodeType.GRAPH

    def __init__(self) -> None:
        self._steps: list[Step] = []

    def add(self, work: Work, after: list[int]) -> int:
        """Gives its position. A child graph's steps become this one's."""
        if isinstance(work, Sequence) and work._steps:
            first = len(self._steps)
            for step in work._steps:
                self._steps.append(Step(step.work, [first + each for each in step.after] or after))
            work, after = Work(), list(range(first, len(self._steps)))
        self._steps.append(Step(work, after))
        return len(self._steps) - 1

    def is_like(self, other: "Sequence") -> bool:
        return [step.work.TYPE for step in self._steps] == [step.work.TYPE for step in other._steps]

    def submit(self, remote: Remote, stream: Worker) -> None:
        branches = self._branches()
        if not any(branches):
            for step in self._steps:
                step.work.submit(remote, stream)
            return
        # For the `order` check, a node comes only after those that it depends on.
        queue, clocks = stream.queue, list[Clock]()

        def enter(branch: int | None, after: list[int]) -> None:
            clocks.append(queue.timeline.clock)  # that of the step before
            queue.enter_branch(branch, [clocks[position + 1] for position in after])

        entered = 0
        try:
            for step, branch in zip(self._steps, branches, strict=True):
                queue.submit(functools.partial(enter, branch, step.after))
                entered += 1
                step.work.submit(remote, stream)
        finally:
            queue.submit(functools.partial(enter, None, list(range(entered))))

    def _branches(self) -> list[int]:
        """A number for each step. Those with the same number form a chain."""
        branches: list[int] = []
        ends: list[int] = []
        for position, step in enumerate(self._steps):
            continued = (branches[each] for each in step.after if ends[branches[each]] == each)
            branches.append(branch := next(continued, len(ends)))
            ends[branch : branch + 1] = [position]
        return branches
