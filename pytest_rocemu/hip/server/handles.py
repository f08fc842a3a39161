"""The opaque pointers that programs hold. None is ever reused, so a stale one is an error."""

import itertools
from typing import ClassVar

from pytest_rocemu.hip.server.process import Process
from pytest_rocemu.hip.server.status import Status

_numbers = itertools.count(0x6E00_0000_0000, 64)


class Handle:
    INVALID: ClassVar[Status] = Status.INVALID_HANDLE

    def __init__(self, process: Process) -> None:
        self.process = process
        self.handle = next(_numbers)
        process.handles[self.handle] = self

    def destroy(self) -> None:
        self.process.handles.pop(self.handle, None)
