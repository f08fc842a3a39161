"""Which operator launched which kernels, and from where: what a profiler's operator trace needs."""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType

from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.runtime.journal import Scope
from pytest_rocemu.torch_cuda.internals import scope_name

_LIBRARIES = ("torch", "contextlib", "pytest_rocemu.frontends", "pytest_rocemu.torch_cuda")


@dataclass
class OperatorRange:
    """One eager operator, compiled region or call of an exported module."""

    name: str
    """Such as `aten::relu` or `Torch-Compiled Region: 0/0`."""
    scopes: tuple[Scope, ...]
    """Such as `nn.Module.Linear.forward` or `torch.nn.functional.relu`, outermost first."""
    file: str
    line: int
    """The innermost line of the user's code."""
    dispatches: list[Dispatch] = field(default_factory=list)


class CallStack:
    """Reads scopes off Python's stack, so that PyTorch needs no hooks."""

    def __init__(self) -> None:
        self._calls: dict[FrameType, int] = {}
        self._numbers = itertools.count(1)

    def open_range(self, name: str) -> OperatorRange:
        scopes, calls, site = [], {}, ("", 0)
        for frame in reversed(list(callers())):
            if called := scope_name(frame):
                calls[frame] = self._calls.get(frame) or next(self._numbers)
                scopes.append(Scope(called, *site, calls[frame]))
            elif is_the_users(frame):
                site = frame.f_code.co_filename, frame.f_lineno
        self._calls = calls
        return OperatorRange(name, tuple(scopes), *site)


def callers() -> Iterator[FrameType]:
    """Innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def is_the_users(frame: FrameType) -> bool:
    module = f"{frame.f_globals.get('__name__')}."
    generated = frame.f_code.co_filename.startswith("<") and module != "__main__."
    return not generated and not module.startswith(tuple(f"{name}." for name in _LIBRARIES))
