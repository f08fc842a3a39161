"""The hazards of gfx11 and gfx12, from their ISA guides and from LLVM.

These GPUs mostly wait by themselves. Under expert scheduling, gfx12 no longer does between its
vector ALU and its memory instructions.
"""

from pytest_rocemu.isa.hazards.operations import EXEC_BITS, VECTORS, Op
from pytest_rocemu.isa.hazards.rule import OVER, VALU_INSTRUCTIONS, Clock, Rule, written_by_matrix
from pytest_rocemu.isa.matrix.shapes import bits_in, shape_of
from pytest_rocemu.isa.waits import limits_of, queues_of

_WAITS_FOR_ALU = ("s_wait_alu", "s_waitcnt_depctr")
_MOST_VALUS_IN_FLIGHT, _MOST_SOURCES_IN_FLIGHT = 15, 7
_ANOTHER_TRANSCENDENTAL = 3  # counts as this many instructions


def _valus_allowed(op: Op) -> int:
    return op.immediate >> 12 if op.name in _WAITS_FOR_ALU else OVER


def _after_transcendental(distance: int, first: Op, op: Op) -> int:
    if op.is_memory or _valus_allowed(op) == 0:
        return OVER
    return distance + (_ANOTHER_TRANSCENDENTAL if op.is_transcendental else op.is_valu)


def _is_copy(op: Op) -> bool:
    """LLVM times copies to and from LDS as VALU instructions, and not as accesses."""
    return op.name.startswith("tensor_") or "_async_" in op.name


def _by_access(op: Op, registers: int) -> int:
    return registers if op.is_memory and not _is_copy(op) else 0


def _until_valu_is_done(distance: int, first: Op, op: Op) -> int:
    return OVER if _valus_allowed(op) <= distance else _beside(distance, first, op)


def _until_sources_are_read(distance: int, first: Op, op: Op) -> int:
    """An access has read its sources by the time that it is complete, too."""
    if op.is_memory:
        return distance + 1
    if op.name in _WAITS_FOR_ALU:
        return OVER if op.immediate >> 2 & 7 <= distance else distance
    limits = limits_of(op.name, 12)
    immediate = op.immediate if limits and op.instruction.operand("simm16") else 0
    queues = limits.keys() & queues_of(first.instruction, 12, returns=bool(first.writes))
    return OVER if any(limits[queue](immediate) <= distance for queue in queues) else distance


def _sources_in_flight(first: Op, second: Op) -> int:
    """Accesses to LDS keep their order, and so do those to memory."""
    keep_order = second.is_memory and first.is_vmem == second.is_vmem
    return 0 if keep_order else _MOST_SOURCES_IN_FLIGHT


def _factors(op: Op) -> int:
    """With a sparse instruction's indices."""
    return op.of("src0", "src1") | op.of("src2") * op.accumulates if op.is_matrix else 0


def _on_the_side(op: Op) -> int:
    """How many VALU instructions gfx1250 may run beside this matrix instruction."""
    shape = shape_of(op.name)
    assert shape
    if shape.a in ("f32", "f64"):
        return 0
    chosen = shape.with_selected_types(op.instruction.modifiers)
    widest = max(bits_in(chosen.a), bits_in(chosen.b))
    if shape.d == "i32" or shape.is_sparse:
        return (2 if shape.is_sparse else 4) * (2 if shape.d == "i32" else 1)
    return 1 if (shape.m, shape.k * widest) == (16, 512) and widest < 16 else 4


def _beside(distance: int, first: Op, op: Op) -> int:
    return distance + (op.is_valu or _is_copy(op))


def _until_matrix_unit_is_free(distance: int, first: Op, op: Op) -> int:
    """The unit takes another instruction only when it is done with this one."""
    return OVER if op.is_matrix and _on_the_side(op) else _beside(distance, first, op)


def _by_plain_valu(op: Op, registers: int) -> int:
    return registers if op.is_valu and not (op.is_matrix or op.is_transcendental) else 0


