"""Writes an instruction as LLVM's disassembler does."""

import re
from collections.abc import Callable

from pytest_rocemu.isa import spelling
from pytest_rocemu.isa.encodings.architectures import GFX11, GFX12, version_of
from pytest_rocemu.isa.forms import Form, Modifier, Shape
from pytest_rocemu.isa.instruction import (
    EXEC,
    FLAT_SCRATCH,
    M0,
    TTMP0,
    VCC,
    Instruction,
    Kind,
    Operand,
    Special,
)
from pytest_rocemu.isa.opcodes import table
from pytest_rocemu.isa.operands import INLINE_FLOATS, float_bits

_EXTENSIONS = {"sdwa": "sdwa", "dpp_ctrl": "dpp", "dpp8": "dpp8"}  # by the modifier that shows it
_LITERALS = (Kind.LITERAL, Kind.LITERAL64)
_INLINE_INTEGERS = range(-16, 65)
_GFX9_PAIRS = {FLAT_SCRATCH: "flat_scratch", FLAT_SCRATCH + 2: "xnack_mask"}
_PAIRS = {VCC: "vcc", EXEC: "exec"}
_SELECTS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
_MATRIX_FORMATS = ("MATRIX_FMT_", ("FP8", "BF8", "FP6", "BF6", "FP4"))
_SCALE_ROWS = ("MATRIX_SCALE_", ("ROW0", "ROW1"))
_SCALE_FORMATS = ("MATRIX_SCALE_FMT_", ("E8", "E5M3", "E4M3"))
_NAMED_VALUES = {
    **dict.fromkeys(("dst_sel", "src0_sel", "src1_sel"), ("", _SELECTS)),
    **dict.fromkeys(("matrix_a_fmt", "matrix_b_fmt"), _MATRIX_FORMATS),
    **dict.fromkeys(("matrix_a_scale", "matrix_b_scale"), _SCALE_ROWS),
    **dict.fromkeys(("matrix_a_scale_fmt", "matrix_b_scale_fmt"), _SCALE_FORMATS),
    "dst_unused": ("UNUSED_", ("PAD", "SEXT", "PRESERVE")),
    "scope": ("SCOPE_", ("CU", "SE", "DEV", "SYS")),
}
# The first pattern that fits the start of a mnemonic says how its immediate field is written.
_IMMEDIATES: dict[str, Callable[[int, int], str]] = {
    "s_waitcnt$": spelling.wait_counts,
    "s_waitcnt_depctr|s_wait_alu": spelling.dependency_counts,
    "s_delay_alu": spelling.delay,
    "s_sendmsg": spelling.message,
    "s_[gs]etreg": spelling.hardware_register,
    "s_set_gpr_idx": spelling.register_indexing,
    "s_version": spelling.microcode_version,
    "s_endpgm": lambda value, _: str(value or ""),
    "s_c?branch|s_call|s_subvector": lambda value, _: str(value),
    r"s_(\w+k_|wait|clause|round_mode|ttracedata|set_inst_prefetch)": lambda value, _: hex(value),
    "": lambda value, _: _integer(value),
}


def disassemble(instruction: Instruction, arch: str, wave_size: int) -> str:
    """The text of an instruction that was decoded for `arch` and `wave_size`."""
    if instruction.partner is None:
        return _Writer(instruction, arch).text()
    halves = (instruction, instruction.partner)
    return " :: ".join(_Writer(half, arch).text() for half in halves)


def form_of(instruction: Instruction, arch: str) -> Form:
    """The form that an instruction was decoded from, or one that is written the same."""
    modifiers = instruction.modifiers
    extension = next((e for key, e in _EXTENSIONS.items() if key in modifiers), "")
    has_literal = any(each.kind in _LITERALS for each in instruction.operands)
    return next(
        form
        for form in table(arch).by_name[instruction.name].forms
        if form.encoding == instruction.encoding
        and form.format.name.partition(".")[2] == extension
        and form.format.size + 4 * has_literal <= instruction.size
        and len(form.operands) == len(instruction.operands)
        and modifiers.keys() <= {modifier.name for modifier in form.modifiers}
    )


def _integer(value: int) -> str:
    return str(value) if value in _INLINE_INTEGERS else hex(value)


def _signed(value: int, bits: int) -> int:
    value &= (1 << bits) - 1
    return value - (value >> bits - 1 << bits)


def _bits_as(value: float, type: str) -> int:
    if type.endswith("bf16"):
        return float_bits(value, 32) >> 16
    return float_bits(value, int(type[-2:]))


def _inline(value: int | float, type: str) -> str:
    if isinstance(value, int):
        return str(value)
    if type == "b16":
        return hex(_bits_as(value, type))
    return str(value) if type.endswith("64") else str(round(value, 8))


def _as_inline(bits: int, type: str) -> str:
    """The inline constant that has these bits as this type, if one does."""
    if (number := _signed(bits, 64 if type.endswith("64") else 32)) in _INLINE_INTEGERS:
        return str(number)
    return next((_inline(x, type) for x in INLINE_FLOATS if _bits_as(x, type) == bits), "")


def _literal(bits: int, type: str) -> str:
    """A 32-bit literal. LLVM marks with `lit` those that the assembler would make inline."""
    if type == "f64":
        return _as_inline(bits << 32, type) or hex(bits)
    if type in ("f16", "bf16"):
        inlinable = _as_inline(
            _signed(bits, 16) if bits & 0xFFF0 == 0xFFF0 else bits & 0xFFFF, type
        )
    else:
        inlinable = _as_inline(bits, "b32" if type == "b16" else type)
    if inlinable:
        return f"lit({bits:#x})"
    return hex(bits & 0xFFFF if type in ("f16", "b16") else bits)


