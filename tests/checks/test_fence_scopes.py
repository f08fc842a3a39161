"""What a fence or a barrier must have waited for, and how far it must reach, by LLVM's model."""

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault

FAMILIES = ["gfx908", "gfx90a", "gfx942", "gfx1100", "gfx1201", "gfx1250"]
WIDE, NARROW, NONE = "__threadfence()", "__threadfence_block()", 'asm volatile("" ::: "memory")'

MESSAGE = """__global__ void k(int *m) {{
  if (blockIdx.x == 0) {{ m[64] = 7; {release}; atomicCAS(m, 0, 1); return; }}
  {early};
  while (!atomicAdd(m, 0));
  {acquire};
  m[128] = m[64];
}}"""

LAST_WORKGROUP = """__global__ void k(int *m) {
  m[64 + blockIdx.x] = 3 + blockIdx.x;
  __threadfence();
  if (atomicAdd(m, 1) == 1) m[128] = m[64] + m[65];
}"""

# Each wave stores, loads something else, and then reads what the other wave has stored.
EXCHANGE = """__global__ void k(int *m) {{
  __shared__ int cells[256];
  int mine = (size_t)(cells + threadIdx.x), theirs = (size_t)(cells + 127 - threadIdx.x);
  int spare, got;
  asm volatile("ds_write_b32 %2, %4\\n ds_read_b32 %0, %2 offset:512\\n {middle}\\n"
               "ds_read_b32 %1, %3\\n {wait}"
               : "=&v"(spare), "=&v"(got) : "v"(mine), "v"(theirs), "v"(threadIdx.x) : "memory");
  m[threadIdx.x] = got;
}}"""


def run(target, source, grid=2, block=1):
    with Device(target) as gpu:
        memory = gpu.zeros(256, np.int32)
        gpu.compile(source)["k"].launch(grid, block, (memory,))
        return memory.numpy()


def message(target, release=WIDE, early="", acquire=WIDE):
    return run(target, MESSAGE.format(release=release, early=early, acquire=acquire))[128]


@pytest.mark.parametrize("target", FAMILIES)
def test_a_reader_needs_a_wide_fence_after_the_flag(target):
    assert message(target) == message(target, early=WIDE) == 7
    for wrong in ({"acquire": NARROW}, {"acquire": NONE}, {"early": WIDE, "acquire": NONE}):
        with pytest.raises(KernelFault, match="race"):
            message(target, **wrong)


# On gfx11 and gfx1201, the two fences release with the same code.
@pytest.mark.parametrize("target", ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1250"])
def test_a_writer_needs_a_wide_fence_before_the_flag(target):
    with pytest.raises(KernelFault, match="race"):
        message(target, release=NARROW)


@pytest.mark.parametrize("target", FAMILIES)
def test_the_last_workgroup_may_read_what_the_others_left(target):
    assert run(target, LAST_WORKGROUP)[128] == 7


@pytest.mark.parametrize("target", FAMILIES)
def test_an_lds_store_must_be_over_before_the_barrier(target):
    is_gfx12 = target.startswith("gfx12")
    wait = "s_wait_dscnt {}" if is_gfx12 else "s_waitcnt lgkmcnt({})"
    barrier = r"s_barrier_signal -1\n s_barrier_wait -1" if is_gfx12 else "s_barrier"

    def exchange(*middle):
        source = EXCHANGE.format(middle=r"\n".join(middle), wait=wait.format(0))
        return list(run(target, source, grid=1, block=128)[:128])

    for right in (
        [wait.format(0), barrier],
        [wait.format(1), barrier],
        [barrier, wait.format(1), barrier],
    ):
        assert exchange(*right) == list(reversed(range(128)))
    for wrong in ([barrier], [wait.format(2), barrier], [barrier, wait.format(0)], [barrier] * 2):
        with pytest.raises(KernelFault, match=f"(?s)race.*needs a {wait[:9]}"):
            exchange(*wrong)
