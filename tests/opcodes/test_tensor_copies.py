"""gfx1250's tensor loads and stores, against a model that moves one element at a time."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest

from pytest_rocemu import KernelFault
from tests.support.assembly import Machine
from tests.support.memory_cases import Case, check, words_of

MACHINE = Machine("gfx1250", 32)
BARRIER = 4088


@dataclass(frozen=True)
class Tensor:
    """Dimensions are listed from the innermost, and counted in elements."""

    size: int
    tile: tuple
    extents: tuple
    strides: tuple = ()
    pad: tuple = ()  # after how many dwords, and how many
    indices: tuple = ()
    index_bits: int = 16
    iterate: tuple = ()  # how often, how many rows on, and how many elements on in LDS
    arrives: bool = False
    multicast: int = 0
    count: int = 1
    lds: int = 48

    def words(self, base):
        tile = (self.tile[0], len(self.indices)) if self.indices else self.tile
        fields = {0: self.count, 32: self.lds, 64: base + 64, 126: 2, 128: self.multicast}
        fields |= {144: self.size.bit_length() - 1, 146: self.arrives, 160: BARRIER // 8}
        fields |= zip((176, 208, 384, 416, 560), self.extents, strict=False)
        fields |= zip((240, 256, 272, 496, 592), tile, strict=False)
        fields |= zip((288, 336, 448, 512), self.strides, strict=False)
        if self.pad:
            fields |= {148: 1, 150: self.pad[0].bit_length() - 2, 153: self.pad[1] - 1}
        if self.indices:
            fields |= {31: 1, 30: self.index_bits == 32}
            fields |= {384 + n * self.index_bits: row for n, row in enumerate(self.indices)}
        if self.iterate:
            times, rows, step = self.iterate
            fields |= {147: 1, 496: times - 1, 448: rows * self.strides[0], 416: step}
        return words_of(sum(int(value) << bit for bit, value in fields.items()), 20)

    def elements(self):
        """Each element's index in LDS, and its index in memory or None."""
        times, rows, step = self.iterate or (1, 0, 0)
        for time in range(times * self.count):
            axes = [range(length) for length in self.tile]
            if self.indices or self.iterate:
                axes[1:2] = [self.indices or range(time * rows, time * rows + self.tile[1])]
            for position, outermost_first in enumerate(itertools.product(*reversed(axes))):
                point = np.array(outermost_first[::-1])
                inside = all(point < self.extents)
                yield time * step + position, point @ (1, *self.strides) if inside else None


TENSORS = [
    Tensor(4, (37,), (30,)),
    Tensor(2, (32, 16), (64, 64), (64,)),
    Tensor(2, (32, 16), (21, 11), (50,), arrives=True, multicast=1),
    Tensor(1, (70, 9), (67, 9), (131,), pad=(16, 4)),
    Tensor(8, (5, 6), (4, 7), (9,), pad=(2, 1)),
    Tensor(4, (8, 3, 4), (8, 2, 5), (10, 40)),
    Tensor(2, (9, 2, 3, 2), (9, 2, 2, 3), (12, 30, 100)),
    Tensor(1, (20, 2, 2, 3, 3), (18, 2, 2, 3, 2), (20, 50, 128, 400)),
    Tensor(4, (12,), (10, 40), (16,), indices=(7, 39, 40, 0, 3, 65535, *range(10, 20))),
    Tensor(2, (16,), (16, 40), (24,), indices=(5, 1 << 16, 2, 30, 9), index_bits=32, pad=(8, 2)),
    Tensor(4, (8, 2), (8, 10), (12,), iterate=(4, 3, 24)),
    Tensor(4, (8, 8), (0, 8), (8,)),
    Tensor(4, (0, 8), (8, 8), (8,), arrives=True),
    Tensor(4, (8, 8), (8, 8), (8,), arrives=True, count=0),
]


def copy(name, tensor, groups=None):
    def prepare(state):
        state.lds[BARRIER:].view(np.uint64)[0] = 5 << 32 | 2 << 29

    def expect(state):
        size = tensor.size
        for near, far in tensor.elements():
            offset = near * size
            if tensor.pad and "load" in name:
                offset += offset // (4 * tensor.pad[0]) * 4 * tensor.pad[1]
            lds = state.lds[tensor.lds + offset :][:size]
            memory = np.zeros(size) if far is None else state.memory[64 + far * size :][:size]
            source, destination = (memory, lds) if "load" in name else (lds, memory)
            destination[:] = source
        if tensor.arrives and tensor.count:
            state.lds[BARRIER:].view(np.uint64)[0] = 5 << 32 | 1 << 29 | 5

    if groups is None:
        groups = ", s[12:15], s[16:19]" * any(tensor.words(0)[12:])
    return Case(
        f"{name} s[0:3], s[4:11]{groups}",
        expect,
        s=lambda base: dict(enumerate(tensor.words(base))),
        prepare=prepare,
        exec=0,  # which tensor instructions ignore
    )


@pytest.mark.parametrize("name", ["tensor_load_to_lds", "tensor_store_from_lds"])
def test_tiles(name):
    check(MACHINE, [copy(name, tensor) for tensor in TENSORS])


def test_repeating_the_third_group_leaves_out_the_fourth():
    tensor = Tensor(4, (4, 2, 2), (4, 2, 2), (4, 8, 1 << 16))
    case = copy("tensor_load_to_lds", tensor, ", s[12:15], s[12:15]")
    case.expect = copy("tensor_load_to_lds", replace(tensor, strides=(4, 8))).expect
    check(MACHINE, [case])


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (replace(TENSORS[1], count=2), "invalid tensor descriptor"),
        (replace(TENSORS[1], tile=(65535,) * 5), "invalid tensor descriptor"),
        (replace(TENSORS[1], lds=4000), "out-of-bounds LDS write"),
        (replace(TENSORS[1], strides=(1 << 20,)), "out-of-bounds read"),
    ],
)
def test_bad_descriptors_fault(tensor, message):
    with pytest.raises(KernelFault, match=message):
        check(MACHINE, [copy("tensor_load_to_lds", tensor)])
