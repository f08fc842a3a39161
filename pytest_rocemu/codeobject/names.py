"""C++ symbol names: demangling them, and finding one by the name that a person would type."""

import functools
from collections.abc import Collection
from typing import NamedTuple

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import RocemuError

_MAX_LISTED = 40
_ANONYMOUS = "(anonymous namespace)::"
_OPENING_BRACKETS = {">": "<", ")": "(", "]": "[", "}": "{"}
_declarations = Cache("declarations")


class Signature(NamedTuple):
    name: str  # qualified, with template arguments
    parameters: tuple[str, ...] | None  # None where the symbol does not say


@functools.lru_cache(maxsize=4096)
def demangle(symbol: str) -> str:
    """The C++ declaration of a mangled name; any other name as it is."""
    if not symbol.startswith("_Z"):
        return symbol
    # A warm run is spared the demangler's import, in the test's process and in the emulator.
    stored = _declarations.get_or_build(digest(symbol), lambda: _declaration(symbol))
    return stored.decode()


def _declaration(symbol: str) -> bytes:
    import demangle as demangler

    # Profilers print GNU's spelling, and baselines hold it. bf16 keeps the name that it has in HIP.
    text = demangler.demangle(symbol, language="itanium", style="gnu")
    return text.replace("std::bfloat16_t", "__bf16").encode(errors="replace")


def signature(symbol: str) -> Signature:
    declaration = demangle(symbol)
    if declaration == symbol:
        return Signature(symbol, None)
    declaration = declaration.replace(_ANONYMOUS, "").partition(" [clone ")[0]
    declaration = declaration.partition(" requires ")[0]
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
    spellings = [name, demangle(symbol).removeprefix("void ")]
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
