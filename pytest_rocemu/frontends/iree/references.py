"""What the runners of IREE's generated suites do in C++: make inputs, and judge results.

The `check_*` functions return what is wrong, or None.
"""

import math
from typing import NamedTuple

import ml_dtypes
import numpy as np

from pytest_rocemu.frontends.iree.expectations import report

MAX_PRODUCTS = 1 << 35
"""Of a larger matmul, only some rows are compared."""
ATTENTION_TOLERANCE = 0.03
"""Of the largest value. Kernels round the scaled queries and the weights to 16 bits."""

_MULTIPLIER, _MODULUS = 48271, 2**31 - 1
_LARGEST_INPUT = {1: 2, 2: 4, 4: 8, 8: 16}  # By the bytes of an element.


class Rules(NamedTuple):
    tolerance: float = 0
    """The difference that floats must stay below, unless they are equal."""
    scale: float | None = None
    """Attention's. Its runner is not told it."""


def random_tensor(shape: tuple[int, ...], dtype: np.dtype, seed: int) -> np.ndarray:
    """The same small integers as IREE's, whose sums are exact in any order."""
    most = 2 if dtype == ml_dtypes.bfloat16 else _LARGEST_INPUT[dtype.itemsize]
    least = 0 if dtype.kind == "u" else -most
    if dtype == np.uint8:
        most = 255
    elif dtype == ml_dtypes.float8_e8m0fnu:
        least, most = 1, 8
    # The product wraps at 32 bits, so the states soon repeat.
    count, places, state = math.prod(shape), dict[int, int](), seed
    while (state := (state * _MULTIPLIER & 0xFFFFFFFF) % _MODULUS) not in places:
        places[state] = len(places)
        if len(places) >= count:
            break
    values = (np.fromiter(places, np.int64) % (most - least + 1) + least).astype(dtype)
    start = places[state]
    cycle = np.tile(values[start:], max(0, count - start) // (len(values) - start) + 1)
    return np.concatenate([values[:start], cycle])[:count].reshape(shape)


def check_matmul(
    rules: Rules, lhs: np.ndarray, rhs: np.ndarray, start: np.ndarray | None, actual: np.ndarray
) -> str | None:
    """With or without a batch."""
    step = actual.size * lhs.shape[-1] // MAX_PRODUCTS | 1  # Odd, to reach every row of a tile.
    rows = np.s_[..., ::step, :]
    wide = np.float32 if actual.dtype == np.float32 else np.float64
    expected = lhs[rows].astype(wide) @ rhs.astype(wide, copy=False)
    if start is not None:
        expected += start[rows].astype(wide)
    wrong = _compare(rules, actual[rows], expected)
    return f"In every {step}th row, {wrong}" if wrong and step > 1 else wrong


def check_convolution(
    rules: Rules,
    steps: tuple[int, int, int, int],
    image: np.ndarray,
    filters: np.ndarray,
    start: np.ndarray | None,
    actual: np.ndarray,
) -> str | None:
    """NCHW and FCHW. `steps` are the strides and then the dilations."""
    down, across, apart_down, apart_across = steps
    expected = np.zeros(actual.shape) if start is None else start.astype(float)
    height, width = actual.shape[2:]
    for row, column in np.ndindex(filters.shape[2:]):
        window = image[..., row * apart_down :: down, column * apart_across :: across]
        operands = window[..., :height, :width].astype(float), filters[..., row, column]
        expected += np.einsum("nchw,fc->nfhw", *operands, dtype=float, optimize=True)
    return _compare(rules, actual, expected)


def check_attention(
    rules: Rules,
    query: np.ndarray,
    key: np.ndarray,
    value: np.ndarray,
    mask: np.ndarray | None,
    actual: np.ndarray,
) -> str | None:
    scale = query.shape[-1] ** -0.5 if rules.scale is None else rules.scale
    scores = query.astype(float) @ key.astype(float).mT * scale
    if mask is not None:
        scores[mask == 0] = -np.inf
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    expected = weights / weights.sum(-1, keepdims=True) @ value.astype(float)
    tolerance = max(rules.tolerance, ATTENTION_TOLERANCE * float(np.abs(value).max()))
    return _compare(Rules(tolerance), actual, expected)


def _compare(rules: Rules, actual: np.ndarray, exact: np.ndarray) -> str | None:
    expected = exact.astype(actual.dtype)
    good = actual == expected
    if actual.dtype.kind not in "iu" and not good.all():
        got, wanted = actual.astype(float), expected.astype(float)
        good |= np.abs(got - wanted) < rules.tolerance
        if actual.dtype == ml_dtypes.bfloat16:  # Past 127, a sum in this type has been rounded.
            good |= (np.maximum(np.abs(got), np.abs(wanted)) > 127) & (np.abs(got - wanted) < 10)
    return report("differ from NumPy's", good, actual, expected)
