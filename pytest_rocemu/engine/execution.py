"""The native loop that runs a launch's waves for one time slice.

Waves take turns within a cluster, and clusters within a runner's ring. Time is counted in
instructions. A block that may be polling counts as many, so that its wave soon gives way.

A GPU keeps the waves of a workgroup roughly in step, and racy kernels come to rely on that. So a
turn is no longer than all that its wave has run since the last barrier, and it either reads or
writes or updates memory: the others catch up before it does something else.
"""

from pytest_rocemu.engine.barriers import may_run, retire
from pytest_rocemu.engine.memory.overreads import has_overread
from pytest_rocemu.engine.startup import start_cluster
from pytest_rocemu.engine.state import (
    BLOCK_BUCKETS,
    Block,
    Cluster,
    Event,
    Exit,
    Grid,
    Runner,
    Wave,
)
from pytest_rocemu.native import (
    atomic_add,
    atomic_load,
    boolean,
    call_address,
    field_address,
    i32,
    i64,
    maximum,
    minimum,
    routine,
    u32,
    u64,
)

SHORTEST_TURN, WAVE_TURN = 1 << 6, 1 << 13
RING_TURN = 1 << 18  # shared by the clusters of a ring
POLL_COST = 1 << 10
_SEEDED_TURN = 64  # at most
_LARGE_PRIME = 2**31 - 1


def bucket_of(pc: u64) -> u64:
    return pc >> 2 & BLOCK_BUCKETS - 1


def _find_block(wave: Wave) -> Block:
    block = Block(wave.launch.buckets[bucket_of(wave.pc)])
    while block and (u64(block.pc) != wave.pc or block.mode != wave.mode):
        block = block.same_bucket
    return block


def _run_wave(wave: Wave, runner: Runner) -> tuple[i32, i64]:
    """Give a wave its turn. Returns what the host must see to, if anything, and the time spent."""
    block = wave.block
    event, instructions, polls = i32(Event.SLICE_OVER), i64(0), i64(0)
    turn = i64(WAVE_TURN) if runner.random else minimum(maximum(wave.age, SHORTEST_TURN), WAVE_TURN)
    turn, touched = turn - runner.wave_spent, runner.wave_touched
    while instructions + polls * POLL_COST < turn:
        if not block or not block.steps:
            event = i32(Event.UNTRANSLATED)
            break
        if block.touches:
            if touched and touched != block.touches:
                break
            touched = block.touches
        heat = block.heat
        if heat:
            block.heat = heat - 1
            if heat == 1:
                event = i32(Event.HOT)
                break
        instructions += i64(block.instructions)
        polls += i64(block.polls)
        step = block.steps
        how = call_address(step.run, i32, wave, step)
        while how == Exit.CONTINUE:
            step = step.plus_bytes(step.length)
            how = call_address(step.run, i32, wave, step)
        if how == Exit.NEXT:
            block = block.following
        elif how == Exit.TAKEN:
            block = block.target
        elif how == Exit.JUMP:
            block = _find_block(wave)
        elif how == Exit.END:
            if has_overread(wave):
                event = i32(Event.FAULT)
            else:
                retire(wave)
            break
        elif how == Exit.FAULT:
            event = i32(Event.FAULT)
            break
        else:
            block = block.following
            event = i32(Event.INTERRUPT if how == Exit.INTERRUPT else Event.SLICE_OVER)
            break
    wave.block, runner.wave_touched = block, touched
    runner.instructions += u64(instructions)
    runner.polls += u64(polls)
    return event, runner.wave_spent + instructions + polls * POLL_COST


def _next_wave(cluster: Cluster, stride: u64) -> Wave:
    """The first wave that can run, from the one whose turn it is; or null."""
    for _ in range(cluster.wave_count):
        if cluster.turn >= cluster.wave_count:
            cluster.turn = u32(0)
        wave = cluster.waves.plus_bytes(u64(cluster.turn) * stride)
        if may_run(wave):
            return wave
        cluster.turn += 1
    return Wave(0)


def _below(runner: Runner, limit: u32) -> u32:
    """The schedule's next random number."""
    runner.random = runner.random * 6364136223846793005 + 1442695040888963407 | 1
    return u32((runner.random >> 32) * u64(limit) >> 32)


def _shuffled(grid: Grid, number: u64) -> u64:
    """Only clusters that the GPU could hold together trade places, so none waits for room."""
    first = number - number % grid.shuffle_window
    count = minimum(grid.shuffle_window, grid.cluster_total - first)
    return first + ((number - first) * _LARGE_PRIME + grid.shuffle_offset) % count


def _has_claimed(runner: Runner, grid: Grid) -> boolean:
    """Whether the runner has a cluster to start. It claims several: an atomic is not cheap."""
    if runner.next_cluster >= runner.end_cluster and grid.clusters_claimed < grid.cluster_total:
        batch = atomic_load(field_address(grid, "batch"))
        runner.next_cluster = atomic_add(field_address(grid, "clusters_claimed"), batch)
        runner.end_cluster = minimum(runner.next_cluster + batch, grid.cluster_total)
    return runner.next_cluster < runner.end_cluster


def _pass_turn(runner: Runner, cluster: Cluster) -> None:
    runner.cluster = cluster
    runner.turn_left = i64(RING_TURN // runner.slots)


@routine
def run_slice(runner: Runner) -> i32:
    grid = runner.launch
    while runner.slice_left > 0:
        cluster = runner.cluster
        if cluster.live_waves == 0:
            if not _has_claimed(runner, grid):
                if runner.running == 0:
                    return i32(Event.DONE)
                _pass_turn(runner, cluster.following)
                continue
            number = runner.next_cluster
            runner.next_cluster += 1
            start_cluster(runner, cluster, _shuffled(grid, number) if runner.random else number)
            runner.running += 1
            _pass_turn(runner, cluster)
        if runner.random and not runner.wave_spent:
            cluster.turn = _below(runner, cluster.wave_count)
            runner.wave_spent = WAVE_TURN - 1 - i64(_below(runner, u32(_SEEDED_TURN)))
            runner.turn_left -= i64(_below(runner, u32(RING_TURN // 64)))
        wave = _next_wave(cluster, grid.wave_stride)
        if not wave:
            return i32(Event.DEADLOCK)
        runner.wave = wave
        event, spent = _run_wave(wave, runner)
        if event != Event.SLICE_OVER:
            runner.wave_spent = spent
            return event
        runner.wave_spent, runner.wave_touched = i64(0), u32(0)
        wave.age += spent
        cluster.turn += 1
        runner.slice_left -= spent
        runner.turn_left -= spent
        if cluster.live_waves == 0:
            runner.running -= 1
            runner.clusters_finished += 1
        elif runner.turn_left <= 0:
            _pass_turn(runner, cluster.following)
        if runner.instructions + runner.effort > runner.budget:
            return i32(Event.BUDGET_SPENT)
    return i32(Event.SLICE_OVER)
