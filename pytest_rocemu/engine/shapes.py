"""Separates an instruction's shape from its numbers.

All instructions of one shape share one compiled handler, which reads their register numbers,
constants and offsets while it runs. Lowerings see only the shape, so that they cannot compile a
number in by accident.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pytest_rocemu.engine.machine import Machine, Mode, Unsupported
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.isa.memory_operands import MEMORY_ENCODINGS

_OFFSETS = ("offset", "offset0", "offset1")
# These steer caches, which we do not have.
_HINTS = {"glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th", "scope"}
_HINTS |= {"matrix_a_reuse", "matrix_b_reuse"}
_VGPR, _AGPR = _VECTOR_REGISTERS = Kind.VGPR, Kind.AGPR  # An enum is slow to give its members.
_WITHOUT_NUMBER = Kind.SPECIAL, Kind.NULL
_MSB_FIELDS = {"vdst": 0, "src0": 1, "vaddr": 1, "src1": 2, "data0": 2, "src2": 3, "data1": 3}


class Hidden(NamedTuple):
    """Stands for one of an instruction's numbers. `Emitter.number` gives its value."""

    position: int


class Modifiers(Mapping[str, Any]):
    """Notes which modifiers were looked at, so that none is ignored in silence."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.given = values
        self.unread = set(values) - _HINTS - set(_OFFSETS)

    def __getitem__(self, name: str) -> Any:
        self.unread.discard(name)
        return self.given[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.given)

    def __len__(self) -> int:
        return len(self.given)


class RegisterFile(NamedTuple):
    """A kernel's vector registers. AccVGPRs are the rows from `accum_offset` on."""

    rows: int
    accum_offset: int


def split(
    instruction: Instruction, machine: Machine, mode: Mode, file: RegisterFile
) -> tuple[tuple[Any, ...], list[Any]]:
    """A hashable shape, and the numbers, of which the first is the mode.

    Vector registers all become VGPRs, numbered by their row.
    """
    numbers: list[Any] = [mode]
    return _shape_of(instruction, numbers, msbs_of(mode, machine), file), numbers


def _shape_of(part: Instruction, numbers: list[Any], msbs: int, file: RegisterFile) -> Any:
    operands = []
    for operand in part.operands:
        role, kind, value, dwords, half, negated, absolute, extended = operand
        if kind in _VECTOR_REGISTERS:
            numbers.append(row_of(operand, part, msbs, file))
            kind, value = _VGPR, len(numbers) - 1
        elif kind not in _WITHOUT_NUMBER:
            numbers.append(value)
            value = len(numbers) - 1
        operands.append((role, kind, value, dwords, half, negated, absolute, extended))
    modifiers: Mapping[str, Any] = part.modifiers
    if part.encoding in MEMORY_ENCODINGS:
        hidden = {name: Hidden(len(numbers) + i) for i, name in enumerate(_OFFSETS)}
        numbers.extend(modifiers.get(name, 0) for name in _OFFSETS)
        modifiers = {**modifiers, **hidden}
    partner = part.partner and _shape_of(part.partner, numbers, msbs, file)
    return part.name, part.encoding, part.size, tuple(operands), (*modifiers.items(),), partner


def independent_halves(
    pair: Instruction, machine: Machine, mode: Mode, file: RegisterFile
) -> tuple[Instruction, ...]:
    """Those of a dual issue, in an order in which the second uses nothing that the first writes.

    Far more pairs exist than halves. It is empty if there is no such order.
    """

    def rows(half: Instruction, role: str = "") -> set[int]:
        return {
            row_of(operand, half, msbs_of(mode, machine), file) + dword
            for operand in half.operands
            if operand.kind is Kind.VGPR and operand.role.startswith(role)
            for dword in range(operand.dwords)
        }

    assert pair.partner
    halves = pair._replace(partner=None), pair.partner
    for first, second in (halves, halves[::-1]):
        if not rows(first, "vdst") & rows(second):
            return first, second
    return ()


def instruction_of(shape: tuple[Any, ...]) -> Instruction:
    """The instruction that lowerings see."""
    name, encoding, size, operands, modifiers, partner = shape
    hidden = tuple(
        Operand(role, kind, value if kind in _WITHOUT_NUMBER else Hidden(value), *rest)  # type: ignore[arg-type]
        for role, kind, value, *rest in operands
    )
    return Instruction(
        name,
        encoding,
        size,
        hidden,
        Modifiers(dict(modifiers)),
        partner and instruction_of(partner),
    )


def msbs_of(mode: Mode, machine: Machine) -> int:
    return mode >> Mode.VGPR_MSB_SHIFT & 0xFF if machine.is_gfx1250 else 0


def row_of(operand: Operand, instruction: Instruction, msbs: int, file: RegisterFile) -> int:
    row: int = operand.value  # type: ignore[assignment]
    if operand.kind is _AGPR:
        row += file.accum_offset
    elif msbs:
        data_field = 0 if instruction.encoding in ("MUBUF", "MTBUF") else 2
        field = data_field if operand.role == "vdata" else _MSB_FIELDS.get(operand.role)
        row += 0 if field is None else 256 * (msbs >> 2 * field & 3)
    if row + operand.dwords > file.rows:
        raise Unsupported(
            f"it uses vector register {row + operand.dwords - 1}, but the kernel's descriptor "
            f"allocates {file.rows}; raise .amdhsa_next_free_vgpr"
        )
    return row


def unread_modifiers(instruction: Instruction) -> list[str]:
    parts = [part.modifiers for part in (instruction, instruction.partner) if part]
    return sorted(name for part in parts if isinstance(part, Modifiers) for name in part.unread)


def peek(instruction: Instruction) -> Mapping[str, Any]:
    """The modifiers, for one who looks at them without implementing them."""
    modifiers = instruction.modifiers
    return modifiers.given if isinstance(modifiers, Modifiers) else modifiers
