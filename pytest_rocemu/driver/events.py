"""Events, on which ROCr's threads sleep until a signal changes."""

import ctypes
import errno
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pytest_rocemu.driver.errors import DriverError, require
from pytest_rocemu.runtime.memory import Allocation
from pytest_rocemu.runtime.node import Node

MOST_SIGNAL_EVENTS = 4096
_SIGNAL_TYPES = (0, 5)
_UNSIGNALLED = (1 << 64) - 1


@dataclass
class Event:
    resets_itself: bool
    is_set: bool = False
    age: int = 1


class Events:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._events: dict[int, Event] = {}
        self._mailboxes: Any = None
        self.page_offset = 0

    def use_page(self, page: Allocation) -> None:
        """A wave writes to an event's slot there before it interrupts."""
        require(page.size >= 8 * MOST_SIGNAL_EVENTS)
        self._mailboxes = (ctypes.c_uint64 * MOST_SIGNAL_EVENTS).from_address(
            page.block.host_address
        )
        ctypes.memset(self._mailboxes, 0xFF, 8 * MOST_SIGNAL_EVENTS)
        self.page_offset = page.block.offset

    def create(self, kind: int, resets_itself: bool) -> int:
        first = 1 if kind in _SIGNAL_TYPES else MOST_SIGNAL_EVENTS
        with self._node.lock:
            number = next(each for each in itertools.count(first) if each not in self._events)
            require(number < first + MOST_SIGNAL_EVENTS - 1, errno.ENOSPC)
            self._events[number] = Event(resets_itself)
        return number

    def find(self, number: int) -> Event:
        if event := self._events.get(number):
            return event
        raise DriverError

    def destroy(self, number: int) -> None:
        with self._node.lock:
            self.fire(number)
            require(self._events.pop(number, None))

    def fire(self, number: int) -> None:
        with self._node.lock:
            if event := self._events.get(number):
                event.is_set, event.age = True, event.age + 1
                self._node.notify()

    def fire_those_written(self) -> None:
        for number in list(self._events) if self._mailboxes else ():
            if number < MOST_SIGNAL_EVENTS and self._mailboxes[number] != _UNSIGNALLED:
                self._mailboxes[number] = _UNSIGNALLED
                self.fire(number)

    def wait(self, records: Sequence[Any], needs_all: bool, seconds: float | None) -> bool:
        """Each record names an event, and maybe the age at which the waiter last saw it."""
        with self._node.lock:
            events = [self.find(record.event) for record in records]
            # One that was set before the wait counts as of an earlier age.
            ages = [
                record.age if record.age else event.age - event.is_set
                for record, event in zip(records, events, strict=True)
            ]

            def are_set() -> bool:
                changes = (event.age != age for event, age in zip(events, ages, strict=True))
                return all(changes) if needs_all else any(changes)

            is_met = self._node.wait_until(are_set, seconds)
            for record, event, age in zip(records, events, ages, strict=True):
                record.age = record.age and event.age
                event.is_set &= not (event.resets_itself and event.age != age)
        return is_met
