"""The records that native code works on, and the codes that it returns."""

from __future__ import annotations

from enum import IntEnum

from pytest_rocemu.isa.instruction import SCALAR_REGISTERS
from pytest_rocemu.native import Address, Pointer, Record, array, i64, u8, u32, u64

MAX_WORKGROUP_SIZE = 1024
BARRIERS = 17  # a workgroup's own, then the named ones
REGION_CACHE_SLOTS = 64
BLOCK_BUCKETS = 256
MOST_OBSERVERS = 6
GRID_BARRIERS = 64
SPARE_ROWS = 4  # where an indexed register that is out of range goes
NO_LANE = 0xFFFFFFFF
VERDICT_SLOTS = 128


class Exit(IntEnum):
    """What a step asks for when it is done."""

    CONTINUE = 0  # with the block's next step
    NEXT = 1  # with the block that follows
    TAKEN = 2  # with the branch's target
    JUMP = 3  # with `wave.pc` in `wave.mode`
    YIELD = 4  # NEXT, after the other waves' turn
    INTERRUPT = 5  # NEXT, after the host has been told
    END = 6
    FAULT = 7


class Event(IntEnum):
    """Why a time slice ended."""

    SLICE_OVER = 0
    DONE = 1
    UNTRANSLATED = 2
    HOT = 3
    INTERRUPT = 4
    FAULT = 5
    DEADLOCK = 6
    BUDGET_SPENT = 7


class Cause(IntEnum):
    """What a fault is about."""

    GLOBAL = 0
    LDS = 1
    SCRATCH = 2
    MISALIGNED = 3
    TRAP = 4
    UNSUPPORTED = 5  # translation knows why
    BAD_OPERAND = 6  # a value in a register asks for something that does not exist
    LDS_OVERREAD_USED = 7
    BAD_TENSOR = 8
    BAD_FORMAT = 9
    ILLEGAL = 10
    HALTED = 11
    OVERREAD = 12  # of global memory, near an allocation
    HAZARD = 13  # translation knows which
    OBSERVED = 16  # plus the slot of the observer that found it


class Step(Record):
    """One call of compiled code. The numbers that its handler reads follow it, as u64s."""

    run: Address  # (Wave, Step) -> Exit
    pc: u32  # an offset in the code object's image, as all program counters are
    length: u32  # in bytes, with its numbers


class Block(Record):
    """Straight-line code, translated for one value of the MODE register."""

    steps: Step
    following: Block
    target: Block
    same_bucket: Block
    mode: u64
    pc: u32
    instructions: u32
    polls: u32  # whether it may be waiting for another wave
    touches: u32  # a `flow.Touches`
    heat: u32  # runs left until it is reported as hot, or 0


class FreshMemory(Record):
    """An allocation that is poisoned as it is reached. A byte follows for each of its chunks."""

    fill: Address  # (FreshMemory, first host address, bytes) -> u32
    host_address: u64
    chunks_left: u64

    @property
    def filled(self) -> Pointer[u8]:
        return Pointer[u8](self[1])


class Span(Record):
    """Device addresses that lie together in host memory."""

    start: u64
    length: u64
    to_host: u64  # added to a device address
    writable: u64
    fresh: FreshMemory  # or null
    is_the_runtimes: u64


class Barrier(Record):
    members: u32
    arrived: u32


class Wave(Record):
    """A wave's scalar state. Its vector registers follow it, one row of lanes each."""

    sgprs: Pointer[u32] = array(SCALAR_REGISTERS)
    scc: u32
    index: u32  # within its workgroup
    block: Block  # where it goes on, or null
    pc: u64  # of the last jump's target, or of the instruction that loads or has faulted
    mode: u64  # at the last jump
    ended: u32
    # Sets of `barriers.Scope`: what it waits for, has signalled, and has yet to see complete.
    awaited: u32
    signalled: u32
    completed: u32
    joined: u32  # its named barrier, or 0
    grid_round: u32  # of the grid barrier that it waits at, counted from 1; or 0
    age: i64  # the time that it has run since its last barrier
    lds_bytes: u32
    lds: Pointer[u8]
    scratch: Pointer[u8]  # dword by dword, with the lanes interleaved
    scratch_reached: u32  # bytes a lane that have been poisoned
    scratch_span: Pointer[u64] = array(6)  # a `Span` of those, for buffer instructions
    # `runner.ticks` when its last barrier completed, and the last that it has waited for.
    completed_at: u32
    horizon: u32
    # See `marks.py`. The rest describes the last load that left any.
    marks: Pointer[u64]
    mark_cause: u32  # 0 if none has
    marked_at: u64
    marked_address: u64
    marks_only_padding: u32
    # See `overreads.py`: a read that is a fault unless an atomic follows. Its address is 0 if none.
    overread_address: u64
    overread_pc: u32
    overread_lane: u32
    group: Group
    runner: Runner
    launch: Grid

    @property
    def vgprs(self) -> Pointer[u32]:
        return Pointer[u32](self.plus_bytes(Wave.aligned_size()))


