"""Minima, maxima and medians. Among floats, -0 is less than +0."""

from collections.abc import Callable

from pytest_rocemu.isa.semantics.floats import is_signalling, quieted
from pytest_rocemu.isa.semantics.operation import F, I, N, operation
from pytest_rocemu.native import bitcast, bits_of, boolean, is_nan, saturating_add

_INTEGERS = "{u16,i16,u32,i32,u64,i64}"
_FLOATS = "{f16,bf16,f32,f64}"


def lesser_integer(a: I, b: I, *, ieee: bool) -> I:
    return min(a, b)


def greater_integer(a: I, b: I, *, ieee: bool) -> I:
    return max(a, b)


def _lesser(a: F, b: F) -> F:
    return bitcast(bits_of(a) | bits_of(b), type(a)) if a == b else min(a, b)


def _greater(a: F, b: F) -> F:
    return bitcast(bits_of(a) & bits_of(b), type(a)) if a == b else max(a, b)


def _avoiding_nan(a: F, b: F, chosen: F, ieee: bool) -> F:
    """`chosen` is b if either is a NaN. In IEEE mode, a signalling NaN wins."""
    if ieee and (is_signalling(a) | is_signalling(b)):
        return a + b
    return a if is_nan(b) else chosen


def lesser_float(a: F, b: F, *, ieee: bool) -> F:
    return _avoiding_nan(a, b, _lesser(a, b), ieee)


def greater_float(a: F, b: F, *, ieee: bool) -> F:
    return _avoiding_nan(a, b, _greater(a, b), ieee)


def lesser_number(a: F, b: F, *, ieee: bool) -> F:
    return quieted(lesser_float(a, b, ieee=False))


def greater_number(a: F, b: F, *, ieee: bool) -> F:
    return quieted(greater_float(a, b, ieee=False))


def lesser_or_nan(a: F, b: F, *, ieee: bool) -> F:
    return a + b if is_nan(a) | is_nan(b) else _lesser(a, b)


def greater_or_nan(a: F, b: F, *, ieee: bool) -> F:
    return a + b if is_nan(a) | is_nan(b) else _greater(a, b)


def of_three(a: N, b: N, c: N, *, first: Callable, then: Callable, ieee: bool) -> N:
    return then(first(a, b, ieee=ieee), c, ieee=ieee)


def _register(least: str, most: str, types: str, low: Callable, high: Callable) -> None:
    """The whole family of instructions that order their operands in one way."""

    ignored = ("clamp",) if types is _INTEGERS else ()

    def named(*mnemonics: str, **settings: Callable) -> Callable:
        return operation(
            *(f"{m}_{types}" for m in mnemonics), ignores=ignored, keeps_denormals=True, **settings
        )

    units = "v" if types is _INTEGERS else "{v,s}"
    named(f"{units}_{least}")(low)
    named(f"{units}_{most}")(high)
    named(f"v_{least}3", first=low, then=low)(of_three)
    named(f"v_{most}3", first=high, then=high)(of_three)
    named(f"v_{least}{most}", first=low, then=high)(of_three)
    named(f"v_{most}{least}", first=high, then=low)(of_three)


_register("min", "max", _INTEGERS, lesser_integer, greater_integer)
_register("min", "max", _FLOATS, lesser_float, greater_float)
_register("min", "max", f"num_{_FLOATS}", lesser_number, greater_number)
_register("minimum", "maximum", _FLOATS, lesser_or_nan, greater_or_nan)


@operation(f"v_med3_{_INTEGERS}", ignores=("clamp",))
def median_integer(a: I, b: I, c: I) -> I:
    return max(min(a, b), min(max(a, b), c))


@operation(f"v_med3_{_FLOATS}", low=lesser_float, keeps_denormals=True)
@operation(f"v_med3_num_{_FLOATS}", low=lesser_number, keeps_denormals=True)
def median_float(a: F, b: F, c: F, *, low: Callable, ieee: bool) -> F:
    """AMD's pseudocode takes the two zeros for equal here, but hardware orders them."""
    if is_nan(a) | is_nan(b) | is_nan(c):
        return of_three(a, b, c, first=low, then=low, ieee=ieee)
    return _greater(_lesser(a, b), _lesser(_greater(a, b), c))


@operation("s_min_{u32,i32}")
def lesser_and_whether_first(a: I, b: I) -> tuple[I, boolean]:
    return min(a, b), a < b


@operation("s_max_{u32,i32}")
def greater_and_whether_first(a: I, b: I) -> tuple[I, boolean]:
    return max(a, b), a >= b


@operation("v_add_min_{u16,i16,u32,i32}", ignores=("clamp",))
def lesser_of_sum(a: I, b: I, c: I) -> I:
    return min(saturating_add(a, b), c)


@operation("v_add_max_{u16,i16,u32,i32}", ignores=("clamp",))
def greater_of_sum(a: I, b: I, c: I) -> I:
    return max(saturating_add(a, b), c)
