"""Every plain load and store, in each of its address modes."""

import re

import numpy as np
import pytest

from tests.support.address_modes import address_modes
from tests.support.assembly import ALL_LANES, PARTIAL_EXEC
from tests.support.memory_cases import POINTER, Case, check, random_for, vgprs
from tests.support.opcode_matrix import on_machines, opcodes_matching

SIZES = {"byte": 1, "short": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
WIDTH = r"([su]?)(byte|short|dword(?:x\d)?)|([biu])(\d+)"
PLAIN = rf"_(load|read|store|write)_(monitor_|d16_(hi_)?)?({WIDTH})(_d16(_hi)?)?"


def size_and_sign(name):
    *_, (sign, word, letter, bits) = re.findall(rf"_(?:{WIDTH})(?=_|$)", name)
    return SIZES[word] if word else int(bits) // 8, sign == "s" or letter == "i"


def move(machine, name, state, lane, memory, register):
    """One lane's access to the start of `memory`."""
    size, signed = size_and_sign(name)
    first, width = 2 * ("_hi" in name), 2 if "d16" in name else max(size, 4)
    data = state.register(lane, register, max(size, 4))
    if re.search("store|write", name):
        memory[:size] = data[first : first + size]
        return
    if machine.generation == 9:  # with error correction, which these products have
        data[:] = 0
    value = int.from_bytes(memory[:size].tobytes(), "little", signed=signed)
    data[first : first + width] = list(value.to_bytes(width, "little", signed=signed))


def plain_cases(machine, name):
    size, _ = size_and_sign(name)
    role = "data" if re.search("store|write", name) else "result"
    for exec in (PARTIAL_EXEC, ALL_LANES):

        def places(space, exec=exec):
            """Scattered under a partial mask, and else consecutive."""
            slots = np.arange(machine.lanes)
            if exec == PARTIAL_EXEC:
                slots = random_for(name).permutation(200)[: machine.lanes]
            return (slots % (96 // size) if space == "scratch" else slots) * size + 48

        for mode in address_modes(machine, name, size, places):

            def expect(state, space=mode.space, offsets=places(mode.space)):  # noqa: B008
                for lane in state.active:
                    move(machine, name, state, lane, state.space(space, lane)[offsets[lane] :], 4)

            yield mode.case(name, expect, **{role: vgprs(4, size)}, exec=exec)


@on_machines(presubmit=["gfx1250-wave32"])
@pytest.mark.parametrize("kind", ["(global|cluster)", "flat", "scratch", "buffer", "ds"])
def test_plain_accesses(machine, kind):
    names = opcodes_matching(machine, kind + PLAIN)
    check(machine, [case for name in names for case in plain_cases(machine, name)])


@on_machines()
def test_misaligned_accesses(machine):
    def misaligned(name):
        def places(space):
            return (np.arange(machine.lanes) * 19) % (64 if space == "scratch" else 2048) + 48

        mode = next(address_modes(machine, name, 1, places))

        def expect(state):
            for lane, offset in zip(state.active, places(mode.space)[state.active], strict=True):
                move(machine, name, state, lane, state.space(mode.space, lane)[offset:], 4)

        return mode.case(name, expect, **{"data" if "store" in name else "result": "v[4:7]"})

    pattern = "(global|scratch|buffer)_(load|store)_(dwordx4|b128)"
    check(machine, map(misaligned, opcodes_matching(machine, pattern)))


@on_machines()
def test_a_load_may_overwrite_its_address(machine):
    offsets = random_for().permutation(200)[: machine.lanes].astype(np.uint32) * 16

    def overwriting(name, operands):
        def expect(state):
            for lane in state.active:
                memory = state.lds if name.startswith("ds") else state.memory
                move(machine, name, state, lane, memory[offsets[lane] :], 0)

        return Case(f"{name} v[0:3], v1{operands}", expect, v={1: offsets})

    (load,) = opcodes_matching(machine, "global_load_(dwordx4|b128)")
    (read,) = opcodes_matching(machine, "ds_(read|load)_b128")
    check(machine, [overwriting(load, f", {POINTER}"), overwriting(read, "")])


def pair(machine, name, steps=(3, 1)):
    size, _ = size_and_sign(name)
    unit = size * (64 if re.search("st64|stride64", name) else 1)
    offsets = random_for(name).permutation(64)[: machine.lanes].astype(np.uint32) * size
    offsets *= 1 if unit > size else 4
    reads, writes = re.search("read|load|xchg", name), re.search("write|store|xchg", name)

    def expect(state):
        for lane in state.active:
            cells = [state.lds[offsets[lane] + step * unit :][:size] for step in steps]
            if reads:
                state.register(lane, 8, 2 * size)[:] = np.concatenate(cells)
            for cell, register in zip(cells, (4, 6), strict=True) if writes else ():
                cell[:] = state.register(lane, register, size)

    operands = [vgprs(8, 2 * size)] * bool(reads) + ["v0"]
    operands += [vgprs(4, size), vgprs(6, size)] * bool(writes)
    code = f"{name} {', '.join(operands)} offset0:{steps[0]} offset1:{steps[1]}"
    return Case(code, expect, v={0: offsets})


@on_machines()
def test_two_addresses(machine):
    names = opcodes_matching(machine, r"ds_((read|write|wrxchg)2|\w+_2addr)\w+")
    check(machine, [pair(machine, name, steps) for name in names for steps in ((3, 1), (2, 2))])


def by_lane(machine, name):
    in_lds = name.startswith("ds")

    def expect(state):
        for lane in state.active:
            memory = state.lds[100:] if in_lds else state.memory
            move(machine, name, state, lane, memory[24 + 4 * lane :], 4)

    return Case(f"{name} v4{'' if in_lds else f', {POINTER}'} offset:24", expect, m0=100)


@on_machines()
def test_addressing_by_lane(machine):
    check(machine, [by_lane(machine, name) for name in opcodes_matching(machine, r"\w+addtid\w+")])


def block(machine, name, m0):
    space = name.partition("_")[0]
    offsets = np.arange(machine.lanes, dtype=np.uint32) * (128 if space == "global" else 0) + 4

    def expect(state):
        for lane in state.active:
            memory = state.space(space, lane)[offsets[lane] + 8 :]
            for n in (n for n in range(32) if m0 >> n & 1):
                move(machine, f"{name}_b32", state, lane, memory[4 * n :], 2 + n)

    operands = "v2, v[2:33]" if "store" in name else "v[2:33], v2"
    code = f"{name} {operands}, {POINTER if space == 'global' else 'off'} offset:8"
    return Case(code, expect, v={2: offsets}, m0=m0)


@on_machines("gfx12")
def test_blocks(machine):
    names = opcodes_matching(machine, r"\w+_block")
    masks = 0, 0x8000_1F35, 2**32 - 1
    check(machine, [block(machine, name, m0) for name in names for m0 in masks])
