"""A NumPy model of the matrix instructions: from the registers before to the registers after."""

import re

import ml_dtypes
import numpy as np

from pytest_rocemu.isa.opcodes import opcodes, table
from tests.support import matrix_layouts as layouts
from tests.support.kernel_text import Snippet, register_range
from tests.support.measured_sums import step_of, summed

# Where the operands are, unless a test moves them.
A, B, C, D, INDICES, A_SCALES, B_SCALES, VGPRS = 0, 16, 32, 64, 96, 98, 100, 104
FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")
FLOATS = {
    "f64": np.float64,
    "f32": np.float32,
    "xf32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8": ml_dtypes.float8_e4m3fn,
    "bf8": ml_dtypes.float8_e5m2,
    "fp8uz": ml_dtypes.float8_e4m3fnuz,
    "bf8uz": ml_dtypes.float8_e5m2fnuz,
    "fp6": ml_dtypes.float6_e2m3fn,
    "bf6": ml_dtypes.float6_e3m2fn,
    "fp4": ml_dtypes.float4_e2m1fn,
    "ue8": ml_dtypes.float8_e8m0fnu,
}
_BLGP = [(0, 1, 2, 3), (0, 1, 0, 1), (2, 3, 2, 3), (1, 2, 3, 0), *((n,) * 4 for n in range(4))]


def matrix_opcodes(target):
    return [op.name for op in opcodes(target) if re.search(r"_\d+x\d+x\d", op.name)]


def width(kind):
    return int(re.search(r"\d+", kind)[0])


def decode(codes, kind):
    """As f64, which holds every value of every type."""
    bits = width(kind)
    if kind == "um8":  # five bits of exponent and three of mantissa
        exponent, mantissa = divmod(codes.astype(int), 8)
        value = np.ldexp(mantissa + 8.0 * (exponent > 0), np.maximum(exponent, 1) - 18)
        return np.where(codes == 255, np.nan, value)
    if kind not in FLOATS:
        return codes.astype(np.float64) - (kind[0] == "i") * 2.0**bits * (codes >> bits - 1)
    codes = codes & np.uint64(0xFFFFE000) if kind == "xf32" else codes
    return codes.astype(f"u{-(-bits // 8)}").view(FLOATS[kind]).astype(np.float64)


def encode(values, kind):
    values = np.asarray(values, np.float64)
    if kind not in FLOATS:
        return values.astype(np.int64).astype(np.uint64) & np.uint64(2 ** width(kind) - 1)
    floats = values.astype(FLOATS[kind])
    return floats.view(f"u{floats.itemsize}").astype(np.uint64)


def flushed(values, kind):
    return np.where(abs(values) < float(ml_dtypes.finfo(FLOATS[kind]).tiny), values * 0, values)


def _bit_places(first, place, bits):
    lane, slot = np.broadcast_arrays(*place)
    return lane[..., None], 32 * first + slot[..., None] * bits + np.arange(bits)


def get(registers, first, place, bits):
    """The codes at `place` in each wave. Registers are (waves, lanes, bits)."""
    found = registers[:, *_bit_places(first, place, bits)]
    return found @ (np.uint64(1) << np.arange(bits, dtype=np.uint64))


def put(registers, first, place, bits, codes):
    places = _bit_places(first, place, bits)
    registers[:, *places] = np.uint64(codes)[..., None] >> np.arange(bits, dtype=np.uint64) & 1


def to_bits(vgprs):
    return np.unpackbits(np.ascontiguousarray(vgprs).view(np.uint8), axis=-1, bitorder="little")


def to_dwords(registers):
    return np.packbits(registers, axis=-1, bitorder="little").view(np.uint32)


