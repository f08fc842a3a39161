"""Which writes a loaded value can reach. Where the code leaves a doubt, it reaches them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from pytest_rocemu.checks.races.registers import Registers, is_spill, results_of, sources_of
from pytest_rocemu.engine.flow import Touches, branch_target, touches_of
from pytest_rocemu.isa.decoder import DecodeError
from pytest_rocemu.isa.instruction import EXEC, Instruction, Kind

_REACH = 1 << 13  # instructions
_DEEPEST = 4
_LOSES_TRACK = re.compile(r"s_(set|swap)_?pc|s_set_(vgpr_msb|gpr_idx)|[sv]_movrel")
# These read their destination, or leave a part of it as it was.
_KEEPS_ITS_RESULT = re.compile(r"mac|dot\d*a?c|cmov|swap|pk|cvt|sdwa|[dfbiu]16")
_OPENS_A_BRANCH = re.compile(r"s_and_saveexec|v_cmpx")
_CLOSES_A_BRANCH = re.compile(r"s_or_b\d\d")


class _State(NamedTuple):
    holders: Registers = frozenset()
    is_partial: bool = False  # whether some lanes may be off
    depth: int = 0  # of the branches since the value chose the active lanes

    def merged(self, other: "_State") -> "_State":
        is_partial = self.is_partial or other.is_partial
        return _State(self.holders | other.holders, is_partial, max(self.depth, other.depth))


def writes_fed_by(decode: Callable[[int], Instruction], pc: int) -> frozenset[int] | None:
    """Those whose data or address may come from the read at `pc`.

    None if it may decide whether a write happens at all, or goes where we cannot follow it.
    """
    read, fed, known = decode(pc), set[int](), dict[int, _State]()
    paths = [(pc + read.size, _State(results_of(read)))]
    for _ in range(_REACH):
        if not paths:
            return frozenset(fed)
        place, arriving = paths.pop()
        before = known.get(place, _State())
        state = known[place] = before.merged(arriving)
        if state == before or not (state.holders or state.depth):
            continue
        try:
            instruction = decode(place)
        except DecodeError:
            return None
        name, writes = instruction.name, touches_of(instruction) > Touches.READS
        is_used = bool(state.holders & sources_of(instruction))
        escapes = is_used and (name.startswith("s_cbranch") or is_spill(instruction))
        if escapes or (writes and state.depth) or _LOSES_TRACK.match(name):
            return None
        if writes and is_used:
            fed.add(place)
        state = _after(instruction, state, is_used)
        if (target := branch_target(instruction, place)) is not None:
            paths.append((target, state))
        if name not in ("s_branch", "s_endpgm"):
            paths.append((place + instruction.size, state))
    return None


def _after(instruction: Instruction, state: _State, is_used: bool) -> _State:
    (holders, is_partial, depth), name = state, instruction.name
    results = results_of(instruction)
    if (Kind.SGPR, EXEC) not in results and "saveexec" not in name and "cmpx" not in name:
        if is_used or depth:
            return state._replace(holders=holders | results)
        if _keeps_its_result(instruction):
            return state
        kept = {each for each in results if is_partial and each[0] is Kind.VGPR}
        return state._replace(holders=holders - (results - kept))
    if _CLOSES_A_BRANCH.fullmatch(name):
        return _State(holders, False, max(depth - 1, 0))
    if depth and _OPENS_A_BRANCH.match(name):
        depth = min(depth + 1, _DEEPEST)
    return _State(holders - results, True, max(depth, is_used))


def _keeps_its_result(instruction: Instruction) -> bool:
    is_across_lanes = {"dpp_ctrl", "dpp8"} & set(instruction.modifiers)
    partner = instruction.partner.name if instruction.partner else ""
    return bool(is_across_lanes or _KEEPS_ITS_RESULT.search(f"{instruction.name} {partner}"))
