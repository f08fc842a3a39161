"""What the MODE register and the output modifiers do to floats."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.machine import Mode, Rounding, Unsupported
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.semantics.floats import at_least_f32, flush_denormal, is_finite, largest
from pytest_rocemu.isa.semantics.operation import F
from pytest_rocemu.native import (
    Float,
    Value,
    bf16,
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
    code: Emitter, instruction: Instruction, x: F, sources: Sequence[Value], *, has_poles: bool
) -> F:
    """Apply omod, FP16_OVFL, denormal flushing and clamp to a result, in that order."""
    flushes = not isinstance(x, bf16) and code.mode.flushes_results(x.bits)
    factor = _OUTPUT_FACTORS.get(instruction.modifiers.get("omod", 0))
    # Before GFX12, hardware ignores omod where it would break IEEE 754 or lose a denormal.
    if factor and (code.machine.generation >= 12 or (flushes and not is_ieee(code))):
        x = select(flush_denormal(x) == 0, 0.0, flush_denormal(x * factor))
    if x.bits == 16 and code.mode.has(Mode.FP16_OVERFLOW):
        x = _saturate_overflow(x, [each for each in sources if isinstance(each, Float)], has_poles)
    if flushes:
        x = flush_denormal(x)
    if instruction.modifiers.get("clamp"):
        clamped = type(x)(minimum(maximum(at_least_f32(x), 0.0), 1.0))
        keeps_nan = code.machine.generation < 12 and not code.mode.has(Mode.DX10_CLAMP)
        x = select(is_nan(x), x, clamped) if keeps_nan else clamped
    return x


def _saturate_overflow(x: F, sources: Sequence[Float], has_poles: bool) -> F:
    """An infinity stays if it is exact: if it comes from another, or from dividing by zero."""
    overflowed: boolean = ~is_finite(x) & ~is_nan(x)
    for source in sources:
        overflowed &= is_finite(source) & (source != 0) if has_poles else is_finite(source)
    return select(overflowed, copy_sign(largest(type(x)), x), x)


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
