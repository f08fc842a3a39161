"""Follows a loaded value through the nearby machine code, to tell flags from data."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator

from pytest_rocemu.checks.races.registers import Registers, is_spill, results_of, sources_of
from pytest_rocemu.engine.flow import Touches, branch_target, touches_of
from pytest_rocemu.isa.decoder import DecodeError
from pytest_rocemu.isa.instruction import EXEC, Instruction, Kind
from pytest_rocemu.isa.memory_operands import MEMORY_ENCODINGS

_REACH = 256  # instructions


class Listing:
    def __init__(self, decode: Callable[[int], Instruction]) -> None:
        self.decode = decode

    def from_pc(self, pc: int) -> Iterator[tuple[int, Instruction]]:
        with contextlib.suppress(DecodeError):
            for _ in range(_REACH):
                instruction = self.decode(pc)
                yield pc, instruction
                pc += instruction.size

    def steers(self, pc: int) -> bool:
        """Whether what this access reads decides a branch, or goes where we cannot follow it."""
        return self._first_use(pc) == "branch"

    def guesses(self, pc: int) -> bool:
        """Whether it reads the first guess of a compare-and-swap loop."""
        return self._first_use(pc) == "swap"

    def _first_use(self, pc: int) -> str | None:
        access, seen = self.decode(pc), set[int]()
        paths = [(pc + access.size, results_of(access))]
        while paths and len(seen) < _REACH:
            start, holders = paths.pop()
            for place, instruction in self.from_pc(start):
                name = instruction.name
                if not holders or place in seen or name == "s_endpgm":
                    break
                seen.add(place)
                is_used = bool(holders & sources_of(instruction))
                if is_used and "cmps" in name:
                    return "swap"
                if _escapes(instruction, is_used):
                    return "branch"
                holders = _holders_after(instruction, holders)
                if (target := branch_target(instruction, place)) is not None:
                    paths.append((target, holders))
                if name == "s_branch":
                    break
        return None

    def polls(self, pc: int) -> bool:
        """Whether it spins, or may: unoptimised code shows no loop to us."""
        if self._is_unoptimised(pc):
            return "swap" in self.decode(pc).name or self.steers(pc)
        return self.spins(pc)

    def spins(self, pc: int) -> bool:
        """Whether it is repeated unchanged until it reads something else.

        Compilers may put the first try before the loop.
        """
        access = self.decode(pc)
        if not self.steers(pc):
            return False
        for place, instruction in self.from_pc(pc):
            target = branch_target(instruction, place)
            if target is not None and target <= place:
                loop = {at: each for at, each in self.from_pc(target) if at <= place}
                if self._repeats(access, loop):
                    return True
        return False

    def _is_unoptimised(self, pc: int) -> bool:
        """Such code makes only flat accesses, and spills before every branch."""
        if self.decode(pc).encoding != "FLAT":
            return False
        for _, instruction in self.from_pc(pc):
            if is_spill(instruction) or instruction.name.startswith("s_cbranch"):
                return is_spill(instruction)
        return False

    def _repeats(self, access: Instruction, loop: dict[int, Instruction]) -> bool:
        body = loop.values()
        if any(each.name.startswith("s_barrier") for each in body):
            return False
        # A plain load also stays in a loop that may write what it reads.
        is_load = touches_of(access) is not Touches.UPDATES
        if is_load and any(touches_of(each) > Touches.READS for each in body):
            return False
        varying = _varying(body)
        return any(
            (each.name, each.modifiers) == (access.name, access.modifiers)
            and not sources_of(each) & varying
            and self.steers(place)
            for place, each in loop.items()
        )


def _escapes(instruction: Instruction, is_used: bool) -> bool:
    name = instruction.name
    if re.match("s_(set|swap)_?pc", name):
        return True
    sets_exec = name.startswith("v_cmpx") or "saveexec" in name
    sets_exec |= (Kind.SGPR, EXEC) in results_of(instruction)
    return is_used and (sets_exec or name.startswith("s_cbranch") or is_spill(instruction))


def _holders_after(instruction: Instruction, holders: Registers) -> Registers:
    passes_on = instruction.encoding not in MEMORY_ENCODINGS or not touches_of(instruction)
    if passes_on and holders & sources_of(instruction):
        return holders | results_of(instruction)
    return holders - results_of(instruction)


def _varying(body: Iterable[Instruction]) -> Registers:
    """The registers that may differ from one round of a loop to the next."""
    varying = frozenset().union(*map(results_of, body))
    while True:
        changing = (e for e in body if e.encoding in MEMORY_ENCODINGS or sources_of(e) & varying)
        still = frozenset().union(*map(results_of, changing))
        if still == varying:
            return varying
        varying = still
