"""C++ symbol names: demangling them, and finding one by the name that a person would type."""

import ctypes
import functools
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from pytest_rocemu.errors import RocemuError

_MAX_LISTED = 40
_ANONYMOUS = "(anonymous namespace)::"
_OPENING_BRACKETS = {">": "<", ")": "(", "]": "[", "}": "{"}

# Older C++ libraries cannot demangle the 16-bit floats, so decimal types stand in for them.
_STAND_INS = (("DF16_", "Df", "decimal32", "_Float16"), ("DF16b", "Dd", "decimal64", "__bf16"))


class Signature(NamedTuple):
    name: str  # qualified, with template arguments
    parameters: tuple[str, ...] | None  # None where the symbol does not say


@functools.lru_cache(maxsize=4096)
def demangle(symbol: str) -> str:
    """The C++ declaration of a mangled name; any other name as it is."""
    library = _cxx_library() if symbol.startswith("_Z") else None
    if library is None:
        return symbol
    stand_ins = [entry for entry in _STAND_INS if entry[0] in symbol]
    mangled = symbol
    for code, stand_in, _, _ in stand_ins:
        mangled = mangled.replace(code, stand_in)
    text = library["__cxa_demangle"](mangled.encode(errors="replace"), None, None, None)
    if not text:
        return symbol
    declaration = ctypes.string_at(text).decode(errors="replace")
    library["free"](text)
    for _, _, stand_in, type_name in stand_ins:
        declaration = declaration.replace(stand_in, type_name)
    return declaration


@functools.cache
def _cxx_library() -> dict[str, Any] | None:
    """The C++ runtime's demangler, which NumPy's wheels also depend on."""
    try:
        demangler, free = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"], ctypes.CDLL(None).free
    except (OSError, AttributeError):
        return None
    demangler.restype = ctypes.c_void_p
    free.argtypes, free.restype = [ctypes.c_void_p], None
    return {"__cxa_demangle": demangler, "free": free}


def signature(symbol: str) -> Signature:
    declaration = demangle(symbol)
    if declaration == symbol:
        return Signature(_leading_name(symbol), None)
    declaration = declaration.replace(_ANONYMOUS, "").partition(" [clone ")[0]
    if not declaration.endswith(")"):
        return Signature(declaration, None)
    *head, tail = _split_outside_brackets(declaration, "(")
    name = _split_outside_brackets("(".join(head), " ")[-1]  # a template's result type is before it
    parameters = _split_outside_brackets(tail.removesuffix(")"), ",")
    return Signature(name, tuple(filter(None, parameters)))


def _split_outside_brackets(text: str, separator: str) -> list[str]:
    """Reads from the right, since a result type may hold any expression, such as `N < 4`."""
    parts: list[str] = []
    awaited: list[str] = []
    end = len(text)
    for position, character in reversed(list(enumerate(text))):
        if character in _OPENING_BRACKETS:
            awaited.append(_OPENING_BRACKETS[character])
        elif character in (awaited[-1:] if character == "<" else awaited):
            while awaited.pop() != character:  # what lies between were comparisons
                pass
        if character == separator and not awaited:
            parts.append(text[position + 1 : end].strip())
            end = position
    return [text[:end].strip(), *reversed(parts)]


def _leading_name(symbol: str) -> str:
    """The qualified name at the front of a symbol that is too long or too new to demangle."""
    prefix = re.match(r"_Z(N?)L?", symbol)
    if not prefix:
        return symbol
    names: list[str] = []
    rest = symbol[prefix.end() :]
    while (length := re.match(r"L?([0-9]{1,4})", rest)) and (prefix[1] or not names):
        end = length.end() + int(length[1])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    return "::".join(names) or symbol


def find_symbol(wanted: str, symbols: Collection[str], noun: str) -> str:
    """The one symbol that a mangled, plain or qualified name, or a whole declaration, means."""
    if not isinstance(wanted, str):
        raise RocemuError(f"A {noun} is found by its name, not by {wanted!r}.")
    if wanted in symbols:
        return wanted
    key = _squeezed(wanted.strip().removeprefix("void ").removeprefix("::"))
    spellings = {symbol: _spellings(symbol) for symbol in symbols}
    exact = [symbol for symbol, names in spellings.items() if key in names]
    matches = exact or [
        symbol
        for symbol, names in spellings.items()
        if any(name.endswith("::" + key) for name in names)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise RocemuError(
            f"{len(matches)} {noun}s are called {wanted!r}. Name one in full: {_listing(matches)}."
        )
    contents = f"It has: {_listing(symbols)}" if symbols else f"It has no {noun}s"
    raise RocemuError(f"The code object has no {noun} {wanted!r}. {contents}.")


def _spellings(symbol: str) -> tuple[str, ...]:
    name, parameters = signature(symbol)
    spellings = [name, demangle(symbol)]
    if name.endswith(">"):
        spellings.append("<".join(_split_outside_brackets(name, "<")[:-1]))
    if parameters is not None:
        spellings.append(f"{name}({','.join(parameters)})")
    return tuple(map(_squeezed, spellings))


def _squeezed(name: str) -> str:
    return "".join(name.replace(_ANONYMOUS, "").split())


def _listing(symbols: Collection[str]) -> str:
    shown = [demangle(symbol) for symbol in list(symbols)[:_MAX_LISTED]]
    hidden = len(symbols) - len(shown)
    return "; ".join(shown) + (f"; and {hidden} more" if hidden else "")
