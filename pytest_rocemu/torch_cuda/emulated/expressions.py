"""Each elementwise operator as C++, in the names of its schema's arguments. They are all `T`s."""

from collections.abc import Callable
from typing import Any

import torch

# A function gets the type of the computation and the arguments, and gives the expression.
Expression = str | Callable[..., str]

_AS_IN_C = "acos acosh asin asinh atan atanh cos cosh erf erfc exp exp2 expm1 log log10 log1p log2"
_AS_IN_C += " rsqrt sin sinh sqrt tan tanh"
_INFIX = {
    **{"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "mul": "*"},
    **{"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
    **{"logical_and": "&&", "logical_or": "||"},
}
_OF_TWO = {
    **{name: name for name in ("atan2", "hypot", "copysign", "nextafter")},
    **{"maximum": "greatest", "minimum": "least", "logaddexp": "log_of_sum"},
    **{"fmod": "truncated_remainder", "remainder": "floored_remainder"},
    **{"floor_divide": "floored_quotient", "gcd": "common_divisor"},
    **dict.fromkeys(("bitwise_left_shift", "__lshift__", "__ilshift__"), "shifted_left"),
    **dict.fromkeys(("bitwise_right_shift", "__rshift__", "__irshift__"), "shifted_right"),
}
_GELU_TANH = "tanh(T(M_2_SQRTPI * M_SQRT1_2) * (self + T(.044715) * self * self * self))"


def _rounding(function: str) -> Expression:
    def expression(dtype: torch.dtype, decimals: int | None = None, **others: Any) -> str:
        if decimals is not None:
            scale = "T(exp10(double(magnitude(decimals))))"
            return f"decimals < 0 ? rint(self / {scale}) * {scale} : rint(self * {scale}) / {scale}"
        return f"{function}(self)" if dtype.is_floating_point else "self"

    return expression


def _divide(dtype: torch.dtype, rounding_mode: str | None = None, **others: Any) -> str:
    if rounding_mode == "floor":
        return "floored_quotient(self, other)"
    return "trunc(self / other)" if rounding_mode and dtype.is_floating_point else "self / other"


def _clamp(dtype: torch.dtype, min: Any = None, max: Any = None, **others: Any) -> str:
    raised = "self" if min is None else "greatest(self, min)"
    return raised if max is None else f"least({raised}, max)"


def _gelu(dtype: torch.dtype, approximate: str, **others: Any) -> str:
    curve = _GELU_TANH if approximate == "tanh" else "erf(self * T(M_SQRT1_2))"
    return f"self / 2 * (1 + {curve})"


def _nan_to_num(dtype: torch.dtype, nan: Any, posinf: Any, neginf: Any, **others: Any) -> str:
    if not dtype.is_floating_point:
        return "self"
    most = f"T({torch.finfo(dtype).max!r})"
    return (
        f"self != self ? {'T(0)' if nan is None else 'nan'} "
        f": self == INFINITY ? {most if posinf is None else 'posinf'} "
        f": self == -INFINITY ? {f'-{most}' if neginf is None else 'neginf'} : self"
    )


def _real(expression: str, otherwise: str) -> Expression:
    return lambda dtype, **others: expression if dtype.is_floating_point else otherwise


EXPRESSIONS: dict[str, Expression] = {
    **{name: f"{name}(self)" for name in _AS_IN_C.split()},
    **{name: f"self {sign} other" for name, sign in _INFIX.items()},
    **{name: f"{function}(self, other)" for name, function in _OF_TWO.items()},
    **{name: _rounding(name) for name in ("ceil", "floor", "trunc")},
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max"), _clamp),
    "round": _rounding("rint"),
    "div": _divide,
    "gelu": _gelu,
    "nan_to_num": _nan_to_num,
    "add": "self + alpha * other",
    "sub": "self - alpha * other",
    "rsub": "other - alpha * self",
    "neg": "-self",
    "abs": "magnitude(self)",
    "angle": "phase(self)",
    "conj_physical": "conjugate(self)",
    "reciprocal": "T(1) / self",
    "pow": "power(self, exponent)",
    "frac": "self - trunc(self)",
    "sign": "(self > 0) - (self < 0)",
    "sgn": lambda dtype, **others: (
        "self ? self / T(magnitude(self)) : self" if dtype.is_complex else "(self > 0) - (self < 0)"
    ),
    "signbit": _real("signbit(self)", "self < 0"),
    "isnan": "self != self",
    "isposinf": _real("self == INFINITY", "false"),
    "isneginf": _real("self == -INFINITY", "false"),
    "bitwise_not": lambda dtype, **others: "!self" if dtype == torch.bool else "~self",
    "logical_not": "!self",
    "logical_xor": "!self != !other",
    "fmax": "self != self || other > self ? other : self",
    "fmin": "self != self || other < self ? other : self",
    "lcm": "self && other ? magnitude(T(self / common_divisor(self, other) * other)) : 0",
    "logaddexp2": "log_of_sum(self * T(M_LN2), other * T(M_LN2)) * T(M_LOG2E)",
    "addcmul": "self + value * tensor1 * tensor2",
    "addcdiv": "self + value * (tensor1 / tensor2)",
    "lerp": "magnitude(weight) < .5f ? self + weight * (end - self)"
    " : end - (end - self) * (T(1) - weight)",
    "where": "condition ? self : other",
    "masked_fill": "mask ? value : self",
    "heaviside": "self == 0 ? values : T(self > 0)",
    "xlogy": "other != other ? other : self == 0 ? 0 : self * log(other)",
    "special_xlog1py": "other != other ? other : self == 0 ? 0 : self * log1p(other)",
    "sinc": "self == 0 ? 1 : sinpi(self) / (T(M_PI) * self)",
    "lgamma": "log_gamma(self)",
    "digamma": "psi(self)",
    "erfinv": "inverse_erf(self)",
    "special_ndtri": "-M_SQRT2 * inverse_erfc(2. * self)",
    "relu": "greatest<T>(self, 0)",
    "threshold": "self <= threshold ? value : self",
    "threshold_backward": "self <= threshold ? 0 : grad_output",
    "hardtanh": "least(greatest(self, min_val), max_val)",
    "leaky_relu": "self > 0 ? self : self * negative_slope",
    "sigmoid": "logistic(self)",
    "sigmoid_backward": "grad_output * output * (1 - output)",
    "tanh_backward": "grad_output * (1 - output * output)",
    "silu": "self * logistic(self)",
    "mish": "self * tanh(soft_plus(self))",
    "softplus": "self * beta > threshold ? self : soft_plus(self * beta) / beta",
    "hardshrink": "magnitude(self) <= lambd ? 0 : self",
    "hardshrink_backward": "magnitude(self) <= lambd ? 0 : grad_out",
    "softshrink_backward": "magnitude(self) <= lambd ? 0 : grad_output",
    "hardtanh_backward": "self <= min_val || self >= max_val ? 0 : grad_output",
    "leaky_relu_backward": "self > 0 ? grad_output : grad_output * negative_slope",
}
