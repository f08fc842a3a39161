"""Barrier instructions."""

from pytest_rocemu.engine import barriers
from pytest_rocemu.engine.barriers import CLUSTER, LAST_NAMED_BARRIER, NAMED, WORKGROUP
from pytest_rocemu.engine.emitter import M0_OPERAND, Emitter
from pytest_rocemu.engine.lowering.operands import read_source
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.state import GRID_BARRIERS, Cause, Exit
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.native import i16, i32, select, trailing_zeros, u32

_WORKGROUP_ID, _CLUSTER_ID, _LOWEST_ID = -1, -3, -4  # the two others are the trap handler's


def _scope_of(code: Emitter, identifier: i32) -> u32:
    """0 for a barrier that the wave is no part of. Signals and waits there do nothing."""
    is_clustered = (identifier == _CLUSTER_ID) & (code.wave.launch.has_clusters != 0)
    unnamed = u32(identifier == _WORKGROUP_ID) * WORKGROUP | u32(is_clustered) * CLUSTER
    return select(identifier >= 0, NAMED, unnamed)


def _barrier_named_by(code: Emitter, operand: Operand) -> tuple[u32, u32, u32]:
    """Its scope, its name (0 if it has none), and the number of members that M0 may give."""
    bits = read_source(code, operand, u32)
    identifier = i32(bits << 26) >> 26
    is_unknown = (identifier < _LOWEST_ID) | (identifier > LAST_NAMED_BARRIER)
    code.fault(Cause.BAD_OPERAND, bits, when=is_unknown)
    members = bits >> 16 & 0x7F if operand.kind is Kind.SGPR else u32(0)
    scope = select(identifier == 0, 0, _scope_of(code, identifier))
    return scope, select(identifier > 0, u32(identifier), 0), members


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
    with code.only_if((scope != 0) & (code.wave.group.barriers[name].members != 0)):
        was_first[0] = u32(barriers.signal(code.wave, scope, name))
    if instruction.name.endswith("isfirst"):
        code.scc = was_first[0] != 0


@lowers("s_barrier_wait")
def wait(code: Emitter, instruction: Instruction) -> None:
    """Any name means the barrier that the wave has joined."""
    scope = _scope_of(code, i32(code.number(instruction.operands[0].value, i16)))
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
        wave.completed &= ~NAMED
        barrier.members -= 1
        barriers.settle(wave, u32(NAMED), name)
    code.scc = (name == 0) | (barrier.members == 0)


@lowers("s_get_barrier_state")
def get_state(code: Emitter, instruction: Instruction) -> None:
    result, source = instruction.operands
    scope, name, _ = _barrier_named_by(code, source)
    group = code.wave.group
    own, shared = group.barriers[name], group.cluster.barrier
    members: u32 = select(scope == CLUSTER, shared.members, own.members)
    arrived: u32 = select(scope == CLUSTER, shared.arrived, own.arrived)
    code.write(result, select(scope != 0, 1 | members << 4 | arrived << 16, 0))


@lowers("ds_gws_barrier")
def wait_for_grid(code: Emitter, instruction: Instruction) -> None:
    """How gfx908 and gfx90a synchronise a cooperative grid. The first lane counts the other waves.

    Hardware takes each round's count from the round before, and ROCm never changes it.
    """
    code.reveal(instruction.modifiers["gds"])
    offset = code.number(instruction.modifiers["offset"], u32)
    name = ((code.read(M0_OPERAND) >> 16) + offset) % GRID_BARRIERS
    counts = code.stage(code.read(instruction.operands[0]))
    code.close_loop()
    others = counts[trailing_zeros(code.mask_bits()) & code.wave_size - 1]
    with code.only_if(~barriers.passes_grid_barrier(code.wave, name, others + 1)):
        code.jump(code.pc(), code.whole_mode())


@lowers("ds_gws_init")
def prepare_grid_barrier(code: Emitter, instruction: Instruction) -> None:
    """Each launch starts with empty barriers, and they take their counts from their waves."""
    code.reveal(instruction.modifiers["gds"])
    code.number(instruction.modifiers["offset"], u32)


@lowers("s_wakeup_barrier")
def wake_members(code: Emitter, instruction: Instruction) -> None:
    """Sleeping waves wake by themselves."""
