"""Native functions that are compiled on their own, cached on disk and called by name."""

import ctypes
import functools
from collections.abc import Callable, Iterable
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import msgpack

from pytest_rocemu.cache import PrebuiltCache, digest
from pytest_rocemu.native import host
from pytest_rocemu.native.builder import current_builder
from pytest_rocemu.native.fingerprint import compiler_fingerprint, fingerprint
from pytest_rocemu.native.pointers import ctypes_type
from pytest_rocemu.native.signatures import (
    Dynamic,
    bind,
    describe,
    is_concrete,
    type_hints,
    values_in,
)
from pytest_rocemu.native.values import Value

P = ParamSpec("P")
R = TypeVar("R")

ENTRY = "rocemu.entry"  # what emitted IR calls its function, until it has a cache key
_objects = PrebuiltCache("host")
_loaded: dict[str, int] = {}


class Specialisation(NamedTuple):
    """A routine for one set of argument types and constants."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    symbol: str
    declaration: str


class routine(Generic[P, R]):
    """Compile a function once per set of constant arguments, instead of inlining it.

    It returns nothing or one value, as its annotation says.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.__wrapped__ = function

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        bound = bind(self.__wrapped__, arguments, keywords)
        values = values_in(bound)
        callee = _specialise(self.__wrapped__, describe(bound), tuple(map(_spelling, values)))
        builder, returns = current_builder(), _returned(self.__wrapped__)
        builder.prepare_call(callee)
        call = f"@{callee.symbol}({', '.join(value.typed for value in values)})"
        if returns is None:
            return builder.append(f"call void {call}")  # type: ignore[func-returns-value,return-value]
        return returns.emit(f"call {returns.llvm} {call}")  # type: ignore[return-value]

    @functools.cache  # noqa: B019  # routines are never freed
    def for_python(self, **constants: Any) -> Callable[..., Any]:
        """A function that takes the other arguments, and runs without the GIL."""
        hints = {k: v for k, v in type_hints(self.__wrapped__).items() if k != "return"}
        kinds = [hint for name, hint in hints.items() if name not in constants]
        arguments = tuple(constants.get(name, Dynamic(hint)) for name, hint in hints.items())
        callee = _specialise(self.__wrapped__, arguments, tuple(kind.llvm for kind in kinds))
        returns = _returned(self.__wrapped__)
        result = ctypes_type(returns) if returns else None
        return ctypes.CFUNCTYPE(result, *map(ctypes_type, kinds))(_load_routine(callee))


def _spelling(value: Value) -> str:
    if value.lanes > 1:  # `host.make_object` may give caller and callee different registers
        raise TypeError("pass a routine a pointer to lanes, and not a vector")
    return value.llvm


def _returned(function: Callable[..., Any]) -> type[Value] | None:
    hint = type_hints(function)["return"]
    return hint if is_concrete(hint) else None


@functools.cache
def _specialise(
    function: Callable[..., Any], arguments: tuple[Any, ...], parameters: tuple[str, ...]
) -> Specialisation:
    key = digest(compiler_fingerprint(), fingerprint(function), fingerprint(arguments))
    symbol = f"{function.__name__}.{key}"
    returns = _returned(function)
    declaration = (
        f"declare {returns.llvm if returns else 'void'} @{symbol}({', '.join(parameters)})"
    )
    # Objects may lie over 2 GiB apart, so calls go through a table of addresses.
    return Specialisation(function, arguments, symbol, declaration + " nounwind nonlazybind")


def load_emitted(source: str, callees: Iterable[Specialisation]) -> int:
    """The address of the function `ENTRY` in `source`."""
    return address_of(compile_emitted(source, callees))


def compile_emitted(source: str, callees: Iterable[Specialisation]) -> str:
    """The symbol of the function `ENTRY` in `source`, which is the same in every process."""
    symbol = "emitted." + digest(compiler_fingerprint(), source)
    callees = list(callees)
    declarations = "".join(f"\n{callee.declaration}" for callee in callees)
    sources = [source.replace(ENTRY, symbol) + declarations]
    _load(symbol, lambda: (sources, callees), thorough=False)
    return symbol


def address_of(symbol: str) -> int:
    """Of a function that this process or an earlier one has compiled; or 0 if it is lost."""
    return _loaded.get(symbol) or _load(symbol, None)


def _load_routine(callee: Specialisation) -> int:
    def compile_with_numba() -> tuple[list[str], list[Specialisation]]:
        from pytest_rocemu.native.frontend import routine_sources

        return routine_sources(callee.function, callee.arguments, callee.symbol)

    return _load(callee.symbol, compile_with_numba, thorough=True)


def _load(
    symbol: str,
    generate: Callable[[], tuple[list[str], list[Specialisation]]] | None,
    *,
    thorough: bool = False,
) -> int:
    """Load `symbol` from the cache, or else make it from what `generate` gives, or else give 0."""
    with host.compiler_lock:
        if symbol in _loaded:
            return _loaded[symbol]
        key = digest(host.host_fingerprint(), symbol)
        needs, object_code = msgpack.unpackb(_objects.get(key) or msgpack.packb([[], None]))
        if object_code is None or not all(map(address_of, needs)):
            if generate is None:
                return 0
            sources, callees = generate()
            for callee in callees:
                _load_routine(callee)
            object_code = host.make_object(sources, symbol, thorough=thorough)
            _objects.put(key, msgpack.packb([[callee.symbol for callee in callees], object_code]))
        _loaded[symbol] = host.load_object(object_code, symbol)
        return _loaded[symbol]
