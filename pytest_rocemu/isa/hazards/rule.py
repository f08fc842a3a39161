"""The form that every hazard has: two instructions that share a register, too close together."""

from collections.abc import Callable
from typing import NamedTuple

from pytest_rocemu.isa.hazards.operations import Op

OVER = 1 << 20  # a distance at which nothing is left to wait for


class Clock(NamedTuple):
    advance: Callable[[int, Op, Op], int]
    """From the distance so far, the first instruction and one that follows: the new distance."""
    remedy: str
    """With fields for the distance that is `needed`, that `found`, and what is `missing`."""


def _in_wait_states(distance: int, first: Op, op: Op) -> int:
    return distance + 1 + (op.immediate & 15 if op.name == "s_nop" else 0)


WAIT_STATES = Clock(
    _in_wait_states,
    "It needs {needed} wait states between them, and has {found}. Add `s_nop {missing_less_one}`.",
)
VALU_INSTRUCTIONS = Clock(
    lambda distance, first, op: distance + op.is_valu,
    "It needs {needed} VALU instructions between them, and has {found}. Add `v_nop` for each.",
)


class Rule(NamedTuple):
    what: str  # "The second ..."
    first: Callable[[Op], int]  # the registers that an instruction puts at risk
    second: Callable[[Op], int]  # and those by which a later one suffers
    longest: int
    needed: Callable[[Op, Op], int] | None = None  # where it is not always `longest`
    clock: Clock = WAIT_STATES


def written_by_valu(kinds: int) -> Callable[[Op], int]:
    return lambda op: op.writes & kinds if op.is_valu and not op.is_matrix else 0


def written_by_matrix(op: Op) -> int:
    return op.writes if op.is_matrix else 0
