"""Finds the hazards that a block's instructions start, wherever its branches may lead."""

import functools
from collections.abc import Callable

from pytest_rocemu.engine import flow
from pytest_rocemu.engine.machine import Machine, Mode, Unsupported
from pytest_rocemu.engine.shapes import RegisterFile, msbs_of, row_of
from pytest_rocemu.isa.decoder import DecodeError
from pytest_rocemu.isa.hazards import Hazard, Risk, meet, risks_of, rules_of
from pytest_rocemu.isa.hazards.operations import Op
from pytest_rocemu.isa.instruction import Instruction

_FARTHEST = 256  # instructions past the block, over all paths
_NEVER_GOES_ON = (
    "s_branch",
    "s_endpgm",
    "s_setpc",
    "s_set_pc",
    "s_swap",
    "s_call",
    "s_add_pc",
    "s_trap",
)


def hazards_from(
    decode: Callable[[int], Instruction],
    pc: int,
    mode: Mode,
    count: int,
    machine: Machine,
    file: RegisterFile,
) -> list[Hazard]:
    """The block has `count` instructions. Jumps through registers are not followed."""
    found: list[Hazard] = []
    paths: list[tuple[int, Mode, list[Risk]]] = [(pc, mode, [])]
    for step in range(count + _FARTHEST):
        if not paths:
            break
        pc, mode, risks = paths.pop(0)
        try:
            instruction = decode(pc)
            op = Op(
                instruction, pc, functools.partial(row_of, msbs=msbs_of(mode, machine), file=file)
            )
            risks = meet(risks, op, found)
            if step < count:
                risks += risks_of(op, rules_of(machine.arch, mode.has(Mode.EXPERT_SCHEDULING)))
        except (DecodeError, Unsupported):  # It faults if it is ever reached.
            continue
        if risks or step + 1 < count:
            mode, target = (
                flow.mode_after(instruction, mode, machine),
                flow.branch_target(instruction, pc),
            )
            if not instruction.name.startswith(_NEVER_GOES_ON):
                paths.append((pc + instruction.size, mode, risks))
            if target is not None:
                paths.append((target, mode, risks))
    return list(dict.fromkeys(found))
