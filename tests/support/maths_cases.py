"""Inputs and reference answers for the maths library. The references are the host's C library."""

import ctypes
import math

import numpy as np

COUNT = 2048
SPECIAL = [0.0, -0.0, 1, -1, 2, -2, 0.5, -0.5, 3, -3, 10, 27, 1000, math.inf, -math.inf, math.nan]

_LIBM = ctypes.CDLL("libm.so.6")


class _LongDouble(ctypes.c_longdouble):
    """ctypes rounds a result to double unless its type is a subclass."""


def from_libm(name):
    def reference(*arguments):
        function = _LIBM[name + "l"]
        function.argtypes, function.restype = [ctypes.c_longdouble] * len(arguments), _LongDouble
        results = b"".join(bytes(function(*row)) for row in zip(*arguments, strict=True))
        return np.frombuffer(results, np.longdouble)

    return reference


def _sinpi(x):
    turns = np.fmod(x, 2)
    whole = np.rint(turns)
    pi = 4 * np.arctan(np.longdouble(1))
    return np.sin(pi * (turns - whole)) * np.where(whole % 2, -1, 1)


def _cospi(x):
    return np.sin(4 * np.arctan(np.longdouble(1)) * (0.5 - np.abs(x - 2 * np.rint(x / 2))))


_UNARY = """exp exp2 exp10 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh erf erfc"""
_EXACT_UNARY = "sqrt fabs floor ceil trunc round rint logb"
_EXACT_BINARY = "fmod remainder fdim copysign"

# By name: the reference, the number of arguments, and the error allowed in ulp.
FUNCTIONS = {
    **{name: (from_libm(name), 1, 4) for name in _UNARY.split()},
    **{name: (from_libm(name), 1, 0.501) for name in _EXACT_UNARY.split()},
    **{name: (from_libm(name), 2, 0.501) for name in _EXACT_BINARY.split()},
    **{name: (from_libm(name), 2, 2) for name in ("pow", "atan2", "hypot")},
    "rsqrt": (lambda x: 1 / np.sqrt(x), 1, 2),
    "sinpi": (_sinpi, 1, 2),
    "cospi": (_cospi, 1, 2),
}


def inputs(dtype, count=COUNT):
    """Two arrays: every pair of special values, then numbers of every size."""
    random, info = np.random.default_rng(1), np.finfo(dtype)

    def column(specials):
        size = count // 8
        signs = random.choice([-1, 1], size)
        exponents = random.uniform(info.minexp - info.nmant, info.maxexp - 0.01, size)
        parts = [specials, signs * 2.0**exponents, 1 + random.normal(0, 1e-3, size)]
        parts += [random.uniform(-limit, limit, size) for limit in (1, 4, 30, info.maxexp * 0.75)]
        parts += [random.integers(-50, 50, count) * (math.pi / 2)]
        return np.concatenate(parts)[:count].astype(dtype)

    first, second = column(np.repeat(SPECIAL, len(SPECIAL))), column(np.tile(SPECIAL, len(SPECIAL)))
    random.shuffle(second[len(SPECIAL) ** 2 :])
    return first, second


def errors_in_ulp(name, arguments, actual):
    """Infinite wherever a NaN or an infinity is not the expected one."""
    reference, arity, _ = FUNCTIONS[name]
    with np.errstate(all="ignore"):
        exact = reference(*(column.astype(np.longdouble) for column in arguments[:arity]))
        rounded = exact.astype(actual.dtype)
        errors = np.abs(actual - exact) / np.spacing(np.abs(rounded))
    same = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
    return np.where(same, 0, np.where(np.isfinite(errors), errors, np.inf))
