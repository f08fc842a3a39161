"""Which cases a machine can run, and which of them CI gives it."""

import dataclasses
import functools
import importlib
import zlib
from collections import defaultdict

from pytest_rocemu.isa.opcodes import table
from tests.opcodes.oracle.cases import Case, Op
from tests.support.assembly import MACHINES, Machine

TOPICS = (
    "scalar",
    "integer",
    "compare",
    "floating",
    "division",
    "conversions",
    "small_floats",
    "packed",
    "dual_issue",
    "operands",
    "modifiers",
    "modes",
)


@functools.cache
def cases(machine: Machine, topic: str) -> list[Case]:
    """An opcode that has a short encoding and a long one has a case for each."""
    known = table(machine.target).by_name

    def has_long_form(name: str) -> bool:
        encodings = known[name].encodings
        return "VOP3" in encodings and bool({"VOP1", "VOP2", "VOPC"}.intersection(encodings))

    found = []
    for entry in importlib.import_module(f"tests.opcodes.expectations.{topic}").cases(machine):
        if isinstance(entry, Op):
            for name in filter(known.__contains__, entry.names):
                found.append(entry.case(machine, name))
                if not entry.modifiers and not entry.options and has_long_form(name):
                    found.append(entry.case(machine, name, "_e64"))
        elif all(name in known for name in entry.opcodes):
            found.append(dataclasses.replace(entry, code=entry.code.replace("VCC", machine.vcc)))
    return found


@functools.cache
def presubmit_cases() -> dict[Machine, list[Case]]:
    """Each case on one of the machines that can run it, and each opcode in one encoding."""
    candidates = defaultdict(list)
    for machine in MACHINES:
        for topic in TOPICS:
            for case in cases(machine, topic):
                if not case.is_second_encoding:
                    candidates[case.code.replace("vcc_lo", "vcc"), case.mode].append(
                        (machine, case)
                    )
    shares = defaultdict(list)
    for (code, _), choices in candidates.items():
        machine, case = choices[zlib.crc32(code.encode()) % len(choices)]
        shares[machine].append(case)
    return shares
