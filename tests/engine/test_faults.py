"""What a kernel must not do stops it with a report, and leaves the device usable."""

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault
from tests.support.assembly import Machine, Snippet, assemble

SOURCE = """
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void fill(int *out, int shift) { out[(int)ITEM + shift] = ITEM; }
__global__ void gather(int *out, int **from) { out[ITEM] = *from[ITEM]; }
__global__ void uniform_read(int *out, const int *__restrict__ in, int i) { out[ITEM] = in[i]; }
__global__ void count(int *out, int i) { atomicAdd(out + i, 1); }
__global__ void misaligned(char *out) { atomicAdd((int *)(out + 2), 1); }
__constant__ const int table[4] = {1, 2, 3, 4};
__global__ void overwrite_code(int *) { *(volatile int *)(__builtin_amdgcn_s_getpc() & ~3ull) = 0; }
__global__ void lds_write(int *out, int shift) {
  __shared__ int tile[64];
  tile[threadIdx.x + shift] = 1;
  __syncthreads();
  out[ITEM] = tile[threadIdx.x];
}
__global__ void private_write(int *out, int i) {
  volatile int local[40];
  local[threadIdx.x == 5 ? i : 0] = 1;
  out[ITEM] = local[0];
}
__global__ void give_up(int *out) { if (ITEM == 70) __builtin_trap(); out[ITEM] = 1; }
__global__ void spin(volatile int *flag) { while (!*flag) {} }
"""


@pytest.fixture
def module(device):
    return device.compile(SOURCE)


def report(kernel, *args, grid=1, block=64):
    with pytest.raises(KernelFault) as caught:
        kernel.launch(grid=grid, block=block, args=args)
    return str(caught.value)


def test_a_write_past_the_end_names_everything(device, module):
    out = device.zeros(200, np.int32)
    text = report(module["fill"], out, 0, grid=4)
    lane = 8 % device.target.wave_size
    for part in ("fill", "out-of-bounds write of 4 bytes", "global_store", "workgroup (3, 0, 0)"):
        assert part in text
    assert f"lane {lane}, thread (8, 0, 0)" in text
    assert "0 bytes past the end" in text
    module["fill"].launch(grid=3, block=64, args=(out, 0))
    np.testing.assert_array_equal(out.numpy()[:192], np.arange(192))


def test_a_write_before_the_start(device, module):
    assert "4 bytes before" in report(module["fill"], device.zeros(64, np.int32), -1)


def test_an_access_that_straddles_the_end(device, module):
    assert "runs 1 bytes past the end" in report(module["fill"], device.zeros(255, np.uint8), 0)


def test_lanes_may_touch_different_allocations_but_each_is_checked(device, module):
    cells = [device.to_device(np.int32([7 * i])) for i in range(64)]
    pointers = np.uint64([cell.data_ptr() for cell in cells])
    out = device.zeros(64, np.int32)
    module["gather"].launch(grid=1, block=64, args=(out, device.to_device(pointers)))
    np.testing.assert_array_equal(out.numpy(), 7 * np.arange(64))
    pointers[21] += 4
    assert "thread (21, 0, 0)" in report(module["gather"], out, device.to_device(pointers))
    pointers[21] = 0
    assert "null pointer" in report(module["gather"], out, device.to_device(pointers))
    pointers[21] = cells[21].data_ptr()
    cells[21].free()
    assert "use after free" in report(module["gather"], out, device.to_device(pointers))


def test_scalar_loads_and_atomics_are_checked(device, module):
    out, small = device.zeros(64, np.int32), device.zeros(3, np.int32)
    assert "out-of-bounds read" in report(module["uniform_read"], out, small, 3)
    assert "out-of-bounds write" in report(module["count"], small, 3)
    assert "misaligned atomic" in report(module["misaligned"], small)


def test_code_is_read_only(device, module):
    assert "read-only" in report(module["overwrite_code"], device.zeros(1, np.int32))


def test_lds_and_scratch_writes_are_checked(device, module):
    out = device.zeros(64, np.int32)
    text = report(module["lds_write"], out, 1)
    assert "LDS write of 4 bytes at offset 256" in text and "thread (63, 0, 0)" in text
    text = report(module["private_write"], out, 1000)
    assert "out-of-bounds scratch write" in text and "lane 5," in text


def test_a_trap(device, module):
    text = report(module["give_up"], device.zeros(128, np.int32), grid=2)
    assert "trap" in text and "s_trap 2" in text and "workgroup (1, 0, 0)" in text


def test_a_timeout(target):
    with Device(target, timeout=0.05) as device:
        flag = device.zeros(1, np.int32)
        spin = device.compile(SOURCE)["spin"]
        text = report(spin, flag)
        assert "timeout" in text and "instruction:" in text and "lane 0" in text
        spin.launch(grid=1, block=64, args=(flag.copy_from(np.int32([1])),))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ds_add_u32 v0, v1 gds", "not implemented with gds"),
        ("s_sethalt 1", "s_sethalt"),
        ("image_load v[0:3], v0, s[0:7] dmask:0xf", "image_load"),
        (".long 0xffffffff", "unsupported instruction"),
        ("s_mov_b64 s[0:1], 0\ns_setpc_b64 s[0:1]", "has left the code"),
    ],
)
def test_what_cannot_be_emulated_faults_only_when_reached(text, message):
    reached, skipped = assemble(
        Machine("gfx908", 64), [Snippet(text), Snippet(f"s_branch 1f\n{text}\n1: s_mov_b32 s5, 9")]
    )
    assert skipped.run().s(5) == 9
    with pytest.raises(KernelFault, match=message):
        reached.run()
