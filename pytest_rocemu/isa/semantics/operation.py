"""Registers functions as the meaning of mnemonics.

A function's positional parameters are the instruction's sources, and their annotations say how
each is read:

    u32, f16, ...     as that type
    N, F, I           as the last type that the mnemonic names
    tuple[F, F]       as both halves of a register
    Dwords            as the two halves of a 64-bit integer, which is cheaper on the host's vectors
    boolean           as the lane's bit of a mask, or as SCC in a scalar instruction

Its results fill the destination from the low bits up, but a boolean goes to the mask or to SCC.
Its keyword-only parameters are settings. A registration may fix any, and the engine supplies:

    to      the last type but one that the mnemonic names
    clamp   whether an integer result saturates
    ieee    whether MODE.IEEE is set
    saturates  whether MODE.FP16_OVFL is set
    lane    the lane's number
    table   the bitop3 modifier
    signs   the neg_lo modifier
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from pytest_rocemu.native import (
    Float,
    Integer,
    Number,
    bf16,
    f16,
    f32,
    f64,
    i16,
    i32,
    i64,
    u16,
    u32,
    u64,
)

N = TypeVar("N", bound=Number)
F = TypeVar("F", bound=Float)
I = TypeVar("I", bound=Integer)  # noqa: E741
Function = TypeVar("Function", bound=Callable[..., Any])
Dwords = tuple[u32, u32]

TYPES: dict[str, type[Number]] = {
    **{kind.__name__: kind for kind in (u16, u32, u64, i16, i32, i64, f16, bf16, f32, f64)},
    **{"b16": u16, "b32": u32, "b64": u64, "u24": u32, "i24": i32},
}


class Operation(NamedTuple):
    function: Callable[..., Any]
    settings: Mapping[str, Any]
    reverse: bool = False  # the first two sources change places
    accumulates: bool = False  # the destination is a further source
    packs: bool = False  # it runs on each source, and the results are the destination's halves
    mixed: bool = False  # op_sel_hi says which f32 sources are stored in 16 bits
    tests_result: bool = False  # a scalar instruction sets SCC if the result is not zero
    rounds: bool = False  # by MODE's rounding mode, where others always round to nearest
    flushes: tuple[type[Float], ...] = ()  # types whose denormals are zero, whatever MODE says
    reads_denormals: bool = False  # whatever MODE says
    keeps_denormals: bool = False  # in its result, whatever MODE says
    is_transcendental: bool = False
    is_branchless: bool = False  # so it runs as Python, on whole vectors
    ignores: tuple[str, ...] = ()  # modifiers that cannot change the result

    @property
    def source_hints(self) -> list[Any]:
        code = self.function.__code__
        return [self.function.__annotations__[n] for n in code.co_varnames[: code.co_argcount]]

    @property
    def setting_names(self) -> tuple[str, ...]:
        code = self.function.__code__
        return code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]


OPERATIONS: dict[str, Operation] = {}


def operation(*mnemonics: str, **options: Any) -> Callable[[Function], Function]:
    """Register a function. Options that are no fields of `Operation` are its settings.

    Braces in a mnemonic expand as in a shell, and `@gfx90a` after it makes an exception for one
    architecture. It does no harm to name a mnemonic that no GPU has.
    """
    fields = {name: options.pop(name) for name in list(options) if name in Operation._fields}

    def register(function: Function) -> Function:
        described = Operation(function, options, **fields)
        for pattern in mnemonics:
            for name in _expand(pattern):
                if OPERATIONS.setdefault(name, described) is not described:
                    raise AssertionError(f"{name} has two meanings")
        return function

    return register


def types_named_in(mnemonic: str) -> list[type[Number]]:
    return [TYPES[word] for word in mnemonic.split("_") if word in TYPES] or [u32]


def _expand(pattern: str) -> list[str]:
    names = [""]
    for part in re.split("[{}]", pattern):
        choices = part.split(",")
        names = [name + choice for name in names for choice in choices]
    return names
