"""With the fixture `rocemu_triton`, Triton compiles for the emulated GPU and launches on it."""

import numpy as np


def test_softmax(rocemu_triton):
    from kernels.softmax import softmax  # The fixture skips this test if Triton is missing.

    x = np.random.default_rng(0).normal(size=(8, 500)).astype(np.float32)
    out = rocemu_triton.zeros(x.shape, np.float32)
    softmax[(8,)](rocemu_triton.to_device(x), out, 500, BLOCK=512)
    expected = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(out.numpy(), expected, rtol=1e-5)
