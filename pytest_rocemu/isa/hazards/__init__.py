"""Hazards: where hardware does not wait for an earlier instruction, so that software has to."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from pytest_rocemu.isa.hazards import cdna, cdna_matrix, rdna
from pytest_rocemu.isa.hazards.operations import Op
from pytest_rocemu.isa.hazards.rule import Rule


class Hazard(NamedTuple):
    first: int  # program counters
    second: int
    explanation: str


Risk = tuple[Rule, Op, int, int]
"""The instruction that has left something unfinished, its registers, and the distance since."""


@functools.cache
def rules_of(arch: str, is_expert: bool) -> Sequence[Rule]:
    if arch.startswith("gfx9"):
        return cdna.rules_of(arch) + cdna_matrix.rules_of(arch)
    return rdna.rules_of(arch) + rdna.EXPERT_RULES * is_expert


def risks_of(op: Op, rules: Sequence[Rule]) -> list[Risk]:
    return [(rule, op, registers, 0) for rule in rules if (registers := rule.first(op))]


def meet(risks: Sequence[Risk], op: Op, found: list[Hazard]) -> list[Risk]:
    """Add those by which `op` suffers to `found`, and give those that outlast it."""
    left = []
    for rule, first, registers, distance in risks:
        if registers & rule.second(op):
            needed = rule.needed(first, op) if rule.needed else rule.longest
            if distance < needed:
                counts = {
                    "needed": needed,
                    "found": distance,
                    "missing_less_one": needed - distance - 1,
                }
                text = f"The second {rule.what}. {rule.clock.remedy.format(**counts)}"
                found.append(Hazard(first.pc, op.pc, text))
                continue
        if op.is_matrix and first.is_matrix:  # Only the latest one to use a register counts.
            registers &= ~rule.first(op)
        if registers and (later := rule.clock.advance(distance, first, op)) < rule.longest:
            left.append((rule, first, registers, later))
    return left
