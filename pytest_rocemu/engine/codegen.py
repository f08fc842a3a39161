"""Makes steps of instructions: shared handlers for each, or one fused function for a block."""

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.handlers import Handler, handlers_of
from pytest_rocemu.engine.lowering import announce, lower
from pytest_rocemu.engine.machine import Machine, Mode
from pytest_rocemu.engine.recipes import Call, Flavour
from pytest_rocemu.engine.shapes import (
    Hidden,
    RegisterFile,
    independent_halves,
    instruction_of,
    split,
)
from pytest_rocemu.engine.state import Cause, Exit, Wave
from pytest_rocemu.engine.verdicts import is_excused
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.memory_operands import ALU_ENCODINGS
from pytest_rocemu.native import boolean, routine, u32, u64
from pytest_rocemu.native.routines import compile_emitted

_U64 = (1 << 64) - 1
# In lines of IR. LLVM's time grows faster than that, and a new kernel has to wait until it is done.
_LONGEST_FUSED = 1000


Split = tuple[tuple[Any, ...], list[Any]]  # what `shapes.split` gives
Emit = Callable[[Emitter, Instruction], None]


class Placed(NamedTuple):
    """An instruction, and where it is."""

    pc: int
    mode: Mode
    whole: Split
    parts: list[Split]  # that give its result if they run one after the other

    @classmethod
    def of(
        cls, instruction: Instruction, pc: int, mode: Mode, machine: Machine, file: RegisterFile
    ) -> "Placed":
        whole = split(instruction, machine, mode, file)
        halves = independent_halves(instruction, machine, mode, file) if instruction.partner else ()
        return cls(
            pc, mode, whole, [split(half, machine, mode, file) for half in halves] or [whole]
        )


_endings: dict[Exit, str] = {}


def handler_steps(placed: Placed, flavour: Flavour) -> list[Call]:
    """Those that run one instruction. Raises `Unsupported`.

    Arithmetic and what observers do before it have handlers apart. Each then serves many cases.
    """
    (_, encoding, *_), _ = placed.whole
    if not flavour.observers:
        steps = [_handler_step(placed, part, flavour, lower) for part in placed.parts]
    elif not encoding.startswith(ALU_ENCODINGS):
        steps = [_handler_step(placed, placed.whole, flavour, _announce_and_lower)]
    else:
        operations = handler_steps(placed, Flavour(flavour.machine))
        steps = [_handler_step(placed, placed.whole, flavour, announce), *operations]
    return [step for step in steps if step]


def _handler_step(placed: Placed, part: Split, flavour: Flavour, emit: Emit) -> Call | None:
    """None if it has nothing to do."""
    (shape, numbers), handlers = part, handlers_of(flavour)
    mode = lowering_mode(placed.mode, flavour.machine)
    handler = handlers.find((mode, shape), numbers)
    if handler is None:
        with Emitter(*flavour, fused=False) as code:
            code.begin(numbers, mode, 0)
            emit(code, instruction_of(shape))
            code.close_loop()
        handler = Handler(_compile(code, Exit.CONTINUE) if code.lines else None, code.slots)
        handlers.add((mode, shape), numbers, code.revealed, handler)
    if handler.symbol is None:
        return None
    slots = [transform(numbers[position]) & _U64 for position, transform in handler.slots]
    return handler.symbol, placed.pc, slots


def ending_step(how: Exit, pc: int) -> Call:
    """The step that leaves a block. A fault is one about an unsupported instruction."""
    if how not in _endings:
        with Emitter(Machine("", 0, 32), (), fused=False) as code:
            code.begin([], Mode(0), 0)
            if how is Exit.FAULT:
                code.fault(Cause.UNSUPPORTED)
        _endings[how] = _compile(code, how)
    return _endings[how], pc, ()


def greeting_step(pc: int, flavour: Flavour) -> Call:
    """The step in which observers set up their notes on a new wave."""
    return _greeting_handler(flavour), pc, ()


@functools.cache
def _greeting_handler(flavour: Flavour) -> str:
    with Emitter(*flavour, fused=False) as code:
        code.begin([], Mode(0), 0)
        with code.only_if(code.wave.group.is_greeted == 0):
            code.wave.group.is_greeted = u32(1)
            for observer, notes in code.observers:
                observer.on_group_start(code, notes)
        for observer, notes in code.observers:
            observer.on_wave_start(code, notes)
        code.close_loop()
    return _compile(code, Exit.NEXT)


def hazard_step(first: int, second: int) -> Call:
    """The step that stops a wave for a hazard between two program counters, unless excused."""
    return _hazard_handler(), second, (first,)


@functools.cache
def _hazard_handler() -> str:
    with Emitter(Machine("", 0, 32), (), fused=False) as code:
        code.begin([], Mode(0), 0)
        first = code.number(Hidden(0), u64)
        code.fault(Cause.HAZARD, first, ~_is_excused(code.wave, code.pc(), first))
    return _compile(code, Exit.CONTINUE)


@routine
def _is_excused(wave: Wave, second: u64, first: u64) -> boolean:
    return is_excused(wave, u32(Cause.HAZARD), second, first)


def fused_steps(run: Sequence[Placed], flavour: Flavour) -> Iterator[Call]:
    """One step for a whole block, or several if it is long. Each is compiled as it is asked for."""
    left = collections.deque(run)
    while left:
        start = left[0].pc
        with Emitter(*flavour, fused=True) as code:
            while left and code.length < _LONGEST_FUSED:
                pc, mode, (shape, numbers), _ = left.popleft()
                code.begin(numbers, lowering_mode(mode, code.machine), pc - start)
                _announce_and_lower(code, instruction_of(shape))
            code.close_loop()
        yield _compile(code, Exit.CONTINUE if left else Exit.NEXT), start, ()


@functools.lru_cache(maxsize=64)
def lowering_mode(mode: Mode, machine: Machine) -> Mode:
    """Without what `shapes.split` has applied, and what only hazards depend on."""
    mode = Mode(mode & ~Mode.EXPERT_SCHEDULING)
    return mode.with_field(Mode.VGPR_MSB_SHIFT, 8, 0) if machine.is_gfx1250 else mode


def _announce_and_lower(code: Emitter, instruction: Instruction) -> None:
    announce(code, instruction)
    lower(code, instruction)


def _compile(code: Emitter, otherwise: Exit) -> str:
    return compile_emitted(code.function(otherwise), code.routines.values())
