"""Direct loads to LDS, and gfx1250's asynchronous copies and LDS barriers."""

import numpy as np
import pytest

from pytest_rocemu import KernelFault
from tests.support.memory_cases import (
    GLOBAL_BYTES,
    LDS_BYTES,
    POINTER,
    RESOURCE,
    Case,
    check,
    random_for,
)
from tests.support.opcode_matrix import has_opcode, on_machines, opcodes_matching

SIZES = {"ubyte": 1, "sbyte": 1, "ushort": 2, "sshort": 2, "dword": 4, "dwordx3": 12, "dwordx4": 16}
NO_SUCH_ADDRESS = 0x7FFFFFFF


def direct_load(machine, space, kind, m0=256):
    size, signed = SIZES[kind], kind[0] == "s"
    offsets = random_for(kind).integers(0, 28, machine.lanes, np.uint32) * 4
    if space == "buffer":
        offsets[5::7] = 0x80000000
    name = f"{space}_load_lds_{kind}"
    operands = {"buffer": f"{RESOURCE}, 0 offen", "global": POINTER, "scratch": "off"}[space]
    code = f"{name} v0, {operands} offset:8"
    if not has_opcode(machine, name):
        code = code.replace("_lds", "") + " lds"

    def expect(state):
        for lane in state.active if m0 != NO_SUCH_ADDRESS else ():
            source = state.space(space.replace("buffer", "global"), lane)[offsets[lane] + 8 :]
            value = int.from_bytes(source[:size].tobytes(), "little", signed=signed)
            data = value.to_bytes(max(size, 4), "little", signed=signed)
            state.lds[m0 + 8 + lane * (16 if size > 4 else 4) :][: len(data)] = list(data)

    return Case(code, expect, v={0: offsets}, m0=m0)


@on_machines("gfx9")
def test_direct_loads_fill_consecutive_slots(machine):
    loads = [(space, kind) for space in ("buffer", "global", "scratch") for kind in list(SIZES)[:5]]
    if machine.target == "gfx950":
        loads += [(space, kind) for space in ("buffer", "global") for kind in list(SIZES)[5:]]
    cases = [direct_load(machine, *each) for each in loads]
    check(machine, [*cases, direct_load(machine, "buffer", "dword", NO_SUCH_ADDRESS)])


@on_machines("gfx9")
def test_direct_load_past_the_allocation_faults(machine):
    with pytest.raises(KernelFault, match="out-of-bounds LDS write"):
        check(machine, [direct_load(machine, "global", "dword", LDS_BYTES - 64)])


@on_machines("gfx90")
def test_direct_store(machine):
    def expect(state):
        for lane in state.active:  # all lanes have one address, and the last one wins
            state.memory[24:28] = state.lds[64 + 8 + 4 * lane :][:4]

    code = f"buffer_store_lds_dword {RESOURCE}, 16 offset:8 lds"
    check(machine, [Case(code, expect, m0=64)])


def asynchronous_copy(name, scaled):
    size, stores = int(name.rpartition("_b")[2]) // 8, "store" in name
    random = random_for(name)
    near, far = (random.permutation(200)[:32].astype(np.uint32) * 16 + 64 for _ in range(2))
    if not stores:  # such a lane is off, wherever it points in memory
        near[3::5], far[3::5] = NO_SUCH_ADDRESS, GLOBAL_BYTES * 64

    def expect(state):
        for lane in state.active:
            if near[lane] != NO_SUCH_ADDRESS:
                lds, memory = state.lds[near[lane] - 48 :], state.memory[far[lane] - 48 :]
                source, destination = (lds, memory) if stores else (memory, lds)
                destination[:size] = source[:size]

    code = f"{name} {'v0, v1' if stores else 'v1, v0'}, {POINTER} offset:-48"
    registers = {0: far // size if scaled else far, 1: near}
    return Case(code + " scale_offset" * scaled, expect, v=registers)


@on_machines("gfx1250")
def test_asynchronous_copies(machine):
    names = opcodes_matching(machine, r"\w+_async_(to|from)_lds_b\d+")
    check(machine, [asynchronous_copy(name, scaled) for name in names for scaled in (False, True)])


def arrival(returns):
    """Each cell has a count of 3 to go back to, and some of them start in phase 0."""
    cells = np.arange(32, dtype=np.uint32) % 8 * 8
    counts = np.arange(32, dtype=np.uint64) % 3 if returns else np.ones(32, np.uint64)

    def prepare(state):
        state.lds.view(np.uint64)[:9] = [3 << 32 | n % 4 << 29 | n % 3 for n in range(9)]

    def expect(state):
        memory = state.lds.view(np.uint64)
        for lane in state.active:
            old = int(memory[cells[lane] // 8 + 1])
            phase, pending = old >> 29 & 7, (old & 0xFFFF) - int(counts[lane])
            if pending < 0:
                phase, pending = (phase - 1) % 8, 3
            memory[cells[lane] // 8 + 1] = 3 << 32 | phase << 29 | pending
            if returns:
                state.v[lane, 4:6] = old % 2**32, old >> 32

    code = "ds_atomic_barrier_arrive_rtn_b64 v[4:5], v0, v[2:3]"
    code = code if returns else "ds_atomic_async_barrier_arrive_b64 v0"
    return Case(f"{code} offset:8", expect, v={0: cells, 2: counts}, prepare=prepare)


@on_machines("gfx1250")
def test_lds_barriers_change_phase_after_their_last_arrival(machine):
    check(machine, [arrival(True), arrival(False)])
