"""Workgroup, named, cluster and grid barriers.

When a barrier has all its arrivals, each member is told. Waiting consumes that news, so a split
signal and wait is the general case, and `s_barrier` is the two together.
"""

from enum import IntFlag

from pytest_rocemu.engine.state import BARRIERS, Barrier, Wave
from pytest_rocemu.native import atomic_add, atomic_load, boolean, i64, routine, u32, u64


class Scope(IntFlag):
    WORKGROUP = 1
    NAMED = 2
    CLUSTER = 4


WORKGROUP, NAMED, CLUSTER = map(int, Scope)
LAST_NAMED_BARRIER = BARRIERS - 1


def _complete_if_full(barrier: Barrier, waves: Wave, count: u32, scope: u32, name: u32) -> None:
    if barrier.arrived == 0 or barrier.arrived < barrier.members:
        return
    barrier.arrived = u32(0)
    for index in range(count):
        wave = waves.plus_bytes(index * waves.launch.wave_stride)
        if scope != NAMED or wave.joined == name:
            wave.completed |= scope
            wave.completed_at = wave.runner.ticks
            wave.signalled &= ~scope


@routine
def settle(wave: Wave, scope: u32, name: u32) -> None:
    """Complete one of the wave's barriers, if nobody is missing. `name` is 0 unless it is named."""
    group = wave.group
    barrier, waves, count = group.barriers[name], group.waves, group.wave_count
    if scope == CLUSTER:
        cluster = group.cluster
        barrier, waves, count = cluster.barrier, cluster.waves, cluster.wave_count
    _complete_if_full(barrier, waves, count, scope, name)


@routine
def signal(wave: Wave, scope: u32, name: u32) -> boolean:
    """Arrive at a barrier, and say whether no other wave had."""
    barrier = wave.group.cluster.barrier if scope == CLUSTER else wave.group.barriers[name]
    barrier.arrived += 1
    is_first = barrier.arrived == 1
    wave.signalled |= scope
    if barrier.arrived >= barrier.members:
        settle(wave, scope, name)
    return is_first


@routine
def passes_grid_barrier(wave: Wave, name: u32, members: u32) -> boolean:
    """Its members may be on other threads, so a wave calls this until the answer is yes."""
    barrier = wave.launch.barriers + name
    if wave.grid_round == 0:
        before = atomic_add(barrier, 1)
        wave.grid_round = u32(before >> 32) + 1
        if u32(before) + 1 == members:
            atomic_add(barrier, (1 << 32) - u64(members))
    if u32(atomic_load(barrier) >> 32) < wave.grid_round:
        return boolean(False)
    wave.grid_round = u32(0)
    return boolean(True)


def retire(wave: Wave) -> None:
    """A wave that has ended counts as arrived from then on; for a cluster, its workgroup does."""
    group = wave.group
    wave.ended = u32(1)
    group.live_waves -= 1
    group.cluster.live_waves -= 1
    barrier = group.barriers
    barrier.members -= 1
    if barrier.arrived:
        barrier.arrived -= wave.signalled & WORKGROUP
        settle(wave, u32(WORKGROUP), u32(0))
    if group.live_waves == 0:
        group.cluster.barrier.members -= 1
        if group.cluster.barrier.arrived:
            settle(wave, u32(CLUSTER), u32(0))


def may_run(wave: Wave) -> boolean:
    """Whether the wave has nothing to wait for. If its barrier has completed, it stops waiting."""
    if wave.ended or wave.awaited & ~wave.completed:
        return boolean(False)
    if wave.awaited:
        wave.horizon, wave.age = wave.completed_at, i64(0)
    wave.completed &= ~wave.awaited
    wave.awaited = u32(0)
    return boolean(True)
