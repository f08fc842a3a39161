"""Cache keys for native functions: a digest of their code and of everything that it refers to."""

import dataclasses
import enum
import functools
import sys
import threading
import types
from collections.abc import Iterator
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import Any, TypeVar

import llvmlite

from pytest_rocemu.cache import digest
from pytest_rocemu.native.pointers import Pointer, Record

_PACKAGE = __name__.rpartition(".")[0]
_known: dict[Any, str] = {}
_lock = threading.RLock()  # No other thread may take a stand-in for the real thing.


@functools.cache
def compiler_fingerprint() -> str:
    """Covers this package, its LLVM, and the kind of bytecode that it reads."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return digest(MAGIC_NUMBER, llvmlite.__version__, *map(Path.read_bytes, sources))


def fingerprint(thing: Any) -> str:
    if isinstance(thing, types.FunctionType | type):
        return _of_definition(thing)
    if isinstance(thing, enum.Enum):
        return f"{thing!r}{fingerprint(type(thing))}"
    if thing is None or isinstance(thing, int | float | str | bytes | range | TypeVar):
        return repr(thing)
    return digest(*map(fingerprint, _members(thing)))


def _of_definition(thing: types.FunctionType | type) -> str:
    with _lock:
        if thing not in _known:
            _known[thing] = thing.__qualname__  # stands in where the thing refers to itself
            try:
                _known[thing] = digest(*_parts_of_definition(thing))
            except BaseException:
                del _known[thing]
                raise
        return _known[thing]


def _members(thing: Any) -> Iterator[Any]:
    yield type(thing)
    if isinstance(thing, tuple | list):
        yield from thing
    elif isinstance(thing, frozenset | set):
        yield from sorted(map(fingerprint, thing))
    elif isinstance(thing, dict):
        yield from thing.items()
    elif isinstance(thing, types.CodeType):
        yield from (thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames)
    elif isinstance(thing, functools.partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, types.MethodType):
        yield from (thing.__func__, thing.__self__)
    elif hasattr(thing, "__wrapped__"):
        yield thing.__wrapped__
    elif dataclasses.is_dataclass(thing):
        yield from (getattr(thing, field.name) for field in dataclasses.fields(thing))
    elif isinstance(thing, types.ModuleType) and thing.__name__.startswith("pytest_rocemu"):
        raise TypeError(f"native code must import names from {thing.__name__}, not the module")
    elif " at 0x" not in repr(thing):
        yield repr(thing)
    else:
        raise TypeError(f"native code cannot depend on {thing!r}, which has no fingerprint")


def _parts_of_definition(thing: types.FunctionType | type) -> Iterator[str]:
    yield f"{thing.__module__}.{thing.__qualname__}"
    if isinstance(thing, type):
        yield from _parts_of_class(thing)
    elif not thing.__module__.startswith(_PACKAGE):
        yield from map(fingerprint, _parts_of_function(thing))


def _parts_of_function(function: types.FunctionType) -> Iterator[Any]:
    namespace = function.__globals__
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    yield from (function.__dict__, [cell.cell_contents for cell in function.__closure__ or ()])
    for hint in function.__annotations__.values():
        yield namespace.get(hint, hint) if isinstance(hint, str) else hint
    yield [namespace[name] for name in _names(function.__code__) if name in namespace]


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _parts_of_class(kind: type) -> Iterator[str]:
    if issubclass(kind, Pointer) and kind is not Pointer:
        yield fingerprint(kind.element)
    elif kind.__module__.startswith(("pytest_rocemu", "test")):
        yield _source_digest(kind.__module__)
        if not issubclass(kind, Record):  # a record's module holds all that it depends on
            for name, member in vars(kind).items():
                method = getattr(member, "fget", None) or getattr(member, "func", member)
                if isinstance(method, types.FunctionType) and not name.startswith("_"):
                    yield fingerprint(method)


@functools.cache
def _source_digest(module: str) -> str:
    return digest(Path(str(sys.modules[module].__file__)).read_bytes())