class Group(Record):
    """A workgroup."""

    ids: Pointer[u32] = array(3)
    sizes: Pointer[u32] = array(3)  # smaller at the edge of a grid
    waves: Wave
    wave_count: u32
    live_waves: u32
    is_greeted: u32  # by the observers
    cluster: Cluster
    barrier_words: Pointer[u32] = array(2 * BARRIERS)

    @property
    def barriers(self) -> Barrier:
        return Barrier(self.barrier_words)


class Cluster(Record):
    """Workgroups that start together: only one, unless the launch asks for more."""

    following: Cluster  # in its runner's ring
    waves: Wave
    wave_count: u32
    live_waves: u32
    turn: u32  # the wave to run
    barrier_words: Pointer[u32] = array(2)

    @property
    def barrier(self) -> Barrier:
        return Barrier(self.barrier_words)

    @property
    def groups(self) -> Group:
        return Group(self.plus_bytes(Cluster.aligned_size()))


class Grid(Record):
    """What all the threads of one launch share."""

    sgprs: Pointer[u32] = array(SCALAR_REGISTERS)  # as each wave starts
    entry: Block
    buckets: Pointer[u64]  # chains of blocks, by program counter
    code_base: u64
    kernarg: u64
    kernarg_bytes: u64
    clock_gettime: Address
    judge: Address  # see `verdicts.py`
    clock_mhz: u32
    wall_clock_mhz: u32
    items: Pointer[u32] = array(3)
    group_sizes: Pointer[u32] = array(3)
    cluster_sizes: Pointer[u32] = array(3)  # in workgroups
    cluster_counts: Pointer[u32] = array(3)
    cluster_total: u64
    batch: u64  # how many clusters a thread claims at once
    groups_per_cluster: u32
    wave_size: u32
    vgpr_count: u32
    lds_bytes: u32
    scratch_bytes: u32  # per lane
    # Where the launch conventions put ids. Unused ones go to a register of no consequence.
    group_id_sgprs: Pointer[u32] = array(3)
    group_info_sgpr: u32
    packs_item_ids: u32
    ids_in_ttmps: u32
    has_clusters: u32
    # Clusters start in a shuffled order within runs of this many: see `execution._shuffled`.
    shuffle_window: u64
    shuffle_offset: u64
    # Offsets in the memory of one cluster.
    waves_offset: u64
    wave_stride: u64
    marks_offset: u64  # in a wave
    lds_offset: u64
    lds_stride: u64
    scratch_offset: u64
    wave_notes: Pointer[u64] = array(MOST_OBSERVERS)  # in a wave
    group_notes: Pointer[u64] = array(MOST_OBSERVERS)  # after a workgroup's LDS
    _apart: Pointer[u8] = array(64)  # threads write what follows, and only read the rest
    clusters_claimed: u64
    barriers: Pointer[u64] = array(GRID_BARRIERS)  # rounds completed << 32 | waves arrived


class Runner(Record):
    """One host thread's share of a launch."""

    launch: Grid
    cluster: Cluster  # whose turn it is
    wave: Wave  # that the last event is about
    slots: u32  # clusters in the ring
    running: u32  # those of them with live waves
    slice_left: i64
    turn_left: i64  # of the cluster
    wave_spent: i64  # of its turn, when an event interrupted it
    wave_touched: u32  # the `Block.touches` of its turn so far
    instructions: u64
    polls: u64
    effort: u64  # what observers have done, counted in instructions
    budget: u64  # for instructions and effort together
    ticks: u32  # a clock that an observer may advance
    random: u64  # the state of the schedule's generator, or 0 for the plain order
    clusters_finished: u64
    # The clusters that it has claimed, and not yet started.
    next_cluster: u64
    end_cluster: u64
    spans: Span  # sorted
    span_count: u64
    recent_spans: Pointer[u64] = array(REGION_CACHE_SLOTS)
    notes: Pointer[u64] = array(MOST_OBSERVERS)
    verdict_places: Pointer[u64] = array(VERDICT_SLOTS)
    verdicts: Pointer[u32] = array(VERDICT_SLOTS)
    fault_cause: u32
    fault_lane: u32
    fault_address: u64  # or the value that was at fault
    fault_bytes: u32
    fault_writes: u32
    zeros: Pointer[u32] = array(64)  # a row
    item_id_sizes: Pointer[u32] = array(3)  # the workgroup size that `item_ids` is for
    item_ids: Pointer[u32] = array(MAX_WORKGROUP_SIZE)


def fail(wave: Wave, cause: u32, lane: u32, value: u64, size: u32, writes: u32) -> None:
    """Record why the running instruction is about to fault."""
    runner = wave.runner
    runner.fault_cause = cause
    runner.fault_lane = lane
    runner.fault_address = value
    runner.fault_bytes = size
    runner.fault_writes = writes
