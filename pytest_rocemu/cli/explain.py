"""`rocemu explain`: the function that defines an instruction, and the targets that have it."""

import argparse
import difflib
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from pytest_rocemu.cli import print_text
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.isa.opcodes import table
from pytest_rocemu.targets import all_architectures

_ENCODING_SUFFIX = re.compile(r"(_e32|_e64)?(_dpp|_sdwa)?$")
_LONGEST_MNEMONIC = 100
_MOST_SUGGESTIONS = 8


def main(arguments: list[str]) -> int:
    description = "Print the function that defines an instruction, and the targets that have it."
    parser = argparse.ArgumentParser("rocemu explain", description=description)
    parser.add_argument("mnemonic", metavar="MNEMONIC", help="such as v_lshl_add_u32")
    mnemonic = _known_mnemonic(parser.parse_args(arguments).mnemonic)
    architectures = [t.arch for t in all_architectures() if mnemonic in table(t.arch).by_name]
    by_text: dict[str, list[str]] = {}
    for arch in architectures:
        by_text.setdefault("\n".join(_explanation(mnemonic, arch)), []).append(arch)
    parts = (f"{mnemonic} on {', '.join(archs)}\n{text}" for text, archs in by_text.items())
    print_text("\n\n".join(parts))
    return 0


def _known_mnemonic(text: str) -> str:
    """Takes a line as a disassembler or a fault report prints it."""
    known = {name for target in all_architectures() for name in table(target.arch).by_name}
    word = next(iter(text.lower().split()), "")[:_LONGEST_MNEMONIC]
    name = word if word in known else _ENCODING_SUFFIX.sub("", word)
    if name in known:
        return name
    longer = sorted((other for other in known if name and name in other), key=lambda n: (len(n), n))
    similar = longer or difflib.get_close_matches(name, known, _MOST_SUGGESTIONS, cutoff=0.7)
    remedy = (
        f"Did you mean {', '.join(similar[:_MOST_SUGGESTIONS])}?"
        if similar
        else "Spell it as LLVM's disassembler does, such as v_add_f32."
    )
    raise RocemuError(f"No target has an instruction {word!r}. {remedy}")


def _explanation(mnemonic: str, arch: str) -> Iterator[str]:
    from pytest_rocemu.engine.lowering.definitions import definition_of

    if (definition := definition_of(mnemonic, arch)) is None:
        kind = "It is for graphics, and" if table(arch).by_name[mnemonic].graphics else "It"
        yield f"{kind} is not implemented. A kernel that reaches it faults."
        return
    function, settings, lowering = definition
    yield f"Defined at {_place(function)}"
    for name, value in settings.items():
        yield f"  with {name} = {_shown(value)}"
    if lowering is not function:
        yield f"Applied to its operands at {_place(lowering)}"
    yield "\n" + textwrap.dedent(inspect.getsource(function)).rstrip()


def _place(function: Callable[..., Any]) -> str:
    return f"{inspect.getsourcefile(function)}:{inspect.getsourcelines(function)[1]}"


def _shown(value: Any) -> str:
    if type(value) is tuple:
        return ", ".join(map(_shown, value))
    name = getattr(value, "__name__", None) or repr(value)
    if name == "<lambda>":  # An entry of a table, on a line of its own.
        return "lambda" + inspect.getsource(value).partition("lambda")[2].rstrip(",\n")
    return name
