"""Inputs for the kernels, and their answers in NumPy's float64."""

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from pytest_rocemu import Target

_EPSILON = 1e-5
_MX_ELEMENTS = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m1": ml_dtypes.float4_e2m1fn,
}


def normal(seed: int, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def fp8_of(target: Target) -> DTypeLike:
    """The E4M3 type that the target multiplies. Where it has none, Triton converts OCP's."""
    return ml_dtypes.float8_e4m3fnuz if "fp8_fnuz" in target.features else ml_dtypes.float8_e4m3fn


def mx_matrix(
    seed: int, shape: tuple[int, int], element_format: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The packed elements, the E8M0 scale of each 32 of them, and the values that they mean."""
    elements = normal(seed, shape, _MX_ELEMENTS[element_format])
    exponents = np.random.default_rng(seed).integers(-2, 3, (shape[0], shape[1] // 32))
    packed: np.ndarray = elements.view(np.uint8)
    if element_format == "e2m1":
        packed = packed[:, ::2] | packed[:, 1::2] << 4
    values = _wide(elements) * np.exp2(exponents).repeat(32, axis=1)
    return packed, (exponents + 127).astype(np.uint8), values


def silu(x: np.ndarray) -> np.ndarray:
    return _wide(x) / (1 + np.exp(-_wide(x)))


def softmax(x: np.ndarray) -> np.ndarray:
    weights = np.exp(_wide(x) - _wide(x).max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def rms_norm(x: np.ndarray, gain: np.ndarray) -> np.ndarray:
    return _wide(x) / np.sqrt(np.mean(_wide(x) ** 2, -1, keepdims=True) + _EPSILON) * _wide(gain)


def layer_norm(x: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return rms_norm(_wide(x) - _wide(x).mean(-1, keepdims=True), gain) + _wide(bias)


def recurrence(factors: np.ndarray, terms: np.ndarray) -> np.ndarray:
    out = _wide(terms)
    for column in range(1, out.shape[1]):
        out[:, column] += out[:, column - 1] * factors[:, column]
    return out


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _wide(a) @ _wide(b)


def attention(q: np.ndarray, k: np.ndarray, v: np.ndarray, *, causal: bool) -> np.ndarray:
    scores = matmul(q, k.mT) / np.sqrt(q.shape[-1])
    if causal:
        scores = np.where(np.tri(q.shape[-2], dtype=bool), scores, -np.inf)
    return matmul(softmax(scores), v)


def _wide(x: np.ndarray) -> np.ndarray:
    return x.astype(np.float64)
