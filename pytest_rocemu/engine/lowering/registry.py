"""Which function lowers which instruction."""

import functools
import re
from collections.abc import Callable

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.isa.instruction import Instruction

Lowering = Callable[[Emitter, Instruction], None]
Finder = Callable[[str, str], Lowering | None]

_finders: list[Finder] = []


def lowers(*patterns: str) -> Callable[[Lowering], Lowering]:
    """Use a function for the mnemonics that wholly match one of these regular expressions."""

    def register(lowering: Lowering) -> Lowering:
        pattern = "|".join(patterns)
        finds_lowerings(lambda name, arch: lowering if re.fullmatch(pattern, name) else None)
        return lowering

    return register


def finds_lowerings(finder: Finder) -> Finder:
    """Register `finder(mnemonic, arch)`, for instructions that are described by tables."""
    _finders.append(finder)
    return finder


@functools.cache
def lowering_for(name: str, arch: str) -> Lowering | None:
    found = [lowering for finder in _finders if (lowering := finder(name, arch))]
    if len(found) > 1:
        raise AssertionError(f"{name} has {len(found)} lowerings")
    return found[0] if found else None
