"""How a profiler or a tracer gets the events of GPUs that its program opens by itself.

Such a process has an emulator of its own. So the tool names a file in the environment, and every
client that inherits it appends its events there.
"""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import msgpack

from pytest_rocemu.device.events import Event, decode, encode
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.process_facts import describe_process
from pytest_rocemu.targets import Target

_PATH, _WANTS = "ROCEMU_JOURNAL", "ROCEMU_JOURNAL_WANTS"
FORMAT_VERSION = 3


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


@dataclasses.dataclass(eq=False)
class Source:
    """One client: a device, a node or a session."""

    target: Target
    gpus: int
    pid: int
    operators: dict[int, Operator] = dataclasses.field(default_factory=dict)
    """By the ids of their dispatches."""


class Entry(NamedTuple):
    target: Target
    dispatch: Dispatch
    pid: int
    operator: Operator | None = None


def wants(what: str) -> bool:
    """`what` is "counters", "trace", or a framework whose operators may be recorded."""
    return what in os.environ.get(_WANTS, "").split(",")


def is_inherited() -> bool:
    return bool(os.environ.get(_PATH))


class Writer:
    def __init__(self, path: str, target: Target, gpus: int) -> None:
        self._path, self._source = path, os.urandom(8)
        self._write("source", target.to_dict(), gpus, os.getpid())

    @classmethod
    def inherited(cls, target: Target, gpus: int) -> Self | None:
        if not (path := os.environ.get(_PATH)):
            return None
        writer = cls(path, target, gpus)
        writer.append([describe_process(os.getpid(), lambda *names: map(os.getenv, names))])
        return writer

    def append(self, events: Iterable[Event]) -> None:
        self._write("events", *map(encode, events))

    def append_operator(self, backend: str, scopes: Sequence[Scope], ids: Sequence[int]) -> None:
        self._write("operator", backend, scopes, ids)

    def _write(self, *record: object) -> None:
        # One write, so that the records of several processes never mix.
        data = msgpack.packb((FORMAT_VERSION, self._source, *record), unicode_errors="replace")
        with contextlib.suppress(FileNotFoundError):  # We have outlived the tool.
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            try:
                os.write(descriptor, data)
            finally:
                os.close(descriptor)


class Journal:
    """The tool's side."""

    def __init__(self, path: str, wanted: Iterable[str]) -> None:
        self.path = path
        self.variables = {_PATH: path, _WANTS: ",".join(wanted)}

    def events(self) -> Iterator[tuple[Source, Event]]:
        """In the order of their arrival. A source has all its operators once these are read."""
        sources: dict[bytes, Source] = {}
        with open(self.path, "rb") as file:
            records: Iterable[Any] = msgpack.Unpacker(file, use_list=False, max_buffer_size=0)
            for number, (version, key, kind, *rest) in enumerate(records):
                if version != FORMAT_VERSION:
                    raise RocemuError(
                        "The program uses another version of pytest-rocemu than this."
                    )
                if kind == "source":
                    sources[key] = Source(Target.from_dict(rest[0]), *rest[1:])
                elif kind == "events":
                    yield from ((sources[key], decode(message)) for message in rest)
                else:
                    backend, scopes, ids = rest
                    operator = Operator(backend, tuple(Scope(*scope) for scope in scopes), number)
                    for each in ids:  # An inner operator ends first.
                        sources[key].operators.setdefault(each, operator)

    def dispatches(self) -> list[Entry]:
        return [
            Entry(source.target, event, event.pid or source.pid, source.operators.get(event.id))
            for source, event in list(self.events())
            if isinstance(event, Dispatch)
        ]


@contextlib.contextmanager
def temporary_journal(*wanted: str) -> Iterator[Journal]:
    with tempfile.NamedTemporaryFile(prefix="rocemu-journal-") as file:
        yield Journal(file.name, wanted)
