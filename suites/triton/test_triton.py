import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pytest_rocemu.plugin import require_module
from pytest_rocemu.workloads.triton import references
from pytest_rocemu.workloads.triton.references import normal

require_module("triton", extra="triton")

from pytest_rocemu.workloads.triton import (  # noqa: E402
    attention,
    descriptors,
    elementwise,
    matmul,
    rows,
)

# No size is a multiple of its block, so every mask matters.
COUNT = 5000
ROWS, WIDTH = 5, 781
M, N, K = 96, 80, 208


def factors(dtype):
    return normal(0, (M, K), dtype), normal(1, (K, N), dtype)


def assert_product(c, a, b):
    assert_allclose(c, references.matmul(a, b), atol=2e-4)


@pytest.mark.postsubmit
def test_add(rocemu_triton):
    x, y = normal(0, COUNT), normal(1, COUNT)
    assert_array_equal(elementwise.add(rocemu_triton, x, y), x + y)


@pytest.mark.postsubmit
def test_silu(rocemu_triton):
    x = normal(0, COUNT, np.float16) * 4
    assert_allclose(elementwise.silu(rocemu_triton, x), references.silu(x), rtol=5e-4, atol=1e-7)


@pytest.mark.presubmit
def test_softmax(rocemu_triton):
    x = normal(0, (ROWS, WIDTH)) * 3
    assert_allclose(rows.softmax(rocemu_triton, x), references.softmax(x), rtol=1e-5)


@pytest.mark.postsubmit
def test_layer_norm(rocemu_triton):
    inputs = normal(0, (ROWS, WIDTH)) + 2, normal(1, WIDTH), normal(2, WIDTH)
    expected = references.layer_norm(*inputs)
    assert_allclose(rows.layer_norm(rocemu_triton, *inputs), expected, atol=1e-5)


@pytest.mark.postsubmit
def test_rms_norm(rocemu_triton):
    inputs = normal(0, (ROWS, WIDTH), ml_dtypes.bfloat16), normal(1, WIDTH, ml_dtypes.bfloat16)
    normed = rows.rms_norm(rocemu_triton, *inputs).astype(np.float32)
    assert_allclose(normed, references.rms_norm(*inputs), rtol=2**-8)


@pytest.mark.postsubmit
def test_scan_cumulative_sum(rocemu_triton):
    x = np.round(normal(0, (ROWS, WIDTH)) * 100)
    assert_array_equal(rows.cumulative_sum(rocemu_triton, x), x.cumsum(axis=1))


@pytest.mark.postsubmit
def test_scan_recurrence(rocemu_triton):
    inputs = np.tanh(normal(0, (ROWS, WIDTH))), normal(1, (ROWS, WIDTH))
    expected = references.recurrence(*inputs)
    assert_allclose(rows.recurrence(rocemu_triton, *inputs), expected, atol=1e-5)


@pytest.mark.presubmit
def test_matmul_fp16(rocemu_triton):
    a, b = factors(np.float16)
    assert_product(matmul.matmul(rocemu_triton, a, b), a, b)


@pytest.mark.postsubmit
def test_matmul_bf16(rocemu_triton):
    a, b = factors(ml_dtypes.bfloat16)
    assert_product(matmul.matmul(rocemu_triton, a, b), a, b)


@pytest.mark.postsubmit
def test_matmul_fp8(rocemu_triton):
    a, b = factors(references.fp8_of(rocemu_triton.target))
    assert_product(matmul.matmul(rocemu_triton, a, b, tile=(32, 32, 128)), a, b)


@pytest.mark.postsubmit
@pytest.mark.parametrize("element_format", ["e4m3", "e2m1"])
def test_matmul_block_scaled(rocemu_triton, element_format):
    a, a_scales, a_values = references.mx_matrix(0, (64, 256), element_format)
    b, b_scales, b_values = references.mx_matrix(1, (96, 256), element_format)
    c = matmul.scaled_matmul(rocemu_triton, a, a_scales, b, b_scales, element_format)
    assert_allclose(c, a_values @ b_values.T, atol=2e-3)


@pytest.mark.postsubmit
def test_matmul_split_k(rocemu_triton):
    a, b = factors(np.float16)
    assert_product(matmul.matmul(rocemu_triton, a, b, tile=(32, 32, 32), splits=3), a, b)


@pytest.mark.postsubmit
@pytest.mark.parametrize(
    "multiply",
    [descriptors.host_descriptor_matmul, descriptors.device_descriptor_matmul],
    ids=["host", "device"],
)
def test_matmul_descriptors(rocemu_triton, multiply):
    a, b = factors(np.float16)
    assert_product(multiply(rocemu_triton, a, b), a, b)


@pytest.mark.presubmit
@pytest.mark.rocemu_requires("tensor_copy")
def test_matmul_tensor_loads(rocemu_triton):
    a, b = factors(np.float16)
    assert_product(descriptors.tensor_load_matmul(rocemu_triton, a, b), a, b)


@pytest.mark.postsubmit
@pytest.mark.parametrize("causal", [False, True], ids=["full", "causal"])
def test_flash_attention(rocemu_triton, causal):
    inputs = [normal(seed, (2, 100, 32), np.float16) for seed in range(3)]
    out = attention.attention(rocemu_triton, *inputs, causal=causal)
    assert_allclose(out, references.attention(*inputs, causal=causal), atol=2e-3)