class Operation:
    """One instruction. Modifiers are ints, lists of bits or True, by the assembler's names."""

    def __init__(self, machine, name, *, c=C, d=D, scales=(A_SCALES, B_SCALES), **modifiers):
        self.machine, self.name, self.modifiers = machine, name, modifiers
        head, *sizes, tail = re.match(r"(.*)_(\d+)x(\d+)x(\d+)(?:_\d+b_)?_?(.*)", name).groups()
        self.m, self.n, self.k = map(int, sizes)
        self.is_sparse = "smfmac" in name or "swmmac" in name
        self.products = self.k // 2 if self.is_sparse else self.k
        self.scale_block = 16 if "scale16" in name else 32 * ("scale" in name)
        self.selects_formats = tail == "f8f6f4"
        types = tail.removesuffix("_1k").split("_")
        self.a, self.b = self._source_type(types[0], 0), self._source_type(types[-1], 1)
        self.c = self.d = head.rpartition("_")[2]
        if self.d == "bf16f32":
            self.c, self.d = "f32", "bf16"
        self.c_at, self.d_at, self.scales_at = d if self.is_sparse else c, d, scales
        self.dwords = [
            shape.wave64_dwords if machine.lanes == 64 else shape.dwords
            for shape in table(machine.target).by_name[name].forms[0].operands
        ]
        self.family = {9: "cdna", 11: "rdna3", 12: "rdna4"}[machine.generation]
        if machine.target == "gfx1250" and name not in table("gfx1201").by_name:
            self.family = "gfx1250"
        self.blocks = machine.lanes // 16 if self.family == "rdna3" else 1
        if self.family == "cdna":
            self.blocks = self.dwords[0] * 64 * 32 // (self.m * self.n * width(self.d))

    def __str__(self):
        return f"{self.machine}: {self.text()}"

    def flag(self, name, source):
        return self.modifiers.get(name, (0, 0, 0))[source]

    def _source_type(self, kind, source):
        if self.selects_formats:
            names = (("cbsz", "matrix_a_fmt"), ("blgp", "matrix_b_fmt"))[source]
            return FORMATS[sum(self.modifiers.get(name, 0) for name in names)]
        if kind.startswith("iu"):
            return "ui"[self.flag("neg_lo", source)] + kind[2:]
        is_fnuz = self.machine.target == "gfx942" and kind in ("fp8", "bf8")
        return "fp4" if kind == "f4" else kind + "uz" * is_fnuz

    def text(self):
        sizes = list(self.dwords)
        for operand, kind in ((1, self.a), (2, self.b)):
            sizes[operand] = (
                sizes[operand] or self.m * self.k * width(kind) // self.machine.lanes // 32
            )
        places = [self.d_at, A, B, INDICES if self.is_sparse else self.c_at, *self.scales_at]
        files = "avvavv" if self.machine.target == "gfx908" else "vvvvvv"
        operands = [
            place if isinstance(place, str) else register_range(file, place, size)
            for file, place, size in zip(files, places, sizes, strict=False)
        ]
        modifiers = [
            name if value is True else f"{name}:{value}".replace(" ", "")
            for name, value in self.modifiers.items()
        ]
        return " ".join([self.name, ", ".join(operands), *modifiers])

    def snippet(self, **descriptor):
        lines = [self.text()]
        if self.machine.target == "gfx908":  # whose C and D are AccVGPRs
            both = range(C, INDICES)
            lines = [
                "s_or_saveexec_b64 s[10:11], -1",
                *(f"v_accvgpr_write_b32 a{n}, v{n}" for n in both),
                f"s_mov_b64 exec, s[10:11]\n{self.text()}\ns_mov_b64 exec, -1",
                *(f"v_accvgpr_read_b32 v{n}, a{n}" for n in both),
            ]
        return Snippet("\n".join(lines), vgprs=VGPRS, descriptor=descriptor)

    # Places, as arrays over (block, row or column, k) and (block, row, column)

    def a_place(self):
        grid = np.ogrid[: self.blocks, : self.m, : self.products]
        return np.broadcast_arrays(
            *layouts.source(self, *grid, self.products, width(self.a)), *grid
        )[:2]

    def b_place(self):
        grid = np.ogrid[: self.blocks, : self.n, : self.k]
        return np.broadcast_arrays(*layouts.source(self, *grid, self.k, width(self.b)), *grid)[:2]

    def result_place(self, kind):
        grid = np.ogrid[: 1 if self.family == "rdna3" else self.blocks, : self.m, : self.n]
        lane, slot = np.broadcast_arrays(*layouts.result(self, *grid), *grid)[:2]
        if self.family == "rdna3" and width(kind) == 16:
            slot = 2 * slot + self.flag("op_sel", 2)
        return lane, slot

    def index_place(self):
        lane, slot = layouts.sparsity_index(
            self, *np.ogrid[: self.m, : self.products], width(self.a)
        )
        per_set = slot.max() + 1
        key = self.modifiers.get("index_key", 0)
        if not self.modifiers.get("cbsz"):
            key += self.modifiers.get("abid", 0) % max(16 // per_set, 1)
        return lane, slot + key * per_set

    def scale_place(self, source):
        count = (self.m, self.n)[source]
        lane, slot = layouts.scale(self, *np.ogrid[:count, : self.k // self.scale_block])
        half = self.modifiers.get(f"matrix_{'ab'[source]}_scale", 0)
        return lane + 16 * half, slot + self.flag("op_sel", source) + 2 * self.flag(
            "op_sel_hi", source
        )

    def scale_type(self, source):
        return ("ue8", "um8", "fp8")[self.modifiers.get(f"matrix_{'ab'[source]}_scale_fmt", 0)]

    # The arithmetic

    @property
    def flushes(self):
        return self.machine.target == "gfx90a" and self.a in ("f16", "bf16")

    def _factors(self, registers, first, place, kind, source):
        values = decode(get(registers, first, place, width(kind)), kind)
        if kind not in FLOATS:
            return values
        is_high = (place[1] % 2 == 1) & (width(kind) == 16)
        low = self.flag("neg_lo", source) | self.flag("neg", source)
        high = self.flag("neg_hi", source)
        if self.is_sparse:  # as captured: B's signs are those of the products
            low, high = (
                (self.flag(name, 0) ^ self.flag(name, 1)) * (source == 0)
                for name in ("neg_lo", "neg_hi")
            )
        values = np.where(np.where(is_high, high, low), -values, values)
        if self.scale_block:
            codes = get(registers, self.scales_at[source], self.scale_place(source), 8)
            scales = decode(codes, self.scale_type(source)).repeat(self.scale_block, axis=-1)
            values = values * scales[:, None]
        return flushed(values, kind) if self.flushes else values

    def _pairs(self, registers):
        """The factors of each result's products, as (wave, block, row, column, k)."""
        lane, slot = self.b_place()
        if not self.selects_formats:
            lane = np.array(_BLGP[self.modifiers.get("blgp", 0)])[lane // 16] * 16 + lane % 16
        a = self._factors(registers, A, self.a_place(), self.a, 0)
        b = self._factors(registers, B, (lane, slot), self.b, 1)
        if self.is_sparse:
            chosen = get(registers, INDICES, self.index_place(), 2).astype(int)
            dense_k = np.arange(self.products) // 2 * 4 + chosen
            b = np.take_along_axis(b[:, :, None], dense_k[:, None, :, None], axis=-1)
            return a[:, :, :, None], b
        if self.family == "cdna" and not self.selects_formats:
            together, blocks = 2 ** self.modifiers.get("cbsz", 0), np.arange(self.blocks)
            a = a[:, blocks - blocks % together + self.modifiers.get("abid", 0)]
        a, b = np.broadcast_arrays(a[:, :, :, None], b[:, :, None])
        if self.family != "rdna3":
            return a, b
        rows = np.arange(self.m)
        return a[:, None, rows % self.blocks, rows], b[:, None, rows % self.blocks, rows]

    def expected(self, registers):
        """The values of D, as (wave, block, row, column), by the sum's rule or else exactly."""
        if isinstance(self.c_at, str):
            c = float(self.c_at)
        else:
            c = decode(get(registers, self.c_at, self.result_place(self.c), width(self.c)), self.c)
        c = abs(c) if self.flag("neg_hi", 2) else c
        c = -c if self.flag("neg_lo", 2) or self.flag("neg", 2) else c
        (a, b), target = self._pairs(registers), self.machine.target
        if step := step_of(target, self.name, self.a):
            return summed(target, step, a, b, c, (self.a, self.b, self.d))
        if not self.modifiers.get("clamp"):
            return decode(encode((a * b).sum(-1) + c, self.d), self.d)
        parts = width(self.a) if self.family == "rdna3" else 2 if target == "gfx1201" else 1
        for part in np.split(a * b, parts, axis=-1):
            c = (c + part.sum(-1)).clip(-(2**31), 2**31 - 1)
        return c
