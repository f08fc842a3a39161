"""How a profiler learns of the kernels on GPUs that a profiled process opens by itself.

Such a process has its own emulator. While `VARIABLE` names a file, all its GPUs count, and it
appends to that file each dispatch, and each operator that launched some.
"""

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgpack

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.records import Dispatch
from pytest_rocemu.targets import Target

VARIABLE = "ROCEMU_JOURNAL"
OPERATORS_VARIABLE = "ROCEMU_JOURNAL_OPERATORS"
FORMAT_VERSION = 1


class Scope(NamedTuple):
    """A call that a kernel was launched inside."""

    name: str
    file: str
    line: int
    """Where the user's code made the call, directly or through a library."""
    call: int
    """Equal for the operators of one call, and never for two calls. 0 if it has only one."""


class Operator(NamedTuple):
    backend: str
    scopes: tuple[Scope, ...]
    """Outermost first, ending with the operator itself."""
    number: int
    """Counts the operators of all processes."""


@dataclass
class Entry:
    target: Target
    dispatch: Dispatch
    pid: int
    operator: Operator | None = None


def is_open() -> bool:
    return bool(os.environ.get(VARIABLE))


def traces(backend: str) -> bool:
    return is_open() and backend in os.environ.get(OPERATORS_VARIABLE, "").split(",")


def note_dispatch(target: Target, dispatch: Dispatch, path: str | None = None) -> None:
    """`path` is for the profiler, which notes its own session's dispatches in the same order."""
    if path := path or os.environ.get(VARIABLE):
        _append(path, "dispatch", id(dispatch), target.to_dict(), dispatch.to_message())


def note_operator(backend: str, scopes: Sequence[Scope], dispatches: Iterable[Dispatch]) -> None:
    """The dispatches are the very objects that were noted."""
    _append(os.environ[VARIABLE], "operator", backend, scopes, list(map(id, dispatches)))


def _append(path: str, *record: object) -> None:
    # One write, so that the records of several processes never mix.
    data = msgpack.packb((FORMAT_VERSION, os.getpid(), *record), unicode_errors="replace")
    with contextlib.suppress(FileNotFoundError):  # We have outlived the profiler.
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        try:
            os.write(descriptor, data)
        finally:
            os.close(descriptor)


def read_journal(path: str) -> list[Entry]:
    entries: list[Entry] = []
    by_identity: dict[tuple[int, int], Entry] = {}
    targets: dict[Any, Target] = {}
    with open(path, "rb") as file:
        records = msgpack.Unpacker(file, use_list=False, strict_map_key=False)
        for number, (version, pid, kind, *rest) in enumerate(records):
            if version != FORMAT_VERSION:
                raise RocemuError("The program uses another version of pytest-rocemu than this.")
            if kind == "dispatch":
                identity, facts, message = rest
                if (key := tuple(facts.values())) not in targets:
                    targets[key] = Target.from_dict(facts)
                dispatch = Dispatch.from_message(message)
                by_identity[pid, identity] = Entry(targets[key], dispatch, dispatch.pid or pid)
                entries.append(by_identity[pid, identity])
            else:
                backend, scopes, identities = rest
                operator = Operator(backend, tuple(Scope(*scope) for scope in scopes), number)
                for entry in (by_identity[pid, identity] for identity in identities):
                    entry.operator = entry.operator or operator  # An inner one ends first.
    return entries