def _literal64(bits: int, shape: Shape) -> str:
    if bits >> 32 == 0:
        return f"lit64({bits:#x})"
    if shape.slot != "literal" and (inline := _as_inline(bits, shape.type)):
        return inline
    return hex(bits >> 32 if shape.type != "b64" and bits & 0xFFFFFFFF == 0 else bits)


def _registers(prefix: str, first: int, count: int) -> str:
    return f"{prefix}{first}" if count == 1 else f"{prefix}[{first}:{first + count - 1}]"


class _Writer:
    def __init__(self, instruction: Instruction, arch: str) -> None:
        self._instruction = instruction
        self._name = instruction.name
        self._version = version_of(arch)
        self._form = form_of(instruction, arch)

    def text(self) -> str:
        instruction, form = self._instruction, self._form
        operands = list(map(self._operand, instruction.operands, form.operands))
        if form.encoding == "TENSOR" and operands[2:] == ["null", "null"]:
            del operands[2:]
        if form.encoding == "FLAT" and operands[-1] == "off":
            del operands[-1]
        modifiers = list(map(self._modifier, form.modifiers))
        if self._name == "buffer_store_lds_dword":
            modifiers.insert(1, modifiers.pop())  # its `lds` comes before the cache policy
        words = [self._name + form.suffix, ", ".join(operands), *modifiers]
        return " ".join(filter(None, words))

    def _operand(self, operand: Operand, shape: Shape) -> str:
        text = self._bare(operand, shape)
        if operand.role == "soffset" and self._form.encoding == "SMEM":
            return self._scalar_offset(operand, text)
        if operand.abs:
            text = f"|{text}|"
        if operand.neg:
            constant = operand.kind in (Kind.INLINE, *_LITERALS) and not text.startswith("lit")
            text = f"neg({text})" if constant and not operand.abs else f"-{text}"
        return f"sext({text})" if operand.sext else text

    def _scalar_offset(self, soffset: Operand, text: str) -> str:
        offset = self._instruction.modifiers.get("offset", 0)
        if "prefetch" in self._name:
            return f"{offset:#x}, {text}"
        if not offset and GFX11 <= self._version < GFX12:
            return text
        if soffset.kind is Kind.NULL:
            return hex(offset)
        return f"{text} offset:{offset:#x}" if offset or self._version >= GFX12 else text

    def _bare(self, operand: Operand, shape: Shape) -> str:
        kind, value = operand.kind, operand.value
        if isinstance(value, Special):
            return f"src_{value.name.lower()}"
        if kind is Kind.INLINE or isinstance(value, float):
            return _inline(value, shape.type)
        if kind is Kind.NULL:
            return "off" if operand.role in ("vaddr", "saddr") else "null"
        if kind is Kind.SGPR:
            return self._scalar_register(value, operand.dwords)
        if kind is Kind.IMMEDIATE:
            write = next(how for start, how in _IMMEDIATES.items() if re.match(start, self._name))
            return write(value, self._version)
        if kind is Kind.LITERAL64:
            return _literal64(value, shape)
        if kind is Kind.LITERAL and shape.slot != "literal":
            return _literal(value, shape.type)
        if kind is Kind.LITERAL:
            return (self._form.encoding == "SOPK" and _as_inline(value, "b32")) or hex(value)
        register = _registers(kind.value, value, operand.dwords)
        return f"{register}.{operand.half}" if operand.half else register

    def _scalar_register(self, number: int, dwords: int) -> str:
        pairs = _PAIRS | _GFX9_PAIRS if self._version < GFX11 else _PAIRS
        if name := pairs.get(number & ~1):
            return name if dwords == 2 else name + ("_lo", "_hi")[number & 1]
        if number == M0:
            return "m0"
        if number >= TTMP0:
            return _registers("ttmp", number - TTMP0, dwords)
        return _registers("s", number, dwords)

    def _modifier(self, modifier: Modifier) -> str:
        name, modifiers = modifier.name, self._instruction.modifiers
        value = modifiers.get(name, 0)
        if modifier.elements:
            return self._list(modifier, value)
        if name == "format":
            return spelling.buffer_format(value, self._version)
        if name not in modifiers:
            return ""
        if name in _NAMED_VALUES:
            prefix, names = _NAMED_VALUES[name]
            return f"{name}:{prefix}{names[value]}"
        match name:
            case "sdwa":
                return ""
            case "offset" if self._form.encoding == "SMEM":
                return ""
            case "offset" if self._name == "ds_swizzle_b32":
                return f"offset:{spelling.swizzle(value)}"
            case "omod":
                return ("mul:2", "mul:4", "div:2")[value - 1]
            case "dpp_ctrl":
                return spelling.dpp_control(value, self._version)
            case "dpp8":
                return spelling.dpp8(value)
            case "row_mask" | "bank_mask":
                return f"{name}:{value:#x}"
            case "bitop3":
                return f"bitop3:{value if value <= 10 else hex(value)}"
            case "th":
                return f"th:{spelling.temporal_hint(value, modifiers.get('scope', 0), self._name)}"
        is_flag = modifier.field.width == 1 and name not in ("fi", "bound_ctrl")
        return name if is_flag else f"{name}:{value}"

    def _list(self, modifier: Modifier, value: int) -> str:
        default = modifier.name == "op_sel_hi" and "_mix" not in self._name
        bits = [0 if at == "-" else value >> int(at) & 1 for at in modifier.elements]
        if all(bit == default for bit in bits):
            return ""
        return f"{modifier.name}:[{','.join(map(str, bits))}]"
