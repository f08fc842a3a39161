"""Compiled kernels, with one wait or one barrier at a time replaced by `s_nop`."""

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault
from pytest_rocemu.codeobject import load_code_object
from pytest_rocemu.isa.decoder import Decoder

SOURCE = """
extern "C" __global__ void gemm(const float *a, const float *b, float *c, int n) {
  __shared__ float left[16][16], right[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    left[y][x] = a[row * n + k + x];
    right[y][x] = b[(k + y) * n + column];
    __syncthreads();
    for (int i = 0; i < 16; i++) sum += left[y][i] * right[i][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}
extern "C" __global__ void scan(const float *a, const float *b, float *c, int n) {
  __shared__ float tile[256];
  int t = threadIdx.y * 16 + threadIdx.x, item = (blockIdx.y * 2 + blockIdx.x) * 256 + t;
  float sum = a[item] + __shfl_xor(b[(int)a[item] & 31], 1);
  for (int distance = 1; distance < 8 * n; distance *= 2) {
    tile[t] = sum;
    __syncthreads();
    if (t >= distance) sum += tile[t - distance];
    __syncthreads();
  }
  c[item] = sum;
}"""
S_NOP = (0xBF800000).to_bytes(4, "little")
# gfx1250's xcnt protects an instruction's sources for a replay after a page fault.
NOT_FOR_DATA = ("s_wait_alu", "s_waitcnt_depctr", "s_wait_xcnt")


def instructions_of(module, name):
    """Each one with its place in the file."""
    code_object = load_code_object(module.data, module.device.target)
    kernel = code_object.kernels[name]
    decoder = Decoder(module.device.target.arch, kernel.descriptor.wave_size)
    code = code_object.image(0)[kernel.entry :][: code_object.symbol_at(kernel.entry).size]
    start, offset = module.data.index(code), 0
    while offset < len(code):
        instruction = decoder.decode(code, offset)
        yield start + offset, instruction
        offset += instruction.size


def finding(device, data, name, place=None):
    if place is not None:
        data = data[:place] + S_NOP + data[place + 4 :]
    random = np.random.default_rng(0)
    a, b = (device.to_device(random.random(1024, np.float32) * 9) for _ in "ab")
    try:
        device.load(data)[name].launch((2, 2), (16, 16), (a, b, device.zeros(1024), 32))
    except KernelFault as fault:
        return str(fault)
    return ""


def is_needed(listing, index):
    """Whether a load is issued between this wait and the one before it that empties its counter.

    LLVM also waits for stores, and for loads that an earlier wait on another path has covered.
    """
    for _, earlier in reversed(listing[:index]):
        if earlier.name.startswith("s_wait") and earlier.name not in NOT_FOR_DATA:
            return False
        if any(word in earlier.name for word in ("_load", "_read", "permute")):
            return earlier.encoding != "VOP1"
    return False


@pytest.mark.parametrize("name", ["gemm", "scan"])
def test_removing_a_barrier_is_a_race(target, name):
    with Device(target, sanitize="race") as device:
        module = device.compile(SOURCE)
        assert not finding(device, module.data, name)
        listing = instructions_of(module, name)
        places = [p for p, each in listing if each.name in ("s_barrier", "s_barrier_wait")]
        assert len(places) == 2
        for place in places:
            assert "race" in finding(device, module.data, name, place)


@pytest.mark.parametrize("name", ["gemm", "scan"])
def test_removing_a_wait_is_found(target, name):
    with Device(target, sanitize="wait") as device:
        module = device.compile(SOURCE)
        assert not finding(device, module.data, name)
        listing = list(instructions_of(module, name))
        waits = [
            (index, place)
            for index, (place, each) in enumerate(listing)
            if each.name.startswith("s_wait") and each.name not in NOT_FOR_DATA
        ]
        needed = [place for index, place in waits if is_needed(listing, index)]
        assert len(needed) >= 3
        missed = [
            hex(p) for p in needed if "missing wait" not in finding(device, module.data, name, p)
        ]
        assert not missed