def _overwritten(op: Op) -> int:
    """LLVM lets a dual issue overwrite at once."""
    return 0 if op.instruction.partner else _by_plain_valu(op, op.writes)


def _wholly_written(op: Op) -> int:
    """An access may need only the other half of a register."""
    is_whole = op.is_valu and not any(each.half for each in op.instruction.operands[:1])
    return op.writes & VECTORS if is_whole else 0


_MULTIPLIES = "multiplies the result of the first, a matrix instruction"
_PERMUTES = Rule(
    "permutes lanes, and the first wrote EXEC",
    lambda op: EXEC_BITS * op.name.startswith("v_cmpx"),
    lambda op: EXEC_BITS * op.name.startswith("v_permlane"),
    1,
    clock=Clock(
        lambda distance, first, op: distance + (op.is_valu and op.name != "v_nop"),
        "Put a VALU instruction other than `v_nop` between them.",
    ),
)
_USES_TRANSCENDENTAL = Rule(
    "uses the result of the first, a transcendental",
    lambda op: op.writes if op.is_transcendental else 0,
    lambda op: op.reads if op.is_valu else 0,
    6,
    clock=Clock(_after_transcendental, "Add `s_waitcnt_depctr depctr_va_vdst(0)`."),
)
_BESIDE = Clock(_beside, VALU_INSTRUCTIONS.remedy)
_BESIDE_MATRIX = Clock(_until_matrix_unit_is_free, VALU_INSTRUCTIONS.remedy)
_BESIDE_OTHER_UNITS = [
    Rule(_MULTIPLIES, written_by_matrix, _factors, 9,
         lambda first, _: _on_the_side(first) and _on_the_side(first) + 1, _BESIDE_MATRIX),
    Rule("uses the result of the first, a matrix instruction",
         written_by_matrix, lambda op: _by_plain_valu(op, op.reads) | _overwritten(op), 8,
         lambda first, _: _on_the_side(first), _BESIDE_MATRIX),
    Rule("overwrites a factor that the first, a matrix instruction, is still reading",
         _factors, _overwritten, 8,
         lambda first, _: _on_the_side(first), _BESIDE_MATRIX),
    Rule("uses the result of the first, a transcendental",
         lambda op: op.writes & VECTORS if op.is_transcendental else 0,
         lambda op: _by_plain_valu(op, op.reads), 1, clock=_BESIDE),
    Rule("overwrites the source of the first, a transcendental",
         lambda op: op.reads & VECTORS if op.is_transcendental else 0,
         _overwritten, 1, clock=_BESIDE),
]  # fmt: skip

_VALU_IS_DONE = Clock(
    _until_valu_is_done, "Under expert scheduling, add `s_wait_alu depctr_va_vdst(0)`."
)
_SOURCES_ARE_READ = Clock(
    _until_sources_are_read, "Under expert scheduling, add `s_wait_alu depctr_vm_vsrc(0)`."
)
EXPERT_RULES = [
    Rule("uses a register that the first, a VALU instruction, may not have written yet",
         _wholly_written, lambda op: _by_access(op, op.reads | op.writes),
         _MOST_VALUS_IN_FLIGHT, clock=_VALU_IS_DONE),
    Rule("overwrites a register that the first, a memory instruction, may not have read yet",
         lambda op: _by_access(op, op.reads & VECTORS),
         lambda op: op.writes if op.is_valu else _by_access(op, op.writes),
         _MOST_SOURCES_IN_FLIGHT, _sources_in_flight, _SOURCES_ARE_READ),
]  # fmt: skip


def rules_of(arch: str) -> list[Rule]:
    if arch == "gfx1250":
        return _BESIDE_OTHER_UNITS
    rules = [Rule(_MULTIPLIES, written_by_matrix, _factors, 1, clock=VALU_INSTRUCTIONS), _PERMUTES]
    return [*rules, _USES_TRANSCENDENTAL] if arch == "gfx1100" else rules
