"""Collects the LLVM IR text that operations on values leave behind."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from pytest_rocemu.native.routines import Specialisation

_active = threading.local()


class Builder:
    """Straight-line IR. Inside `with builder:`, arithmetic on values appends to it."""

    def __init__(self, prefix: str = "t") -> None:
        self.lines: list[str] = []
        self.allocations: list[str] = []  # they belong at the top of the function
        self.constants: dict[str, str] = {}  # they belong outside it
        self.routines: dict[str, Specialisation] = {}
        self._prefix = prefix
        self._names = 0

    def __enter__(self) -> Self:
        self._outer = getattr(_active, "builder", None)
        _active.builder = self
        return self

    def __exit__(self, *exception: object) -> None:
        _active.builder = self._outer

    def fresh_name(self, lanes: int = 1) -> str:
        self._names += 1
        return f"{self._prefix}{self._names}"

    def append(self, line: str, lanes: int = 1) -> None:
        """Add a line that works on values of `lanes` lanes."""
        self.lines.append(line)

    def prepare_call(self, callee: Specialisation) -> None:
        self.routines[callee.symbol] = callee

    def assign(self, expression: str, lanes: int = 1) -> str:
        name = "%" + self.fresh_name(lanes)
        self.append(f"{name} = {expression}", lanes)
        return name


def current_builder() -> Builder:
    builder: Builder | None = getattr(_active, "builder", None)
    if builder is None:
        raise RuntimeError("native values exist only while code is being compiled")
    return builder
