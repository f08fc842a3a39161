"""Applies one function of `isa/semantics` to an instruction's operands."""

import functools
from collections.abc import Callable
from typing import Any, get_origin

from pytest_rocemu.engine.emitter import EXEC_OPERAND, VCC_OPERAND, Emitter
from pytest_rocemu.engine.lowering.alu import sources
from pytest_rocemu.engine.lowering.alu.float_modes import finish_float, flush_source, is_ieee
from pytest_rocemu.engine.lowering.alu.results import Write, prepare_write
from pytest_rocemu.engine.lowering.operands import accept_modifiers
from pytest_rocemu.engine.machine import Mode, Rounding, Unsupported
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.isa.semantics.catalogue import operation_for
from pytest_rocemu.isa.semantics.floats import flush_denormal
from pytest_rocemu.isa.semantics.operation import Operation, types_named_in
from pytest_rocemu.native import Float, Number, Value, apply, bf16, boolean, f16, f32, opaque, u32
from pytest_rocemu.native.signatures import values_in

# LLVM drops `x * 1` and `x + -0`, which a GPU uses to quiet a signalling NaN.
_NEUTRAL_CONSTANTS = (0, 1.0, -1.0, 0x8000, 0x80000000)


def compute(code: Emitter, instruction: Instruction) -> list[Write]:
    """Read the sources and work out the results, but leave them to be written."""
    return _Application(code, instruction).run()


def rounding_of(code: Emitter, instruction: Instruction) -> Rounding | None:
    """How the instruction rounds, if it heeds MODE. The result's width picks the field."""
    if not _operation_of(code, instruction).rounds:
        return None
    kind = types_named_in(instruction.name)[0]
    direction = code.mode.rounding(kind.bits)
    if direction and kind is bf16:
        raise Unsupported(f"{instruction.name} is implemented only for rounding to nearest")
    return direction


def _operation_of(code: Emitter, instruction: Instruction) -> Operation:
    operation = operation_for(instruction.name, code.machine.arch)
    if operation is None:
        raise Unsupported(f"{instruction.name} is not implemented")
    return operation


class _Application:
    def __init__(self, code: Emitter, instruction: Instruction) -> None:
        self.code, self.instruction = code, instruction
        self.operation = _operation_of(code, instruction)
        self.types = types_named_in(instruction.name)
        self.is_scalar = instruction.encoding.startswith("SOP")
        self.is_packed = instruction.name.startswith("v_pk_")
        self.rounds_specially = bool(rounding_of(code, instruction))
        self.destination = instruction.operand("vdst") or instruction.operand("sdst")

    def run(self) -> list[Write]:
        accept_modifiers(self.instruction, "sdwa", *self.operation.ignores)
        operands = sources.sources_of(self.instruction)
        if self.operation.accumulates and self.destination:
            operands.append(self.destination)
        if self.operation.reverse:
            operands[:2] = operands[1::-1]
        if self.instruction.name == "v_pk_mov_b32":  # each half has its own source
            accept_modifiers(self.instruction, "op_sel_hi")
            results = [r for each in operands for r in self._apply([each], high=False)]
        elif self.operation.packs:
            results = [r for each in operands for r in self._apply([each])]
        elif self.is_packed:
            results = self._apply(operands, high=False) + self._apply(operands, high=True)
        else:
            results = self._apply(operands)
        return self._writes(results)

    def _apply(self, operands: list[Operand], high: bool = False) -> list[Number]:
        hints = self.operation.source_hints
        if len(operands) < len(hints):  # an implied carry or condition
            operands = [*operands, VCC_OPERAND]
        arguments = [self._read(*pair, high) for pair in zip(operands, hints, strict=True)]
        function = self.operation.function
        call = function if self.operation.is_branchless else functools.partial(apply, function)
        returned = call(*arguments, **self._settings())
        results = returned if isinstance(returned, tuple) else (returned,)
        return [self._finish(result, values_in(arguments)) for result in results]

    def _settings(self) -> dict[str, Any]:
        modifiers = self.instruction.modifiers
        supplied: dict[str, Callable[[], Any]] = {
            "to": lambda: self.types[-2],
            "clamp": lambda: bool(modifiers.get("clamp")),
            "ieee": lambda: is_ieee(self.code),
            "saturates": lambda: self.code.mode.has(Mode.FP16_OVERFLOW),
            "lane": self.code.lane_ids,
            "table": lambda: u32(modifiers.get("bitop3", 0)),
            "signs": lambda: modifiers.get("neg_lo", 0) & 0b11,
        }
        fixed = self.operation.settings
        wanted = [name for name in self.operation.setting_names if name not in fixed]
        return {**fixed, **{name: supplied[name]() for name in wanted if name in supplied}}

    def _read(self, operand: Operand, hint: Any, high: bool) -> Any:
        code, instruction, named = self.code, self.instruction, self.types[-1]
        if hint is boolean:
            return code.scc if self.is_scalar else sources.read_condition(code, operand)
        if get_origin(hint) is tuple:
            elements = sources.read_tuple(code, instruction, operand, hint, named)
            return tuple(self._admit(element, operand) for element in elements)
        kind = hint if isinstance(hint, type) else named
        if self.operation.mixed:
            narrow = named if named.bits == 16 else f16
            return f32(self._admit(sources.read_mixed(code, instruction, operand, narrow), operand))
        value: Number
        if self.is_packed:
            value = sources.read_packed(code, instruction, operand, kind, high)
        elif instruction.encoding == "VOP3P" and issubclass(kind, Float):
            value = sources.read_addend(code, instruction, operand, kind)
        else:
            value = sources.read_element(code, instruction, operand, kind)
        return self._admit(value, operand)

    def _admit(self, value: Number, operand: Operand) -> Number:
        """Prepare a source for floating-point arithmetic."""
        if value.lanes == 1 and (self.rounds_specially or self._might_fold(operand)):
            value = opaque(value)
        if not isinstance(value, Float) or self.operation.reads_denormals:
            return value
        if type(value) in self.operation.flushes:
            return flush_denormal(value)
        return flush_source(self.code, value)

    def _might_fold(self, operand: Operand) -> bool:
        is_constant = operand.kind in (Kind.INLINE, Kind.LITERAL)
        if not (is_constant and self.code.fused and self.operation.rounds):
            return False
        return self.code.reveal(operand.value) in _NEUTRAL_CONSTANTS

    def _finish(self, result: Number, arguments: list[Value]) -> Number:
        if isinstance(result, Float):
            result = finish_float(self.code, self.instruction, result, arguments, self.operation)
        elif isinstance(arguments[0], Float):  # on these, they only steer exceptions
            accept_modifiers(self.instruction, "clamp", "omod")
        return opaque(result) if self.rounds_specially and result.lanes == 1 else result

    def _writes(self, results: list[Number]) -> list[Write]:
        code, instruction = self.code, self.instruction
        data = [result for result in results if not isinstance(result, boolean)]
        truths = [result for result in results if isinstance(result, boolean)]
        writes = []
        if data and self.destination:
            writes.append(prepare_write(code, instruction, self.destination, data))
        if self.is_scalar:
            truths += [data[0] != 0] if self.operation.tests_result else []
            return writes + [functools.partial(setattr, code, "scc", truth) for truth in truths]
        masks = [instruction.operand("sdst"), EXEC_OPERAND if "cmpx" in instruction.name else None]
        return writes + [
            functools.partial(code.write_mask, mask, truth)
            for truth in truths
            for mask in masks
            if mask
        ]
