"""What a block was translated to, in a form that outlasts the process.

With a kernel's recipes on disk, a run neither decodes nor lowers, nor imports what does.
"""

import functools
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgpack

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.engine.machine import Machine
from pytest_rocemu.engine.observers import Observer
from pytest_rocemu.native.fingerprint import compiler_fingerprint
from pytest_rocemu.native.host import host_fingerprint

Place = tuple[int, int]  # a program counter and a mode
Call = tuple[str, int, Sequence[int]]  # a compiled function's symbol, its pc and its numbers

_PACKAGE = Path(__file__).parents[1]
_books = Cache("recipes")


class Flavour(NamedTuple):
    """What compiled code depends on, besides its instructions and their mode."""

    machine: Machine
    observers: tuple[Observer, ...] = ()


class Recipe(NamedTuple):
    calls: Sequence[Call]
    instructions: int = 0
    following: Place | None = None
    target: Place | None = None  # of its branch
    polls: bool = False
    touches: int = 0
    refusal: str | None = None  # why its first instruction faults
    hazards: Sequence[tuple[int, int, str]] = ()  # its first calls report these


class RecipeBook:
    """The recipes of one kernel. They are kept packed, since most are read once."""

    def __init__(self, flavour: Flavour, *subject: str) -> None:
        self._flavour, self._subject = flavour, subject
        self._packed: dict[tuple[int, ...], bytes] = {}
        self._key = ""
        self.is_loaded, self.is_saved = False, True

    def load(self) -> None:
        self._key = digest(flavour_fingerprint(self._flavour), *self._subject)
        if stored := _books.get(self._key):
            self._packed.update(msgpack.unpackb(zlib.decompress(stored), use_list=False))
        self.is_loaded = True

    def save(self) -> None:
        """Of two processes that do so at once, one's new recipes are lost, and made again."""
        self.is_saved = True
        _books.put(self._key, zlib.compress(msgpack.packb(list(self._packed.items())), 1))

    def get(self, key: tuple[int, ...]) -> Recipe | None:
        packed = self._packed.get(key)
        return Recipe(*msgpack.unpackb(packed, use_list=False)) if packed else None

    def add(self, key: tuple[int, ...], recipe: Recipe) -> None:
        self._packed[key], self.is_saved = msgpack.packb(recipe), False


def is_first_run() -> bool:
    """Whether the cache has never held a recipe."""
    return not os.path.exists(_books.folder)


@functools.cache
def engine_fingerprint() -> str:
    sources = (_digest_of_sources(_PACKAGE / layer) for layer in ("engine", "isa"))
    return digest(compiler_fingerprint(), host_fingerprint(), *sources)


def flavour_fingerprint(flavour: Flavour) -> str:
    folders = {_folder_of(observer) for observer in flavour.observers}
    return digest(engine_fingerprint(), *map(_digest_of_sources, sorted(folders)), repr(flavour))


def _folder_of(observer: Observer) -> Path:
    return Path(str(sys.modules[type(observer).__module__].__file__)).parent


@functools.cache
def _digest_of_sources(folder: Path) -> str:
    return digest(*_sources_in(folder))


def _sources_in(folder: Path) -> Iterator[bytes]:
    for path in sorted(folder.iterdir()):
        if path.suffix in (".py", ".txt"):
            yield path.read_bytes()
        elif path.name != "__pycache__" and path.is_dir():
            yield from _sources_in(path)
