"""The facts that code is translated for: the kind of GPU, and the wave's MODE register."""

from enum import IntEnum
from typing import NamedTuple

# Flat addresses in these 4 GiB windows mean the workgroup's LDS and the lane's scratch. They lie
# above every address that a process can have.
SHARED_APERTURE = 0x1000 << 48
PRIVATE_APERTURE = 0x2000 << 48
# The scratch buffer descriptor has 48 bits for its base. Each wave finds its own scratch here.
SCRATCH_WINDOW = 0xF000 << 32

# What unwritten memory holds: a NaN as f32 and as either f16, and no likely integer or pointer.
POISON = 0x7FD9_FEA7


class Unsupported(Exception):
    """An instruction cannot be emulated. The wave that reaches it faults with this message."""


class Machine(NamedTuple):
    arch: str
    generation: int
    wave_size: int
    has_ecc: bool = False  # in its registers

    @property
    def is_gfx1250(self) -> bool:
        return self.arch == "gfx1250"

    @property
    def has_architected_scratch(self) -> bool:
        """Whether hardware, and not the kernel's prologue, locates a wave's scratch."""
        return self.arch not in ("gfx908", "gfx90a")


class Rounding(IntEnum):
    NEAREST_EVEN = 0
    UP = 1
    DOWN = 2
    TOWARDS_ZERO = 3


class Mode(int):
    """The MODE register, and above its 32 bits some state of our own.

    Blocks are translated once per mode, so that no instruction looks at it while it runs. Methods
    that take `bits` answer for floats of that width: f16 and f64 share their controls.
    """

    DX10_CLAMP = 1 << 8
    IEEE = 1 << 9
    VGPR_MSB_SHIFT = 12  # gfx1250: two bits each for dst, src0, src1 and src2
    FP16_OVERFLOW = 1 << 23
    GPR_INDEXING = 1 << 27  # GFX9, as are the next two
    SKIPS_VECTORS = 1 << 28
    FORK_DEPTH_SHIFT = 29
    INDEXED_OPERANDS_SHIFT = 32  # one bit each for src0, src1, src2 and dst
    FOLLOWS_MARKS = 1 << 36
    STARTING = 1 << 37  # the block in which observers meet a new wave
    EXPERT_SCHEDULING = 1 << 38  # gfx12 leaves more hazards to software

    def rounding(self, bits: int) -> Rounding:
        return Rounding(self >> (0 if bits == 32 else 2) & 3)

    def flushes_inputs(self, bits: int) -> bool:
        return not self >> (4 if bits == 32 else 6) & 1

    def flushes_results(self, bits: int) -> bool:
        return not self >> (5 if bits == 32 else 7) & 1

    def has(self, flag: int) -> bool:
        return bool(self & flag)

    def with_field(self, shift: int, width: int, value: int) -> "Mode":
        mask = (1 << width) - 1 << shift
        return Mode(self & ~mask | value << shift & mask)
