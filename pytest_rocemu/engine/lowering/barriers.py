"""Barrier instructions."""

from pytest_rocemu.engine import barriers
from pytest_rocemu.engine.barriers import CLUSTER, LAST_NAMED_BARRIER, NAMED, WORKGROUP
from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.operands import read_source
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.state import Cause, Exit
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.native import i16, i32, select, u32

_WORKGROUP_ID, _CLUSTER_ID = -1, -3


def _scope_of(identifier: i32) -> u32:
    unnamed: u32 = select(identifier == _CLUSTER_ID, u32(CLUSTER), WORKGROUP)
    return select(identifier >= 0, u32(NAMED), unnamed)


def _barrier_named_by(code: Emitter, operand: Operand) -> tuple[u32, u32, u32]:
    """Its scope, its name (0 if it has none), and the number of members that M0 may give."""
    bits = read_source(code, operand, u32)
    identifier = i32(bits << 26) >> 26
    is_known = (identifier == _WORKGROUP_ID) | (identifier == _CLUSTER_ID) | (identifier >= 0)
    code.fault(Cause.BAD_OPERAND, bits, when=~is_known | (identifier > LAST_NAMED_BARRIER))
    members = bits >> 16 & 0x3F if operand.kind is Kind.SGPR else u32(0)
    return _scope_of(identifier), select(identifier > 0, u32(identifier), 0), members


def _wait(code: Emitter, scope: u32) -> None:
    code.wave.awaited = scope
    code.leave(Exit.YIELD)


@lowers("s_barrier")
def signal_and_wait(code: Emitter, instruction: Instruction) -> None:
    barriers.signal(code.wave, u32(WORKGROUP), u32(0))
    _wait(code, u32(WORKGROUP))


@lowers(r"s_barrier_signal(_isfirst)?")
def signal(code: Emitter, instruction: Instruction) -> None:
    scope, name, members = _barrier_named_by(code, instruction.operands[0])
    with code.only_if((name != 0) & (members != 0)):
        code.wave.group.barriers[name].members = members
    was_first = code.rows(1)
    was_first[0] = 0
    with code.only_if((scope != NAMED) | (name != 0)):  # barrier 0 does nothing
        was_first[0] = u32(barriers.signal(code.wave, scope, name))
    if instruction.name.endswith("isfirst"):
        code.scc = was_first[0] != 0


@lowers("s_barrier_wait")
def wait(code: Emitter, instruction: Instruction) -> None:
    """Any name means the barrier that the wave has joined."""
    scope = _scope_of(i32(code.number(instruction.operands[0].value, i16)))
    _wait(code, select((scope == NAMED) & (code.wave.joined == 0), u32(0), scope))


@lowers("s_barrier_init")
def initialise(code: Emitter, instruction: Instruction) -> None:
    _, name, members = _barrier_named_by(code, instruction.operands[0])
    with code.only_if(name != 0):
        barrier = code.wave.group.barriers[name]
        barrier.members, barrier.arrived = select(members != 0, members, barrier.members), u32(0)


@lowers("s_barrier_join")
def join(code: Emitter, instruction: Instruction) -> None:
    _, code.wave.joined, _ = _barrier_named_by(code, instruction.operands[0])
    code.wave.completed &= ~NAMED


@lowers("s_barrier_leave")
def leave(code: Emitter, instruction: Instruction) -> None:
    wave, name = code.wave, code.wave.joined
    barrier = wave.group.barriers[name]
    with code.only_if((name != 0) & (barrier.members != 0)):
        wave.joined = u32(0)
        barrier.members -= 1
        barriers.settle(wave, u32(NAMED), name)
    code.scc = barrier.members == 0


@lowers("s_get_barrier_state")
def get_state(code: Emitter, instruction: Instruction) -> None:
    result, source = instruction.operands
    scope, name, _ = _barrier_named_by(code, source)
    group = code.wave.group
    own, shared = group.barriers[name], group.cluster.barrier
    members: u32 = select(scope == CLUSTER, shared.members, own.members)
    arrived: u32 = select(scope == CLUSTER, shared.arrived, own.arrived)
    code.write(result, 1 | members << 4 | arrived << 16)


@lowers("s_wakeup_barrier")
def wake_members(code: Emitter, instruction: Instruction) -> None:
    """Sleeping waves wake by themselves."""
