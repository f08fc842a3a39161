"""The opaque pointers that programs hold. None is ever reused, so a stale one is an error."""

import itertools
from typing import TYPE_CHECKING, ClassVar, Self

from pytest_rocemu.hip.server.status import HipError, Status

if TYPE_CHECKING:
    from pytest_rocemu.hip.server.program import Program
    from pytest_rocemu.hip.server.thread import Thread

_numbers = itertools.count(0x6E00_0000_0000, 64)


class Handle:
    INVALID: ClassVar[Status] = Status.INVALID_HANDLE

    def __init__(self, program: "Program") -> None:
        self.program = program
        self.handle = next(_numbers)
        program.handles[self.handle] = self

    @classmethod
    def from_word(cls, thread: "Thread", word: int) -> Self:
        found = thread.program.handles.get(word)
        if not isinstance(found, cls):
            raise HipError(cls.INVALID)
        return found

    def destroy(self) -> None:
        self.program.handles.pop(self.handle, None)
