"""Which processor a code object was built for, and whether a target can run it."""

from dataclasses import dataclass
from typing import Self

from pytest_rocemu.targets import Target

# EF_AMDGPU_MACH values, consecutive from the first; "-" is reserved.
_FIRST_MACHINE = 0x20
_MACHINES = """
    600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906
    908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 90a
    940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950
    - 9-generic 10-1-generic 10-3-generic 11-generic 1152 - -
    1153 12-generic 1251 12-5-generic - - - 9-4-generic
"""
_PROCESSORS = {
    machine: f"gfx{name}"
    for machine, name in enumerate(_MACHINES.split(), _FIRST_MACHINE)
    if name != "-"
}
_SWITCH_STATES = (None, None, False, True)  # unsupported, any, off, on


@dataclass(frozen=True)
class TargetId:
    """A processor and the switches that the code needs; None means either setting."""

    processor: str
    sramecc: bool | None = None
    xnack: bool | None = None

    @classmethod
    def from_elf_flags(cls, flags: int) -> Self:
        machine = flags & 0xFF
        return cls(
            _PROCESSORS.get(machine, f"an unknown processor ({machine:#x})"),
            sramecc=_SWITCH_STATES[flags >> 10 & 3],
            xnack=_SWITCH_STATES[flags >> 8 & 3],
        )

    def __str__(self) -> str:
        return self.processor + self.switches

    @property
    def switches(self) -> str:
        settings = (("sramecc", self.sramecc), ("xnack", self.xnack))
        return "".join(f":{name}{'+' if on else '-'}" for name, on in settings if on is not None)

    def suits_processor_of(self, target: Target) -> bool:
        return self.processor in (target.arch, target.generic_arch)

    def runs_on(self, target: Target) -> bool:
        pairs = ((self.sramecc, target.sramecc), (self.xnack, target.xnack))
        return self.suits_processor_of(target) and all(
            needed is None or actual is None or needed == actual for needed, actual in pairs
        )

    @property
    def specificity(self) -> tuple[bool, int]:
        """Of the code that a target can run, the most specific is chosen."""
        return not self.processor.endswith("-generic"), self.switches.count(":")
