"""Applies a matrix instruction's modifiers to its operands, and readies them for the micro-GEMM."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.operands import accept_modifiers, read_source
from pytest_rocemu.engine.machine import Mode, Unsupported
from pytest_rocemu.engine.matrix.elements import Element, Floats, Integers, SmallFloats
from pytest_rocemu.engine.matrix.unpack import Packing, permute_lanes, unpack
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.isa.matrix.layouts import Layout, layouts_of, scale_layout
from pytest_rocemu.isa.matrix.shapes import SELECTABLE_TYPES, SELECTED, bits_in, shape_of
from pytest_rocemu.isa.matrix.summing import matrix_rule
from pytest_rocemu.isa.semantics.small_floats import E5M3, E8M0, FP8, format_named
from pytest_rocemu.isa.semantics.sums import Result
from pytest_rocemu.native import (
    Pointer,
    bf16,
    bitcast,
    bits_of,
    f16,
    f32,
    f64,
    i32,
    select,
    u8,
    u16,
    u32,
)

Rows = Pointer[u32]

_A, _B, _C = range(3)  # each one's bit in a modifier
_TYPES: dict[str, Any] = {"f16": f16, "bf16": bf16, "f32": f32, "f64": f64, "i32": i32}
_SCALE_TYPES = (E8M0, E5M3, FP8)
_INDICES = Integers(2, signed=False, kind=u32)
# By blgp: what is added to a lane's number, which bits of the sum are kept, and which are set.
_LANE_PATTERNS = {1: (0, 31, 0), 2: (0, 31, 32), 3: (16, 63, 0)}
_LANE_PATTERNS |= {4 + quarter: (0, 15, 16 * quarter) for quarter in range(4)}


class MatrixOperands:
    def __init__(self, code: Emitter, instruction: Instruction) -> None:
        shape = shape_of(instruction.name)
        assert shape
        self._code, self._modifiers = code, instruction.modifiers
        self._d, self._a, self._b, self._third, *self._scales = instruction.operands
        self._selects_types = shape.a == SELECTED
        shape = shape.with_selected_types(self._modifiers)
        a, b = self._with_signedness(shape.a, _A), self._with_signedness(shape.b, _B)
        self.shape = shape._replace(a=a, b=b)
        self.layouts = layouts_of(self.shape, code.machine.arch, code.wave_size)
        self._parts = shape.m // shape.n
        self._pairs_results = code.machine.generation == 12  # 16-bit ones, in one register
        self.rule = matrix_rule(shape, instruction.name, code.machine.arch)
        self.result = Result(
            _TYPES[shape.d], shape.d == "f16" and code.mode.has(Mode.FP16_OVERFLOW)
        )
        self._refuse_undefined_modifiers(instruction)

    def _modifier(self, name: str) -> int:
        return self._modifiers.get(name, 0)

    def _flag(self, name: str, source: int) -> int:
        return self._modifier(name) >> source & 1

    def _is_negated(self, source: int) -> int:
        return self._flag("neg_lo", source) | self._flag("neg", source)

    def _with_signedness(self, name: str, source: int) -> str:
        return f"i{name[1:]}" if name[0] == "u" and self._is_negated(source) else name

    def _refuse_undefined_modifiers(self, instruction: Instruction) -> None:
        if self.shape.d == "i32" and (self._is_negated(_C) or self._modifier("neg_hi")):
            raise Unsupported("integer matrices cannot be negated; clear neg_hi and neg_lo[2]")
        if self._code.machine.generation == 11:
            accept_modifiers(instruction, "op_sel", "op_sel_hi")  # A and B have no halves to select

    def _unpack(self, registers: Rows, element: Element, layout: Layout, **bits: int) -> Rows:
        packing = Packing(element, layout, self._code.wave_size, **bits)
        panel = self._code.rows(packing.panel_rows)
        unpack(panel, registers, packing)
        return panel

    def _dwords(self, operand: Operand) -> list[u32]:
        code = self._code
        return [code.load_lanes(code.address_of(operand, n)) for n in range(operand.dwords)]

    # A and B

    def a_panels(self) -> list[Rows]:
        """One for each 16 rows of a WMMA."""
        registers = self._code.address_of(self._a)
        if self.shape.family == "mfma" and not self._selects_types:
            registers = self._broadcast_blocks(registers)
        size = self._a.dwords // self._parts * self._code.wave_size
        return [
            self._factors(registers + part * size, self.shape.a, self.layouts.a, _A)
            for part in range(self._parts)
        ]

    def b_panel(self) -> Rows:
        registers = self._code.address_of(self._b)
        if not self._selects_types and (blgp := self._modifier("blgp")):
            if self.shape.b == "f64":
                raise Unsupported("blgp is undefined for f64 matrices on this target; clear it")
            registers = self._permute(registers, self._b.dwords, *_LANE_PATTERNS[blgp])
        return self._factors(registers, self.shape.b, self.layouts.b, _B)

    def _broadcast_blocks(self, registers: Rows) -> Rows:
        """Of every 2^cbsz blocks, all use the A of block `abid`."""
        together, chosen = 1 << self._modifier("cbsz"), self._modifier("abid")
        most = 1 if self.shape.a == "f64" else self.shape.blocks
        if together > most or chosen >= together:
            raise Unsupported(
                f"its broadcast is undefined: cbsz must be at most {most.bit_length() - 1}, "
                "and abid less than 2^cbsz"
            )
        if together == 1:
            return registers
        keep = 63 & ~((together - 1) * self.shape.m)
        return self._permute(registers, self._a.dwords, 0, keep, chosen * self.shape.m)

    def _permute(self, registers: Rows, count: int, *pattern: int) -> Rows:
        permuted = self._code.rows(count)
        permute_lanes(permuted, registers, u32(count), *map(u32, pattern))
        return permuted

    def _factors(self, registers: Rows, name: str, layout: Layout, source: int) -> Rows:
        element, signs = self._element(name), 0
        if isinstance(element, Floats):
            # A sparse B's signs go with the places of A's elements, so A takes them.
            for each in [source] if not self.shape.is_sparse else [_A, _B] * (source == _A):
                signs ^= self._is_negated(each) << element.bits - 1
                signs ^= self._flag("neg_hi", each) << 31
        return self._unpack(registers, element, layout, flipped_bits=signs)

    def _element(self, name: str) -> Element:
        if name in SELECTABLE_TYPES:
            return SmallFloats(format_named(name, self._code.machine.arch))
        if self.shape.d == "i32":
            return Integers(bits_in(name), signed=name[0] == "i")
        if name == "xf32":
            return Floats(f32, is_xf32=True)
        flushes = bool(self.rule and self.rule.flushes_source(name))
        if name == "f32" and self.shape.is_cdna:
            flushes = self._code.mode.flushes_inputs(32)
        return Floats(_TYPES[name], f64 if name == "f64" else f32, flushes)

    def lowest_exponent(self, name: str) -> int:
        if name in SELECTABLE_TYPES:
            return 1 - format_named(name, self._code.machine.arch).bias
        return 1 - (f16 if name == "f16" else f32).exponent_bias

    # Sparsity and scales

    def index_panel(self) -> Rows:
        """Where in its four each element of A belongs. A register may hold several sets."""
        code, layout = self._code, self.layouts.indices
        registers, key, set_bits = code.address_of(self._third), 0, 2 * layout.slots
        if self.shape.is_cdna:
            abid = self._modifier("abid")
            key = 0 if self._modifier("cbsz") else abid
        elif not code.machine.is_gfx1250 or set_bits < 32:
            key = self._modifier("index_key")
        elif self._modifier("index_key"):  # LLVM means the upper half by it, zero-extended
            low, *high = self._dwords(self._third)
            registers = code.stage(*high, u32(0)) if high else code.stage(low >> 16)
        skipped = key * set_bits % 32
        return self._unpack(registers, _INDICES, layout, skipped_bits=skipped)

    def a_scale_panels(self) -> list[Rows]:
        half = self._modifier("matrix_a_scale")
        halves = [half] if self._parts == 1 else range(self._parts)
        return [self._scale_panel(_A, each, "matrix_a_scale_fmt") for each in halves]

    def b_scale_panel(self) -> Rows:
        return self._scale_panel(_B, self._modifier("matrix_b_scale"), "matrix_b_scale_fmt")

    def _scale_panel(self, source: int, half_wave: int, type_field: str) -> Rows:
        code, operand = self._code, self._scales[source]
        byte = self._flag("op_sel", source) + 2 * self._flag("op_sel_hi", source)
        if operand.kind is Kind.VGPR:
            registers = code.address_of(operand) + 16 * half_wave
        else:
            registers = code.stage(*[self._uniform_scale(operand) * 0x01010101] * operand.dwords)
        element = SmallFloats(_SCALE_TYPES[self._modifier(type_field)], f64)
        return self._unpack(registers, element, scale_layout(self.shape), skipped_bits=8 * byte)

    def _uniform_scale(self, operand: Operand) -> u32:
        bits = read_source(self._code, operand, u32)
        if self.shape.is_cdna:
            return u32(u8(bits >> 23))  # the exponent of an f32
        byte = u32(u8(bits))
        return select(bits == 0, E8M0.bias, byte) if operand.kind is Kind.INLINE else byte

    # C and D

    def addends(self) -> Rows:
        """C, in registers of 32 bits or more."""
        code, kind = self._code, _TYPES[self.shape.c]
        c = self._d if self.shape.is_sparse else self._third
        is_negated, is_absolute = self._is_negated(_C), self._flag("neg_hi", _C)
        if code.machine.arch == "gfx1201" and bits_in(self.shape.a) == 8:
            is_negated = is_absolute = 0  # as measured, although LLVM sets them
        is_plain = kind.bits >= 32 and not is_negated and not is_absolute
        if c.kind is Kind.VGPR and is_plain and self._parts == 1:
            return code.address_of(c)
        count = self.layouts.d.slots * self._parts
        if c.kind is not Kind.VGPR:
            values = [read_source(code, c, kind)] * count
        else:
            values = self._slots(self._dwords(c), kind)
        dwords = []
        for value in values:
            wide = f32(value) if kind.bits == 16 else value
            wide = abs(wide) if is_absolute else wide
            bits = bits_of(-wide if is_negated else wide)
            dwords += [u32(bits >> shift) for shift in range(0, bits.bits, 32)]
        return code.stage(*dwords)

    def _slots(self, dwords: list[u32], kind: Any) -> list[Any]:
        parts: list[Any] = dwords
        if kind.bits == 64:
            pairs = zip(dwords[::2], dwords[1::2], strict=True)
            parts = [kind.unsigned(low) | kind.unsigned(high) << 32 for low, high in pairs]
        elif kind.bits == 16:
            parts = [u16(dword >> shift) for dword in dwords for shift in self._half_shifts()]
        return [bitcast(part, kind) for part in parts]

    def _half_shifts(self) -> list[int]:
        return [0, 16] if self._pairs_results else [16 * self._flag("op_sel", _C)]

    @contextmanager
    def results(self) -> Iterator[Rows]:
        """Where D goes. If it has 16 bits, it is rounded on its way from there."""
        code, kind, count = self._code, _TYPES[self.shape.d], self.layouts.d.slots
        if kind.bits >= 32:
            yield code.address_of(self._d)
            return
        wide, shifts = code.rows(count), self._half_shifts()
        yield wide
        for slot in range(count):
            value = bitcast(code.load_lanes(wide + slot * code.wave_size), f32)
            dword, half = divmod(slot, len(shifts))
            register, shift = code.address_of(self._d, dword), shifts[half]
            other_half = code.load_lanes(register) & 0xFFFF0000 >> shift
            code.store_lanes(register, other_half | u32(self._rounded(kind(value))) << shift)
        code.close_loop()

    def _rounded(self, value: f16 | bf16) -> u16:
        bits: u16 = bits_of(value)
        if self._code.machine.is_gfx1250 and self._code.mode.has(Mode.FP16_OVERFLOW):
            return select(abs(value) == float("inf"), bits - 1, bits)
        return bits
