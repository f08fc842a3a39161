"""What atomics leave in memory, on Python's integers and NumPy's floats."""

import re
from typing import NamedTuple

import ml_dtypes
import numpy as np

_INTEGER = {
    "swap|wrxchg|storexchg|write": lambda old, a, b: a,
    "cmpswap|cmpstore": lambda old, a, b: a if old == b else old,
    "cmpst": lambda old, a, b: b if old == a else old,
    "add": lambda old, a, b: old + a,
    "sub": lambda old, a, b: old - a,
    "rsub": lambda old, a, b: a - old,
    "csub|sub_clamp": lambda old, a, b: max(old - a, 0),
    "cond_sub": lambda old, a, b: old if old < a else old - a,
    "wrap": lambda old, a, b: old + b if old < a else old - a,
    "inc": lambda old, a, b: old + 1 if old < a else 0,
    "dec": lambda old, a, b: old - 1 if 0 < old <= a else a,
    "[su]?min": lambda old, a, b: min(old, a),
    "[su]?max": lambda old, a, b: max(old, a),
    "and": lambda old, a, b: old & a,
    "or": lambda old, a, b: old | a,
    "xor": lambda old, a, b: old ^ a,
    "mskor": lambda old, a, b: old & ~a | b,
}
_FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
_NAME = re.compile(
    r"(?:ds|\w+_atomic)_(?:pk_)?(\w+?)(?:_num)?(?:_rtn|_src2)?(?:_(x2|b?[biuf]\d+))?"
)


class AtomicModel(NamedTuple):
    operation: str
    type: str
    in_lds: bool

    @classmethod
    def of(cls, name: str) -> "AtomicModel | None":
        match = _NAME.fullmatch(name)
        if not match or not any(re.fullmatch(key, match[1]) for key in _INTEGER):
            return None
        if match[1] == "write" and "src2" not in name:
            return None
        sign = "i" if match[1] in ("smin", "smax") else "u"
        type = {None: f"{sign}32", "x2": f"{sign}64"}.get(match[2], match[2])
        return cls(match[1], type, name.startswith("ds"))

    @property
    def size(self) -> int:
        return 8 if self.type.endswith("64") else 4

    @property
    def has_two_operands(self) -> bool:
        return self.operation.startswith(("cmp", "wrap", "mskor"))

    def edge_values(self) -> np.ndarray:
        kind, bits = _FLOATS.get(self.type), 8 * self.size
        if kind is None:
            top = 1 << bits - 1
            values = [0, 1, 2, 7, top - 1, top, top + 1, 2 * top - 2, 2 * top - 1, 0x12345678]
            return np.array(values, f"u{self.size}")
        facts = ml_dtypes.finfo(kind)
        small, normal = float(facts.smallest_subnormal), float(facts.smallest_normal)
        numbers = [0.0, -0.0, 1.0, -1.5, float(facts.eps) / 2, small, -3 * small, 1.25 * normal]
        numbers += [-normal, float(facts.max), np.inf, -np.inf]
        values = np.array(numbers, kind).view(f"u{facts.bits // 8}").tolist()
        values += [values[-2] | 1 << facts.nmant - 1 | 2, values[-1] | 5]  # quiet and signalling
        if facts.bits == 16:
            values = [low | high << 16 for low, high in zip(values, values[::-1], strict=True)]
        return np.array(values, f"u{self.size}")

    def apply(self, machine, old: int, a: int, b: int, denormal_mode: int = 3) -> int:
        bits = 8 * self.size
        if self.type in ("f16", "bf16"):
            halves = [
                self._on_floats(machine, old >> n & 0xFFFF, a >> n & 0xFFFF, 0, denormal_mode) << n
                for n in (0, 16)
            ]
            return sum(halves)
        if self.type in _FLOATS:
            return self._on_floats(machine, old, a, b, denormal_mode)
        if self.type[0] == "i":
            old, a = (x - (x >> bits - 1 << bits) for x in (old, a))
        update = next(each for key, each in _INTEGER.items() if re.fullmatch(key, self.operation))
        return update(old, a, b) % 2**bits

    def _on_floats(self, machine, old: int, a: int, b: int, mode: int) -> int:
        kind = _FLOATS[self.type]
        facts, adds = ml_dtypes.finfo(kind), self.operation == "add"
        unsigned, quiet = f"u{facts.bits // 8}", 1 << facts.nmant - 1
        if not self.in_lds or (adds and self.type == "f64"):
            always_flushes = adds and self.type == "f32" and machine.target in ("gfx908", "gfx90a")
            mode = 0 if always_flushes else 3

        def flushed(x, keeps):
            return x if keeps or not abs(float(x)) < facts.smallest_normal else x * kind(0)

        def bits_of(x):
            return int(np.array(x, kind).view(unsigned))

        with np.errstate(all="ignore"):
            x, y, z = (flushed(n, mode & 1) for n in np.array([old, a, b], unsigned).view(kind))
            nans = [bits for bits, n in ((a, y), (old, x)) if np.isnan(n)]
            if self.operation == "cmpst":
                return b if x == y else old
            if self.has_two_operands:
                return a if x == z else old
            if adds and nans:
                return nans[0 if self.in_lds else -1] | quiet
            if adds:
                return (
                    bits_of(-np.inf) | quiet
                    if np.isnan(x + y)
                    else bits_of(flushed(x + y, mode & 2))
                )
        signalling = [bits for bits in nans if not bits & quiet and machine.generation < 12]
        if signalling or len(nans) == 2:
            return (signalling or nans)[0] | quiet
        numbers = sorted((n for n in (x, y) if not np.isnan(n)), key=lambda n: (n, ~np.signbit(n)))
        return bits_of(numbers[0 if self.operation == "min" else -1])
