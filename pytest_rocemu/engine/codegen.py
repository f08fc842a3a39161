"""Makes steps of instructions: one shared handler each, or one fused function for a block."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.handlers import Handler, handlers_of
from pytest_rocemu.engine.lowering import lower
from pytest_rocemu.engine.machine import Machine, Mode
from pytest_rocemu.engine.recipes import Call, Flavour
from pytest_rocemu.engine.shapes import Hidden, instruction_of
from pytest_rocemu.engine.state import Cause, Exit, Wave
from pytest_rocemu.engine.verdicts import is_excused
from pytest_rocemu.native import boolean, routine, u32, u64
from pytest_rocemu.native.routines import compile_emitted

_U64 = (1 << 64) - 1


class Placed(NamedTuple):
    """An instruction, split by `shapes.split`, and where it is."""

    pc: int
    mode: Mode
    shape: tuple[Any, ...]
    numbers: list[Any]


_endings: dict[Exit, str] = {}


def handler_step(placed: Placed, flavour: Flavour) -> Call | None:
    """The step that runs one instruction, unless it does nothing. Raises `Unsupported`."""
    numbers, handlers = placed.numbers, handlers_of(flavour)
    shape = lowering_mode(placed.mode, flavour.machine), placed.shape
    handler = handlers.find(shape, numbers)
    if handler is None:
        code = _emit([placed], flavour, fused=False)
        handler = Handler(_compile(code, Exit.CONTINUE) if code.lines else None, code.slots)
        handlers.add(shape, numbers, code.revealed, handler)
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


def fused_step(run: Sequence[Placed], flavour: Flavour) -> Call:
    """One step for a whole block."""
    return _compile(_emit(run, flavour, fused=True), Exit.NEXT), run[0].pc, ()


def lowering_mode(mode: Mode, machine: Machine) -> Mode:
    return mode.with_field(Mode.VGPR_MSB_SHIFT, 8, 0) if machine.is_gfx1250 else mode


def _emit(run: Sequence[Placed], flavour: Flavour, *, fused: bool) -> Emitter:
    with Emitter(*flavour, fused=fused) as code:
        for placed in run:
            mode = lowering_mode(placed.mode, code.machine)
            code.begin(placed.numbers, mode, placed.pc - run[0].pc)
            lower(code, instruction_of(placed.shape))
        code.close_loop()
    return code


def _compile(code: Emitter, otherwise: Exit) -> str:
    return compile_emitted(code.function(otherwise), code.routines.values())
