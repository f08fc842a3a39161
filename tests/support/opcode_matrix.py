"""Chooses the machines and the opcodes that a test runs on."""

import re

import pytest

from pytest_rocemu.isa.opcodes import opcodes
from tests.support.assembly import MACHINES

_PRESUBMIT = ("gfx950-wave64", "gfx1250-wave32")
EACH_FAMILY = (*_PRESUBMIT, "gfx1100-wave64")


def on_machines(targets=".*", presubmit=_PRESUBMIT):
    """Parametrise `machine` by those that match. Only the `presubmit` ones run in every CI job."""
    chosen = [
        pytest.param(each, marks=() if str(each) in presubmit else pytest.mark.postsubmit)
        for each in MACHINES
        if re.match(targets, str(each))
    ]
    return pytest.mark.parametrize("machine", chosen, ids=str)


def opcodes_matching(machine, pattern: str) -> list[str]:
    return [each.name for each in opcodes(machine.target) if re.fullmatch(pattern, each.name)]


def has_opcode(machine, name: str) -> bool:
    return bool(opcodes_matching(machine, name))
