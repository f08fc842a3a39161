"""Native code that starts a cluster of workgroups in a slot of a runner's ring."""

from pytest_rocemu.engine.machine import SCRATCH_WINDOW
from pytest_rocemu.engine.memory.poison import poison
from pytest_rocemu.engine.state import (
    BARRIERS,
    Cluster,
    FreshMemory,
    Grid,
    Group,
    Runner,
    Span,
    Wave,
)
from pytest_rocemu.isa.instruction import EXEC, SCALAR_REGISTERS, TTMP0
from pytest_rocemu.native import (
    Address,
    Pointer,
    boolean,
    copy_bytes,
    i64,
    load,
    routine,
    store,
    u8,
    u32,
    u64,
    zero_bytes,
)

_ID_BITS = 10  # of each packed work-item id


@routine
def _number_items(runner: Runner, sizes: Pointer[u32]) -> None:
    """Pack the ids of a workgroup's items, once for all workgroups of its size."""
    flat = 0
    for z in range(sizes[2]):
        for y in range(sizes[1]):
            for x in range(sizes[0]):
                runner.item_ids[flat] = u32(x | y << _ID_BITS | z << 2 * _ID_BITS)
                flat += 1
    copy_bytes(runner.item_id_sizes, sizes, 12)


def _set_item_ids(wave: Wave, grid: Grid, packed: Pointer[u32]) -> None:
    store(wave.vgprs, load(packed, 32))
    if grid.wave_size == 64:
        store(wave.vgprs + 32, load(packed + 32, 32))
    if not grid.packs_item_ids:  # only gfx908, whose waves have 64 lanes
        for axis in range(3):
            store(wave.vgprs + axis * 64, load(packed, 64) >> axis * _ID_BITS & 0x3FF)


def _start_wave(wave: Wave, group: Group, grid: Grid, index: u32, items: u32) -> None:
    sgprs = wave.sgprs
    store(sgprs, load(grid.sgprs, SCALAR_REGISTERS))
    for axis in range(3):
        sgprs[grid.group_id_sgprs[axis]] = group.ids[axis]
    sgprs[grid.group_info_sgpr] = (
        u32(index == 0) << 31 | index << 20 | index << 6 | group.wave_count
    )
    lanes = min(items - index * grid.wave_size, grid.wave_size)
    Pointer[u64](sgprs + EXEC)[0] = ~u64(0) >> 64 - lanes
    wave.index, wave.group, wave.launch, wave.block = index, group, grid, grid.entry
    wave.scc = wave.ended = wave.awaited = wave.signalled = wave.completed = wave.joined = u32(0)
    wave.mark_cause = wave.grid_round = u32(0)
    wave.age, wave.overread_address = i64(0), u64(0)
    wave.marks = Pointer[u64](wave.plus_bytes(grid.marks_offset))


def _place_scratch(wave: Wave, scratch: Pointer[u8]) -> None:
    wave.scratch, wave.scratch_reached = scratch, u32(0)
    span = Span(wave.scratch_span)
    span.start, span.length, span.writable = u64(SCRATCH_WINDOW), u64(0), u64(1)
    span.to_host, span.fresh = u64(scratch) - SCRATCH_WINDOW, FreshMemory(0)


def _locate(group: Group, grid: Grid, cluster: u64, member: u32) -> tuple[u32, u32, u32]:
    """Set a workgroup's ids and sizes. Returns TTMP6, TTMP7 and TTMP9, as GFX12 has them."""
    within = u32(grid.groups_per_cluster - 1) << 24
    x, yz = u32(0), u32(0)
    for axis in range(3):
        count, members = u64(grid.cluster_counts[axis]), grid.cluster_sizes[axis]
        place, inner = u32(cluster), u32(0)
        if cluster >= count:  # spare the usual case its divisions
            place, cluster = u32(cluster % count), cluster // count
        else:
            cluster = u64(0)
        if member:
            inner, member = member % members, member // members
        size = grid.group_sizes[axis]
        group.ids[axis] = place * members + inner
        group.sizes[axis] = min(size, grid.items[axis] - group.ids[axis] * size)
        within |= (inner | members - 1 << 12) << 4 * axis
        if axis == 0:
            x = place
        else:
            yz |= place << 16 * (axis - 1)
    return within, yz, x


def start_cluster(runner: Runner, cluster: Cluster, number: u64) -> None:
    grid = runner.launch
    wave = cluster.waves = Wave(cluster.plus_bytes(grid.waves_offset))
    scratch = Pointer[u8](cluster.plus_bytes(grid.scratch_offset))
    scratch_size = u64(grid.scratch_bytes) * u64(grid.wave_size)
    cluster.wave_count = cluster.turn = cluster.barrier.arrived = u32(0)
    cluster.barrier.members = grid.groups_per_cluster
    for member in range(grid.groups_per_cluster):
        group = cluster.groups[member]
        ttmp6, ttmp7, ttmp9 = _locate(group, grid, number, u32(member))
        if _differ(group.sizes, runner.item_id_sizes):
            _number_items(runner, group.sizes)
        items = group.sizes[0] * group.sizes[1] * group.sizes[2]
        count = (items + grid.wave_size - 1) // grid.wave_size
        zero_bytes(group.barriers, 8 * BARRIERS)
        group.wave_count = group.live_waves = group.barriers.members = count
        group.cluster, group.waves, group.is_greeted = cluster, wave, u32(0)
        cluster.wave_count += count
        lds = Pointer[u8](cluster.plus_bytes(grid.lds_offset + member * grid.lds_stride))
        if grid.lds_bytes:
            poison(Address(lds), u64(grid.lds_bytes))
        for index in range(count):
            _start_wave(wave, group, grid, u32(index), items)
            _set_item_ids(wave, grid, runner.item_ids + index * grid.wave_size)
            _place_scratch(wave, scratch)
            wave.runner, wave.lds, wave.lds_bytes = runner, lds, grid.lds_bytes
            if grid.ids_in_ttmps:
                ttmps = wave.sgprs + TTMP0
                ttmps[6], ttmps[7], ttmps[8], ttmps[9] = ttmp6, ttmp7, u32(index << 25), ttmp9
            wave, scratch = wave.plus_bytes(grid.wave_stride), scratch + scratch_size
    cluster.live_waves = cluster.wave_count


def _differ(a: Pointer[u32], b: Pointer[u32]) -> boolean:
    return (a[0] != b[0]) | (a[1] != b[1]) | (a[2] != b[2])
