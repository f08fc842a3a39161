"""The wait states around CDNA's matrix and dot instructions, from its ISA guides and from LLVM.

They follow from an instruction's passes, which take four cycles each.
"""

from collections.abc import Callable
from typing import NamedTuple

from pytest_rocemu.isa.hazards.operations import EXEC_BITS, VECTORS, Op
from pytest_rocemu.isa.hazards.rule import Rule, written_by_matrix, written_by_valu
from pytest_rocemu.isa.matrix.shapes import SELECTED, bits_in, shape_of

_LONGEST = 20
_WRITE_ACCUMULATOR, _READ_ACCUMULATOR = "v_accvgpr_write_b32", "v_accvgpr_read_b32"
_RESULT = "the result of the first, a matrix instruction"
_OVERWRITES_ADDEND = "overwrites the C that the first, a matrix instruction, is still reading"


class _Unit(NamedTuple):
    passes: int
    is_double: bool
    is_narrow: bool  # it runs on the unit for sources narrower than f32, which AMD calls XDL


def _unit_of(op: Op, arch: str) -> _Unit:
    shape = shape_of(op.name)
    assert shape
    if shape.a == "f64":
        return _Unit(4 if shape.m == 4 else 8, True, False)
    passes = shape.m // 2
    if arch in ("gfx908", "gfx90a"):
        return _Unit(passes, False, True)
    chosen = shape.with_selected_types(op.instruction.modifiers)
    is_slow = shape.a == SELECTED and 8 in (bits_in(chosen.a), bits_in(chosen.b))
    is_fast = shape.blocks == 1 and shape.a != "f32" and not is_slow
    return _Unit(passes // 2 if is_fast else passes, False, shape.a != "f32")


def _addend(op: Op) -> int:
    """A sparse instruction adds to its destination, but LLVM times that like a factor."""
    return op.of("src2") if op.is_matrix and not op.accumulates else 0


def _factors(op: Op) -> int:
    if not op.is_matrix:
        return 0
    return op.of("src0", "src1", "src3", "src4") | op.of("src2") * op.accumulates


def _whole_addend(op: Op) -> int:
    return op.writes if op.is_matrix and op.accumulates else _addend(op)


def _of_others(registers: Callable[[Op], int]) -> Callable[[Op], int]:
    return lambda op: registers(op) if op.is_memory or (op.is_valu and not op.is_matrix) else 0


def _named(name: str, registers: Callable[[Op], int]) -> Callable[[Op], int]:
    return lambda op: registers(op) if op.name == name else 0


def _reads(op: Op) -> int:
    return op.reads


def _writes(op: Op) -> int:
    return op.writes


def _dot_result(op: Op) -> int:
    return op.writes if op.name.startswith("v_dot") else 0


class _Timing(NamedTuple):
    """Of gfx90a and later."""

    arch: str

    def until_written(self, first: Op, second: Op) -> int:
        passes, is_double, is_narrow = _unit_of(first, self.arch)
        if is_double:
            return 6 if passes == 4 else 11
        return passes + 2 + is_narrow + (self.arch == "gfx950" and is_narrow and passes > 2)

    def until_readable(self, first: Op, second: Op) -> int:
        passes, is_double, _ = _unit_of(first, self.arch)
        if is_double and second.is_memory:
            return 9 if passes == 4 else 18
        is_slower = is_double and passes == 8 and self.arch == "gfx950"
        return 19 if is_slower else self.until_written(first, second)

    def until_addable(self, first: Op, second: Op) -> int:
        (passes, is_double, is_narrow), then = (_unit_of(op, self.arch) for op in (first, second))
        is_gfx950 = self.arch == "gfx950"
        if first.writes == _whole_addend(second):  # The result is forwarded.
            if is_double:
                return 4 if passes == 4 and first.name == second.name else 0
            return 2 if passes == 2 and self.arch != "gfx90a" else 0
        if then.is_narrow and not is_narrow:
            return 0
        if is_double:
            return 4 if passes == 4 else 17 if is_gfx950 else 9
        if self.arch == "gfx90a":
            return passes + then.is_double
        return passes + is_narrow * (1 + (is_gfx950 and (then.is_narrow or passes > 2)))

    def until_addend_is_read(self, first: Op, second: Op) -> int:
        passes, _, is_narrow = _unit_of(first, self.arch)
        return (passes - 1) * is_narrow


def _after_dot(first: Op, second: Op) -> int:
    """The same instruction may add to the result at once."""
    is_chain = first.name == second.name and not first.writes & second.of("src0", "src1")
    return 0 if is_chain else 3


def _first_generation() -> list[Rule]:
    def passes_plus(more: int) -> Callable[[Op, Op], int]:
        return lambda first, _: _unit_of(first, "gfx908").passes + more

    def feeds_matrix_unit(op: Op) -> int:
        return op.reads | EXEC_BITS if op.is_matrix or op.name == _WRITE_ACCUMULATOR else 0

    def is_ordinary(registers: Callable[[Op], int]) -> Callable[[Op], int]:
        return lambda op: 0 if op.name == _WRITE_ACCUMULATOR else registers(op)

    moved_in, moved_out = (
        _named(name, _writes) for name in (_WRITE_ACCUMULATOR, _READ_ACCUMULATOR)
    )
    reads_out = _named(_READ_ACCUMULATOR, _reads)
    return [
        Rule("gives the matrix unit a register that the first wrote",
             is_ordinary(written_by_valu(VECTORS)), feeds_matrix_unit, 2),
        Rule("uses the matrix unit, and the first wrote EXEC",
             written_by_valu(EXEC_BITS), feeds_matrix_unit, 4),
        Rule(f"adds to a part of {_RESULT}", written_by_matrix, _addend, 2,
             lambda first, second: 2 * (first.writes != _addend(second))),
        Rule(f"multiplies {_RESULT}", written_by_matrix, _factors, 4),
        Rule(f"reads {_RESULT}", written_by_matrix, reads_out, _LONGEST, passes_plus(2)),
        Rule(f"overwrites {_RESULT}", written_by_matrix, moved_in, _LONGEST, passes_plus(-1)),
        Rule(_OVERWRITES_ADDEND, _addend, moved_in, _LONGEST, passes_plus(-3)),
        Rule("adds to an AccVGPR that the first wrote", moved_in, _addend, 1),
        Rule("reads an AccVGPR that the first wrote",
             moved_in, lambda op: _factors(op) | reads_out(op), 3),
        Rule("sends to memory what the first took from an AccVGPR",
             moved_out, lambda op: op.reads if op.is_memory else 0, 2),
    ]  # fmt: skip


def rules_of(arch: str) -> list[Rule]:
    if arch == "gfx908":
        return _first_generation()
    timing, result = _Timing(arch), written_by_matrix
    return [
        Rule("is a matrix instruction, and reads a register that the first wrote",
             lambda op: written_by_valu(VECTORS)(op) & ~_dot_result(op),
             lambda op: op.reads if op.is_matrix else 0, 2),
        Rule("is a matrix instruction, and the first wrote EXEC",
             written_by_valu(EXEC_BITS), lambda op: EXEC_BITS * op.is_matrix, 4),
        Rule(f"adds to {_RESULT}", result, _whole_addend, _LONGEST, timing.until_addable),
        Rule(f"multiplies {_RESULT}", result, _factors, _LONGEST, timing.until_readable),
        Rule(f"reads {_RESULT}", result, _of_others(_reads), _LONGEST, timing.until_readable),
        Rule(f"overwrites {_RESULT}", result, _of_others(_writes), _LONGEST, timing.until_written),
        Rule(_OVERWRITES_ADDEND, _addend, _of_others(_writes), _LONGEST,
             timing.until_addend_is_read),
        Rule("uses the result of the first, a dot product",
             _dot_result, _of_others(lambda op: op.reads | op.writes), 3, _after_dot),
    ]  # fmt: skip
