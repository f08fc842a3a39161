"""Every atomic, on all pairs of its edge values. Lanes that share a place go in their order."""

import itertools

import numpy as np
import pytest

from pytest_rocemu import KernelFault
from tests.support.address_modes import address_modes
from tests.support.assembly import ALL_LANES, PARTIAL_EXEC
from tests.support.atomic_model import AtomicModel
from tests.support.kernel_text import register_range
from tests.support.memory_cases import (
    POINTER,
    RESOURCE,
    Case,
    check,
    random_for,
    returning_flag,
    vgprs,
)
from tests.support.opcode_matrix import on_machines, opcodes_matching


def atomics(machine, pattern):
    return [name for name in opcodes_matching(machine, pattern) if AtomicModel.of(name)]


def batches(model, lanes):
    """Old values, two operands, slots and EXEC. The last batch has lanes that collide."""
    edges, random = model.edge_values(), random_for(model)
    pairs = np.array(list(itertools.product(edges, repeat=2)))
    for old, a in np.resize(pairs, (-(-len(pairs) // lanes), lanes, 2)).swapaxes(1, 2):
        second = np.where(random.integers(0, 2, lanes), old, random.choice(edges, lanes))
        yield old.copy(), a.copy(), second, random.permutation(lanes), ALL_LANES
    yield *random.choice(edges, (3, lanes)), random.integers(0, 12, lanes), PARTIAL_EXEC


def vector_case(machine, name, mode, returns, batch, denormals=3):
    model, (old, a, b, slots, exec) = AtomicModel.of(name), batch
    size, dwords = model.size, model.size // 4
    result = 4 if name.startswith("buffer") else 8

    def cells(state):
        return state.space(mode.space, 0)[48:].view(old.dtype)

    def prepare(state):
        cells(state)[slots] = old

    def expect(state):
        for lane in state.active:
            before = cells(state)[slots[lane : lane + 1]]
            operands = int(before[0]), int(a[lane]), int(b[lane])
            cells(state)[slots[lane]] = model.apply(machine, *operands, denormals)
            if returns:
                state.register(lane, result, size)[:] = before.view(np.uint8)

    data = vgprs(4, size * (1 + model.has_two_operands))
    if model.in_lds and model.has_two_operands:
        data = f"{vgprs(4, size)}, {vgprs(4 + dwords, size)}"
    return mode.case(
        name,
        expect,
        result=vgprs(8, size) * returns,
        data=data,
        flags=returning_flag(machine) * (returns and not model.in_lds),
        v={4: a, 4 + dwords: b},
        exec=exec,
        prepare=prepare,
        directives={"float_denorm_mode_32": denormals, "float_denorm_mode_16_64": denormals},
    )


def vector_cases(machine, name, denormals=3):
    """The batches take turns with the address modes, and at returning the old value."""
    model = AtomicModel.of(name)
    forms = ["_rtn" in name] if model.in_lds else [True, False]
    if machine.target == "gfx908" and "f" in model.type and not model.in_lds:
        forms = [False]
    elif "csub" in name:
        forms = [True]
    all_batches = list(batches(model, machine.lanes))
    for turn, batch in enumerate(all_batches + all_batches[-1:]):
        offsets = batch[3] * model.size + 48
        modes = list(address_modes(machine, name, model.size, lambda space, at=offsets: at))
        mode, returns = modes[turn % len(modes)], forms[turn % len(forms)]
        yield vector_case(machine, name, mode, returns, batch, denormals)


@on_machines(presubmit=())
@pytest.mark.parametrize("kind", ["global", "flat", "buffer", "ds"])
def test_vector_atomics(machine, kind):
    names = atomics(machine, rf"{kind}_(?!\w*src2)\w+")
    check(machine, [case for name in names for case in vector_cases(machine, name)])


@on_machines("gfx950")
def test_each_operation_in_one_space(machine):
    names = atomics(machine, r"ds_\w+_rtn_(\w32|f64|b?f16)|(global|flat|buffer)_atomic_cmpswap_x2")
    check(machine, [case for name in names for case in vector_cases(machine, name)])


@on_machines(presubmit=())
@pytest.mark.parametrize("denormals", [0, 1, 2])
def test_only_lds_follows_the_denormal_mode(machine, denormals):
    names = atomics(machine, r"(ds_\w+_rtn|global_atomic_\w+)_b?f\d+")
    check(machine, [case for name in names for case in vector_cases(machine, name, denormals)])


def scalar_case(machine, name, old, a, b, returns):
    model = AtomicModel.of(name)
    dwords = model.size // 4

    def prepare(state):
        state.memory[24:].view(old.dtype)[0] = old

    def expect(state):
        state.memory[24:].view(old.dtype)[0] = model.apply(machine, int(old), int(a), int(b))
        if returns:
            state.s[:dwords].view(old.dtype)[0] = old

    data = register_range("s", 0, dwords * (1 + model.has_two_operands))
    code = f"{name} {data}, {RESOURCE if 'buffer' in name else POINTER}, 24{' glc' * returns}"
    return Case(code, expect, s={0: a, dwords: b}, prepare=prepare, exec=0)


@on_machines("gfx9", presubmit=())
def test_scalar_atomics(machine):
    cases = []
    for name in atomics(machine, r"s_\w+"):
        edges = AtomicModel.of(name).edge_values()
        for turn, (old, a) in enumerate(edges[[(0, 3), (3, 3), (5, 4), (2, 8), (8, 1)],]):
            cases.append(scalar_case(machine, name, old, a, edges[3], turn % 2 == 0))
    check(machine, cases)


def second_address_case(machine, name, in_address):
    model = AtomicModel.of(name)
    old, a, *_ = next(batches(model, 64))
    offsets = np.arange(64, dtype=np.uint32) * model.size + 2048
    distance = -256 % 2**15  # in dwords

    def prepare(state):
        state.lds[2048:].view(old.dtype)[:64], state.lds[1024:].view(old.dtype)[:64] = old, a

    def expect(state):
        for lane in state.active:
            new = model.apply(machine, int(old[lane]), int(a[lane]), 0)
            state.lds[2048:].view(old.dtype)[lane] = new

    v0, offset = (offsets | distance << 17, 0x8000) if in_address else (offsets, distance)
    return Case(f"{name} v0 offset:{offset}", expect, v={0: v0}, prepare=prepare)


@on_machines("gfx908")
def test_operands_from_lds(machine):
    names = atomics(machine, r"\w+src2\w+")
    check(machine, [second_address_case(machine, name, how) for name in names for how in (0, 1)])


@on_machines()
def test_counters_move_by_the_number_of_active_lanes(machine):
    def counting(name, sign, exec):
        def expect(state):
            counter = state.lds[108:112].view(np.int32)
            state.v[state.active, 4] = counter[0]
            counter += sign * len(state.active)

        return Case(f"{name} v4 offset:8", expect, m0=100, exec=exec)

    directions = ("ds_append", 1), ("ds_consume", -1)
    check(machine, [counting(*each, exec) for each in directions for exec in (PARTIAL_EXEC, 0)])


@on_machines()
def test_conditional_exchange(machine):
    def expect(state):
        for lane in state.active:
            cells = state.lds.view(np.uint32)[2 * lane + 2 :][:2]
            new, state.v[lane, 8:10] = state.v[lane, 4:6], cells
            cells[:] = np.where(new >> 31, new & 0x7FFFFFFF, cells)

    offsets = np.arange(machine.lanes, dtype=np.uint32) * 8 + 4
    code = "ds_condxchg32_rtn_b64 v[8:9], v0, v[4:5] offset:8"
    check(machine, [Case(code, expect, v={0: offsets})])


@on_machines("gfx950")
def test_a_misaligned_atomic_faults(machine):
    with pytest.raises(KernelFault, match="misaligned atomic on 4 bytes"):
        check(machine, [Case(f"global_atomic_add v0, v4, {POINTER}", None, v={0: 2})])
