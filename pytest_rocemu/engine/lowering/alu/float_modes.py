"""What the MODE register and the output modifiers do to floats."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import log2

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.machine import Mode, Rounding, Unsupported
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.semantics.floats import (
    at_least_f32,
    exponent_field,
    flush_denormal,
    is_finite,
    largest,
    quieted,
)
from pytest_rocemu.isa.semantics.operation import F, Operation
from pytest_rocemu.native import (
    Float,
    Value,
    bf16,
    bits_of,
    boolean,
    copy_sign,
    is_nan,
    maximum,
    minimum,
    select,
)

_OUTPUT_FACTORS = {1: 2.0, 2: 4.0, 3: 0.5}
_LLVM_ROUNDING = {
    Rounding.TOWARDS_ZERO: 0,
    Rounding.NEAREST_EVEN: 1,
    Rounding.UP: 2,
    Rounding.DOWN: 3,
}


def is_ieee(code: Emitter) -> bool:
    return code.machine.generation < 12 and code.mode.has(Mode.IEEE)


def flush_source(code: Emitter, x: F) -> F:
    """bf16 has no bits in MODE, and keeps its denormals."""
    flushes = not isinstance(x, bf16) and code.mode.flushes_inputs(x.bits)
    return flush_denormal(x) if flushes else x


def finish_float(
    code: Emitter,
    instruction: Instruction,
    x: F,
    sources: Sequence[Value],
    operation: Operation | None = None,
) -> F:
    """Apply FP16_OVFL, denormal flushing, omod and clamp to a rounded result, in that order."""
    floats = [each for each in sources if isinstance(each, Float)]
    flushes = not isinstance(x, bf16) and code.mode.flushes_results(x.bits)
    flushes |= bool(operation and type(x) in operation.flushes)
    saturates = x.bits == 16 and code.mode.has(Mode.FP16_OVERFLOW)
    computes = operation and (operation.rounds or operation.is_transcendental)
    if saturates:
        x = _saturate_overflow(x, floats, has_poles=bool(operation and not computes))
    if flushes and not (operation and operation.keeps_denormals):
        x = flush_denormal(x)
    factor = _OUTPUT_FACTORS.get(instruction.modifiers.get("omod", 0))
    # Before GFX12, hardware ignores omod where it would break IEEE 754 or lose a denormal.
    if factor and (code.machine.generation >= 12 or (flushes and not is_ieee(code))):
        x = _scaled(x, factor, saturates)
    if computes and code.machine.generation < 12 and not is_ieee(code):
        x = _as_it_came(x, floats)
    if instruction.modifiers.get("clamp") and not (operation and "clamp" in operation.ignores):
        clamped = type(x)(minimum(maximum(at_least_f32(x), 0.0), 1.0))
        keeps_nan = code.machine.generation < 12 and not code.mode.has(Mode.DX10_CLAMP)
        x = select(is_nan(x), x, clamped) if keeps_nan else clamped
    return x


def _saturate_overflow(x: F, sources: Sequence[Float], has_poles: bool = False) -> F:
    """An infinity stays if it comes from another, or from a division's fix-up for a zero."""
    overflowed: boolean = ~is_finite(x) & ~is_nan(x)
    for source in sources:
        overflowed &= is_finite(source) & (source != 0) if has_poles else is_finite(source)
    return select(overflowed, copy_sign(largest(type(x)), x), x)


def _scaled(x: F, factor: float, saturates: bool) -> F:
    """A zero or a denormal becomes +0, but a number that halving makes tiny keeps its sign."""
    scaled = _saturate_overflow(x * factor, [x]) if saturates else x * factor
    scaled = select(exponent_field(x) + round(log2(factor)) < 1, copy_sign(0.0, x), scaled)
    return select(is_nan(x), x, select(exponent_field(x) == 0, 0.0, scaled))


def _as_it_came(x: F, sources: Sequence[Float]) -> F:
    """Outside IEEE mode, a signalling NaN is passed on without being quieted."""
    result = x
    for source in reversed(sources):
        if isinstance(source, type(x)):
            result = select(is_nan(x) & (bits_of(quieted(source)) == bits_of(x)), source, result)
    return result


@contextmanager
def rounding(code: Emitter, directions: Sequence[Rounding]) -> Iterator[None]:
    """Make the host round the enclosed code as asked.

    LLVM assumes rounding to nearest. So the code gets a loop of its own, and must pass its uniform
    operands and results through `opaque`, which keeps them from being folded or moved out.
    """
    if not any(directions):
        yield
        return
    if len(set(directions)) > 1:
        raise Unsupported("its halves round in different directions; issue them separately")
    _set_host_rounding(code, directions[0])
    yield
    _set_host_rounding(code, Rounding.NEAREST_EVEN)


def _set_host_rounding(code: Emitter, direction: Rounding) -> None:
    code.close_loop()
    code.append(f"call void @llvm.set.rounding(i32 {_LLVM_ROUNDING[direction]})")
    code.append('call void asm sideeffect "", "~{memory}"()')
