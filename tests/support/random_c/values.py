"""The C types that programs use, and interesting values of each."""

import random
from typing import NamedTuple

import numpy as np


class Type(NamedTuple):
    kind: str  # i, u or f
    bits: int

    def __str__(self) -> str:
        return f"{self.kind}{self.bits}"

    @property
    def wrapping(self) -> str:
        """An unsigned type that C does not promote, so arithmetic in it cannot overflow."""
        return f"u{max(32, self.bits)}"


INTEGERS = tuple(Type(kind, bits) for kind in "iu" for bits in (8, 16, 32, 64))
FLOATS = F16, F32, F64 = tuple(Type("f", bits) for bits in (16, 32, 64))
TYPES = INTEGERS + FLOATS
U16, U32 = Type("u", 16), Type("u", 32)


def random_bits(rng: random.Random, type: Type) -> int:
    """A value's bit pattern: an edge case, an everyday value or anything at all."""
    roll = rng.random()
    if roll < 0.2:
        return rng.getrandbits(type.bits)
    if type.kind != "f":
        if roll < 0.45:
            value = (1 << rng.choice([0, 7, 8, 15, 16, 24, 31, 32, 63])) + rng.randint(-2, 1)
        else:
            value = rng.getrandbits(rng.randint(1, type.bits))
        return rng.choice([value, value, -value]) % (1 << type.bits)
    dtype = np.dtype(f"f{type.bits // 8}")
    if roll < 0.3:
        limits = np.finfo(dtype)
        value = rng.choice([0, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal])
    elif roll < 0.5:
        value = rng.randint(0, 9) / 2
    else:
        value = rng.random() * 2.0 ** rng.randint(-4, 8)
    return int(np.array(rng.choice([value, -value]), dtype).view(f"u{dtype.itemsize}"))


def random_literal(rng: random.Random, type: Type) -> str:
    bits = random_bits(rng, type)
    if type.kind != "f":
        return f"({type}){bits:#x}u"
    value = float(np.array(bits, f"u{type.bits // 8}").view(f"f{type.bits // 8}"))
    return f"({type}){value.hex()}" if np.isfinite(value) else f"{type}_from_bits({bits:#x}u)"
