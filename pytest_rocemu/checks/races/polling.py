"""Follows a loaded value through the machine code, to see whether and how it is used."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator

from pytest_rocemu.engine.flow import Touches, branch_target, touches_of
from pytest_rocemu.isa.decoder import DecodeError
from pytest_rocemu.isa.instruction import EXEC, VCC, Instruction, Kind, Operand
from pytest_rocemu.isa.memory_operands import MEMORY_ENCODINGS, loaded_register

Registers = frozenset[tuple[Kind, int]]

_SCC: Registers = frozenset({(Kind.SPECIAL, 0)})
_REACH = 256  # instructions
_WHOLE_REACH = 1 << 13
_RENAMES_REGISTERS = re.compile(r"s_set_(vgpr_msb|gpr_idx)|[sv]_movrel")
_KEEPS_ITS_RESULT = re.compile(r"mac|dot\d*a?c|writelane|d16|cmov|swap|pk|cvt|sdwa|[fbiu]16")
_READS_SCC = re.compile(r"s_(cselect|cmov|addc|subb|cbranch_scc)\w*")
_WRITES_SCC = re.compile(r"s_(cmp|bitcmp|and|or|xor|add|sub|ls?h|ashr|bfe|min|max|not|bcnt)\w*")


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
        access, seen = self.decode(pc), set[int]()
        paths = [(pc + access.size, _results(access))]
        while paths and len(seen) < _REACH:
            start, holders = paths.pop()
            for place, instruction in self.from_pc(start):
                name = instruction.name
                if not holders or place in seen or name == "s_endpgm":
                    break
                seen.add(place)
                is_used = bool(holders & _sources(instruction))
                if is_used and "cmps" in name:
                    return False  # it is the first guess of a compare-and-swap loop
                if _escapes(instruction, is_used):
                    return True
                holders = _holders_after(instruction, holders)
                if (target := branch_target(instruction, place)) is not None:
                    paths.append((target, holders))
                if name == "s_branch":
                    break
        return False

    def polls(self, pc: int) -> bool:
        """Whether it is repeated unchanged until it reads something else.

        Compilers may put the first try before the loop. Unoptimised code shows no loop to us.
        """
        if not self.steers(pc):
            return False
        access = self.decode(pc)
        if self._is_spilled(pc):
            return True
        for place, instruction in self.from_pc(pc):
            target = branch_target(instruction, place)
            if target is not None and target <= place:
                loop = {at: each for at, each in self.from_pc(target) if at <= place}
                if self._repeats(access, loop):
                    return True
        return False

    def writes_fed_by(self, pc: int) -> frozenset[int] | None:
        """The writes whose data or address may come from this read. None if any write may."""
        access, fed = self.decode(pc), set[int]()
        # At each place: the registers that may hold the value, and whether some lanes are off.
        known: dict[int, tuple[Registers, bool]] = {}
        paths = [(pc + access.size, _results(access), False)]
        for _ in range(_WHOLE_REACH):
            if not paths:
                return frozenset(fed)
            place, holders, is_partial = paths.pop()
            before = known.get(place, (frozenset(), False))
            holders, is_partial = known[place] = before[0] | holders, before[1] or is_partial
            if not holders or known[place] == before:
                continue
            try:
                instruction = self.decode(place)
            except DecodeError:
                return None
            name, is_used = instruction.name, bool(holders & _sources(instruction))
            if _escapes(instruction, is_used) or _RENAMES_REGISTERS.match(name):
                return None
            if is_used and touches_of(instruction) > Touches.READS:
                fed.add(place)
            results = _results(instruction)
            if is_used:
                holders |= results
            elif not is_partial and not _keeps_its_result(instruction):
                holders -= results
            if (Kind.SGPR, EXEC) in results or "saveexec" in name or name.startswith("v_cmpx"):
                is_partial = not re.fullmatch(r"s_or_b\d\d", name)
            if (target := branch_target(instruction, place)) is not None:
                paths.append((target, holders, is_partial))
            if name not in ("s_branch", "s_endpgm"):
                paths.append((place + instruction.size, holders, is_partial))
        return None

    def _is_spilled(self, pc: int) -> bool:
        """Of a flat access, which is what unoptimised code makes."""
        access = self.decode(pc)
        holders = _results(access) if access.encoding == "FLAT" else frozenset()
        for _, instruction in self.from_pc(pc + access.size):
            if _is_spill(instruction) and holders & _sources(instruction):
                return True
            holders = _holders_after(instruction, holders)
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
            and not _sources(each) & varying
            and self.steers(place)
            for place, each in loop.items()
        )


def _escapes(instruction: Instruction, is_used: bool) -> bool:
    name = instruction.name
    if re.match("s_(set|swap)_?pc", name):
        return True
    sets_exec = name.startswith("v_cmpx") or "saveexec" in name
    sets_exec |= (Kind.SGPR, EXEC) in _results(instruction)
    return is_used and (sets_exec or name.startswith("s_cbranch") or _is_spill(instruction))


def _keeps_its_result(instruction: Instruction) -> bool:
    """Whether it may read its destination, or leave a part of it as it was."""
    is_across_lanes = {"dpp_ctrl", "dpp8"} & set(instruction.modifiers)
    partner = instruction.partner.name if instruction.partner else ""
    return bool(is_across_lanes or _KEEPS_ITS_RESULT.search(f"{instruction.name} {partner}"))


def _is_spill(instruction: Instruction) -> bool:
    is_private = instruction.encoding == "SCRATCH" or (
        instruction.encoding == "MUBUF" and "offen" not in instruction.modifiers
    )
    return is_private and "store" in instruction.name


def _holders_after(instruction: Instruction, holders: Registers) -> Registers:
    passes_on = instruction.encoding not in MEMORY_ENCODINGS or not touches_of(instruction)
    if passes_on and holders & _sources(instruction):
        return holders | _results(instruction)
    return holders - _results(instruction)


def _varying(body: Iterable[Instruction]) -> Registers:
    """The registers that may differ from one round of a loop to the next."""
    varying = frozenset().union(*map(_results, body))
    while True:
        changing = (e for e in body if e.encoding in MEMORY_ENCODINGS or _sources(e) & varying)
        still = frozenset().union(*map(_results, changing))
        if still == varying:
            return varying
        varying = still


def _results(instruction: Instruction) -> Registers:
    if instruction.encoding in MEMORY_ENCODINGS:
        return _registers(filter(None, [loaded_register(instruction)]))
    results = _registers(o for o in _operands(instruction) if o.role in ("vdst", "sdst"))
    return results | _SCC if _WRITES_SCC.fullmatch(instruction.name) else results


def _sources(instruction: Instruction) -> Registers:
    name = instruction.name
    if name.startswith("s_cbranch_vcc"):
        return frozenset({(Kind.SGPR, VCC)})
    outputs = {"vdst", "sdst", "vdata", "sdata"} if "_load" in name else {"vdst", "sdst"}
    if instruction.encoding == "SOPK" and not name.startswith("s_mov"):
        outputs.clear()
    sources = _registers(o for o in _operands(instruction) if o.role not in outputs)
    return sources | _SCC if _READS_SCC.fullmatch(name) else sources


def _operands(instruction: Instruction) -> tuple[Operand, ...]:
    return instruction.operands + (instruction.partner.operands if instruction.partner else ())


def _registers(operands: Iterable[Operand]) -> Registers:
    return frozenset(
        (operand.kind, operand.value + dword)
        for operand in operands
        if operand.kind in (Kind.SGPR, Kind.VGPR) and isinstance(operand.value, int)
        for dword in range(operand.dwords)
    )
