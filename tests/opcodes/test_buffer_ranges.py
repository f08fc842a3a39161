"""Buffer descriptors: where each family puts a lane's dwords, and which it finds out of range."""

import itertools
from typing import NamedTuple

import numpy as np

from tests.support.memory_cases import RESOURCE, Case, check, descriptor, random_for, returning_flag
from tests.support.opcode_matrix import on_machines, opcodes_matching

OFFSET = 4  # in the instruction


class Buffer(NamedTuple):
    records: int
    stride: int = 0
    indexed: bool = False
    swizzle: int = 0  # bytes
    adds_lane: bool = False
    rule: int = 3  # RDNA's choice of check; gfx1250 has only its low bit
    scalar_offset: int = 0
    is_bound: bool = True
    stride_scale: int = 0

    def words(self, machine, base):
        flags = self.adds_lane << 23 | 1 << 21  # swizzled indices go in groups of 16
        if machine.target == "gfx1250":
            flags = (self.rule & 1) << 29 | bool(self.swizzle) << 28 | self.stride_scale << 26
        elif machine.generation == 9:
            flags |= 4 * (self.is_bound and not self.adds_lane) << 15
            base |= bool(self.swizzle) << 63
        else:
            flags |= self.rule << 28 | 20 * self.is_bound << 12
            base |= {0: 0, 4: 1, 16: 3}[self.swizzle] << 62
        return descriptor(machine, base, self.records, stride=self.stride, flags=flags)

    def place(self, machine, index, offset):
        """Where the dword at `offset` is, or None."""
        stride, end, scalar = self.stride * (1, 4, 8, 32)[self.stride_scale], offset + 4, 0
        group = 32 if machine.target == "gfx1250" else 16
        if machine.target == "gfx1250":
            offset, end = offset + self.scalar_offset, end + self.scalar_offset
            in_record = end <= stride or not self.rule & 1
            valid = self.swizzle or (in_record and index * stride + end <= self.records)
        elif machine.generation == 9:
            scalar = self.scalar_offset
            valid = end + scalar * (machine.target != "gfx908") <= self.records
            valid = index < self.records if self.indexed and stride else valid or self.adds_lane
        else:
            scalar, structured = self.scalar_offset, index < self.records and end <= stride
            complete = structured if self.swizzle else end + scalar <= self.records
            valid = (structured, index < self.records, self.records > 0, complete)[self.rule]
        if not (valid and self.is_bound):
            return None
        if not self.swizzle:
            return scalar + index * stride + offset
        (tile, row), (column, byte) = divmod(index, group), divmod(offset, self.swizzle)
        return scalar + tile * group * stride + (column * group + row) * self.swizzle + byte


def buffers(machine):
    raw = 0 if machine.target == "gfx1250" else 3
    yield from (Buffer(n, rule=raw, scalar_offset=s) for n in (0, 400, 1030) for s in (0, 24, 2000))
    if machine.target == "gfx1250":
        yield from (Buffer(900, 12, True, rule=n, stride_scale=1) for n in (0, 1))
        yield Buffer(900, 48, True, rule=1, scalar_offset=8)
        yield Buffer(0, 64, True, swizzle=16, scalar_offset=12)
        return
    yield Buffer(4096, is_bound=False)
    yield Buffer(40, 64, adds_lane=True, swizzle=4, scalar_offset=8)
    yield Buffer(40, 64, adds_lane=True)
    rules = [3] if machine.generation == 9 else range(4)
    for rule, swizzle in itertools.product(
        rules, (0, 4) if machine.generation == 9 else (0, 4, 16)
    ):
        yield Buffer(40, 48, True, swizzle, rule=rule)


def access(machine, name, buffer):
    random, lanes = random_for(buffer), machine.lanes
    indices = random.permutation(64)[:lanes].astype(np.uint32)
    if buffer.stride:
        offsets = random.integers(0, 11, lanes, np.uint32) * 4
    else:
        offsets = random.permutation(80)[:lanes].astype(np.uint32) * 16
        offsets[[2, 3]] = 0x80000000, 0xFFFFFFF0  # the last dword of the second would wrap to 0
    if "load" not in name:  # no two lanes may overlap
        offsets = np.minimum(offsets, 28) if buffer.stride else offsets

    def expect(state):
        for lane, dword in itertools.product(state.active, range(1 if "atomic" in name else 4)):
            index = int(indices[lane]) if buffer.indexed else lane * buffer.adds_lane
            place = buffer.place(machine, index, int(offsets[lane]) + OFFSET + 4 * dword)
            cell = np.zeros(4, np.uint8) if place is None else state.memory[place:][:4]
            register, old = state.register(lane, 4 + dword, 4), cell.copy()
            if "load" not in name:
                cell[:] = register
            if "store" not in name:
                register[:] = old

    flags = "idxen " * buffer.indexed + f"offen offset:{OFFSET}"
    if "atomic" in name:
        flags += f" {returning_flag(machine)}"
    data, address = "v4" if "atomic" in name else "v[4:7]", "v[0:1]" if buffer.indexed else "v1"
    return Case(
        f"{name} {data}, {address}, {RESOURCE}, s0 {flags}",
        expect,
        v={0: indices, 1: offsets},
        s=lambda base: dict(enumerate(buffer.words(machine, base), 12)) | {0: buffer.scalar_offset},
    )


@on_machines(presubmit=("gfx950-wave64", "gfx1100-wave32", "gfx1250-wave32"))
def test_range_checks_and_swizzles(machine):
    names = opcodes_matching(machine, "buffer_((load|store)_(dwordx4|b128)|atomic_swap(_b32)?)")
    check(machine, [access(machine, name, each) for name in names for each in buffers(machine)])
