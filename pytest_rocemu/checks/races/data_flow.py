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
_READS_OTHER_LANES = re.compile(r"lane|permute|swizzle|mfma|wmma|smfmac")


class _State(NamedTuple):
    holders: Registers = frozenset()
    is_partial: bool = False  # whether some lanes may be off
    depth: int = 0  # of the branches since the value chose the active lanes
    parked: Registers = frozenset()  # those that hold it only in lanes that are off

    def merged(self, other: "_State") -> "_State":
        is_partial = self.is_partial or other.is_partial
        holders, parked = self.holders | other.holders, self.parked | other.parked
        return _State(holders, is_partial, max(self.depth, other.depth), parked)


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
        if state == before or not (state.holders or state.depth or state.parked):
            continue
        try:
            instruction = decode(place)
        except DecodeError:
            return None
        name, writes = instruction.name, touches_of(instruction) > Touches.READS
        is_used = _uses(instruction, state)
        escapes = is_used and (name.startswith("s_cbranch") or is_spill(instruction))
        if escapes or (writes and state.depth) or _LOSES_TRACK.match(name):
            return None
        if writes and is_used:
            fed.add(place)
            # What an atomic returns comes from memory. Else a swap's retry would seem to be fed.
            state = _overwritten(state, results_of(instruction))
        elif instruction.partner:
            state = _after_pair(instruction, instruction.partner, state)
        else:
            state = _after(instruction, state, is_used)
        if (target := branch_target(instruction, place)) is not None:
            paths.append((target, state))
        if name not in ("s_branch", "s_endpgm"):
            paths.append((place + instruction.size, state))
    return None


def _uses(instruction: Instruction, state: _State) -> bool:
    sees_all = _has_dpp(instruction) or _READS_OTHER_LANES.search(instruction.name)
    visible = state.holders | state.parked if sees_all else state.holders
    return bool(visible & sources_of(instruction))


def _after_pair(first: Instruction, second: Instruction, state: _State) -> _State:
    """Both halves read before either writes, and neither feeds the other."""
    halves = first._replace(partner=None), second
    for half, is_used in [(half, _uses(half, state)) for half in halves]:
        state = _after(half, state, is_used)
    return state


def _after(instruction: Instruction, state: _State, is_used: bool) -> _State:
    (holders, _, depth, parked), name = state, instruction.name
    results = results_of(instruction)
    if (Kind.SGPR, EXEC) not in results and "saveexec" not in name and "cmpx" not in name:
        if is_used and not depth and (spared := _spared_result(instruction, holders)):
            state = _overwritten(state, spared)
            return state._replace(holders=state.holders | (results - spared))
        if is_used or depth:
            return state._replace(holders=holders | results)
        if _has_dpp(instruction) or _KEEPS_ITS_RESULT.search(name):
            return state
        return _overwritten(state, results)
    if _CLOSES_A_BRANCH.fullmatch(name):
        return _State(holders | parked, False, max(depth - 1, 0))
    if depth and _OPENS_A_BRANCH.match(name):
        depth = min(depth + 1, _DEEPEST)
    if not _only_turns_lanes_off(instruction):
        holders, parked = holders | parked, frozenset()
    return _State(holders - results, True, max(depth, is_used), parked)


def _spared_result(instruction: Instruction, holders: Registers) -> Registers:
    """LLVM uses the low half of a 64-bit multiply-add, with anything in the addend's high half."""
    result, addend = instruction.operand("vdst"), instruction.operand("src2")
    if not (result and addend and re.fullmatch(r"v_mad_\w*64_[ui]32", instruction.name)):
        return frozenset()
    operands = (o._replace(dwords=1) if o is addend else o for o in instruction.operands)
    low = instruction._replace(operands=tuple(operands))
    if holders & sources_of(low):
        return frozenset()
    return results_of(low._replace(operands=(result._replace(dwords=1),)))


def _overwritten(state: _State, results: Registers) -> _State:
    left = {each for each in results & state.holders if state.is_partial and each[0] is Kind.VGPR}
    return state._replace(holders=state.holders - results, parked=state.parked | left)


def _only_turns_lanes_off(instruction: Instruction) -> bool:
    first = instruction.operand("ssrc0")
    is_from_exec = bool(first and (first.kind, first.value) == (Kind.SGPR, EXEC))
    masks = is_from_exec and re.fullmatch(r"s_and(n2|_not1)?_b\d\d", instruction.name)
    return bool(masks or _OPENS_A_BRANCH.match(instruction.name))


def _has_dpp(instruction: Instruction) -> bool:
    return bool({"dpp_ctrl", "dpp8"} & set(instruction.modifiers))
