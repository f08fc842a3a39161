"""Matrix products through tensor descriptors, which gfx1250 copies with its tensor loads."""

import numpy as np
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.amd.gfx1250 import TensorDescriptor as GluonDescriptor
from triton.experimental.gluon.language.amd.gfx1250 import tdm, wmma
from triton.tools.tensor_descriptor import TensorDescriptor

from pytest_rocemu import Device

TILE = tl.constexpr(64)
TILE_K = tl.constexpr(32)


@triton.jit
def host_descriptor_kernel(a, b, c):
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, a.shape[1], TILE_K):
        total = tl.dot(a.load([row, k]), b.load([k, column]), total)
    c.store([row, column], total)


@triton.jit
def device_descriptor_kernel(a, b, c, M, N, K):
    host_descriptor_kernel(
        tl.make_tensor_descriptor(a, [M, K], [K, 1], [TILE, TILE_K]),
        tl.make_tensor_descriptor(b, [K, N], [N, 1], [TILE_K, TILE]),
        tl.make_tensor_descriptor(c, [M, N], [N, 1], [TILE, TILE]),
    )


@gluon.jit
def tensor_load_kernel(a, b, c, M, N, K):
    """Loads the next tiles into one half of LDS while it multiplies those in the other."""
    RESULT: gl.constexpr = gl.amd.AMDWMMALayout(3, True, [[0, 1], [1, 0]], instr_shape=[16, 16, 32])
    row, column = gl.program_id(0) * TILE, gl.program_id(1) * TILE
    lefts = gl.allocate_shared_memory(a.dtype, [2, TILE, TILE_K], a.layout)
    rights = gl.allocate_shared_memory(b.dtype, [2, TILE_K, TILE], b.layout)
    total = gl.zeros([TILE, TILE], gl.float32, RESULT)
    tdm.async_load(a, [row, 0], lefts.index(0))
    tdm.async_load(b, [0, column], rights.index(0))
    for step in range(gl.cdiv(K, TILE_K)):
        ahead = step + 1
        tdm.async_load(a, [row, ahead * TILE_K], lefts.index(ahead % 2))
        tdm.async_load(b, [ahead * TILE_K, column], rights.index(ahead % 2))
        tdm.async_wait(2)
        left = lefts.index(step % 2).load(gl.DotOperandLayout(0, RESULT, 8))
        right = rights.index(step % 2).load(gl.DotOperandLayout(1, RESULT, 8))
        total = wmma(left, right, total)
    tdm.async_wait(0)
    rows = row + gl.arange(0, TILE, gl.SliceLayout(1, RESULT))[:, None]
    columns = column + gl.arange(0, TILE, gl.SliceLayout(0, RESULT))[None, :]
    gl.store(c + rows * N + columns, total, (rows < M) & (columns < N))


_BLOCKS = [[TILE.value, TILE_K.value], [TILE_K.value, TILE.value], [TILE.value, TILE.value]]


def host_descriptor_matmul(device: Device, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    c = device.empty((len(a), b.shape[1]))
    matrices = (device.to_device(a), device.to_device(b), c)
    host_descriptor_kernel[_grid(c.shape)](*map(TensorDescriptor.from_tensor, matrices, _BLOCKS))
    return c.numpy()


def device_descriptor_matmul(device: Device, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    c = device.empty((len(a), b.shape[1]))
    inputs = map(device.to_device, (a, b))
    device_descriptor_kernel[_grid(c.shape)](*inputs, c, *c.shape, len(b))
    return c.numpy()


def tensor_load_matmul(device: Device, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """In Gluon, for gfx1250 only. Rows are padded in LDS to spread them over the banks."""
    c = device.empty((len(a), b.shape[1]))
    descriptors = []
    for matrix, block in zip((a, b), _BLOCKS, strict=False):
        layout = gl.PaddedSharedLayout.with_identity_for([[block[1], 8]], block, [1, 0])
        descriptors.append(GluonDescriptor.from_tensor(device.to_device(matrix), block, layout))
    tensor_load_kernel[_grid(c.shape)](*descriptors, c, *c.shape, len(b))
    return c.numpy()


def _grid(shape: tuple[int, ...]) -> list[int]:
    return [triton.cdiv(extent, TILE.value) for extent in shape]
