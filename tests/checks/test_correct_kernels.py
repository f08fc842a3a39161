"""What is right passes, under every check and every schedule."""

import re
from pathlib import Path

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault

SOURCE = Path(__file__).with_name("synchronised.hip")
RESULTS = dict(re.findall(r"KERNEL\((\w+)\) \{  // (\d+)", SOURCE.read_text()))


@pytest.mark.parametrize("optimize", ["3", pytest.param("0", marks=pytest.mark.postsubmit)])
@pytest.mark.parametrize("name", RESULTS)
def test_synchronised(target, name, optimize):
    if optimize == "0" and name in ("atomic_flag_in_lds", "ring_between_waves"):
        pytest.skip("unoptimised, an atomic load of LDS cannot be told from a plain one")
    if optimize == "0" and name.endswith("beside_an_atomic"):
        pytest.skip("unoptimised, a first guess reaches its compare-and-swap through the stack")
    for seed in (None, 0, 1, 2, 3):
        with Device(target, sanitize="all", schedule_seed=seed, timeout=20) as device:
            state, result = device.zeros(2048, np.int32), device.zeros(1, np.int32)
            device.compile(SOURCE, optimize=optimize)[name].launch(6, 256, (state, result))
            assert result.numpy()[0] == int(RESULTS[name])


NARROW_ATOMICS = """
template <class N> __device__ void update(N *last, int way) {
  if (way == 0) __hip_atomic_fetch_add(last, N(1), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  if (way == 1) __atomic_fetch_or(last, N(64), __ATOMIC_RELAXED);
  if (way == 2) __atomic_fetch_and(last, N(0), __ATOMIC_RELAXED);
  if (way == 3) __atomic_exchange_n(last, N(9), __ATOMIC_RELAXED);
}
__global__ void int8(char *x, int index, int way) { update(x + index, way); }
__global__ void int16(short *x, int index, int way) { update(x + index, way); }
__global__ void in_lds(half *out) {
  extern __shared__ half sums[];
  if (threadIdx.x < 3) sums[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&sums[2], half(1.f));
  __syncthreads();
  if (threadIdx.x < 3) out[threadIdx.x] = sums[threadIdx.x];
}
__global__ void whole(int *x, int way) {
  if (way == 0) x[0] = ((volatile int *)x)[1];
  if (way == 1) atomicAdd(x + 1, 1);
  if (way == 2) atomicOr(x + 1, 1 << 16);
}"""


@pytest.mark.parametrize(("dtype", "count"), [("int8", 5), ("int8", 7), ("int16", 33)])
def test_a_narrow_atomic_on_the_last_element(target, dtype, count):
    with Device(target, sanitize="all") as device:
        kernel = device.compile(NARROW_ATOMICS)[dtype]
        for way, last in enumerate([1 + 100, 1 | 64, 0, 9]):
            x = device.to_device(np.ones(count, dtype))
            kernel.launch(2, 50, (x, count - 1, way))
            assert x.numpy().tolist() == [1] * (count - 1) + [last]
            with pytest.raises(KernelFault, match="out-of-bounds"):
                kernel.launch(1, 1, (x, count, way))


def test_a_narrow_atomic_at_the_end_of_lds(target):
    with Device(target, sanitize="all") as device:
        out = device.empty(3, np.float16)
        device.compile(NARROW_ATOMICS)["in_lds"].launch(1, 128, (out,), shared=6)
        assert out.numpy().tolist() == [0, 0, 128]


@pytest.mark.parametrize("way", range(3))
def test_a_whole_dword_must_still_be_inside(target, way):
    with Device(target) as device:
        x = device.zeros(6, np.uint8)
        with pytest.raises(KernelFault, match="runs 2 bytes past the end"):
            device.compile(NARROW_ATOMICS)["whole"].launch(1, 1, (x.address, way))


PADDED = """
struct ALIGNMENT Padded { FIELDS };
__global__ void fill(Padded *p) { p[threadIdx.x].a = 1; p[threadIdx.x].b = 2; }
__global__ void copy(const Padded *p, Padded *q) { q[threadIdx.x] = p[threadIdx.x]; }
__global__ void first(const Padded *__restrict__ p, Padded *__restrict__ q) { q[threadIdx.x] = *p; }
__global__ void change(const Padded *p, Padded *q) {
  Padded value = p[threadIdx.x];
  value.a += 1;
  q[threadIdx.x] = value;
}
__global__ void staged(const Padded *p, Padded *q) {
  __shared__ Padded tile[64];
  tile[threadIdx.x] = p[threadIdx.x];
  __syncthreads();
  q[threadIdx.x] = tile[63 - threadIdx.x];
}
__global__ void add(const Padded *p, int *sums) {
  sums[threadIdx.x] = p[threadIdx.x].a + p[threadIdx.x].b;
}
__global__ void use(const int *p, int *sums) {
  for (int i = 0; i < sizeof(Padded) / 4; i++) sums[0] += p[i];
}"""


@pytest.mark.parametrize("optimize", ["3", pytest.param("0", marks=pytest.mark.postsubmit)])
@pytest.mark.parametrize(
    ("alignment", "fields"),
    [("", "char a; double b;"), ("", "double b; short a;"), ("alignas(64)", "int a, b;")],
)
def test_padding_may_be_copied_and_not_used(target, alignment, fields, optimize):
    with Device(target, sanitize="all") as device:
        source = PADDED.replace("ALIGNMENT", alignment).replace("FIELDS", fields)
        module = device.compile(source, optimize=optimize)
        p, sums = device.empty(1024, np.int32), device.zeros(64, np.int32)
        module["fill"].launch(1, 64, (p,))
        for name, expected in {"copy": 3, "first": 3, "change": 4, "staged": 3}.items():
            q = device.empty(1024, np.int32)
            module[name].launch(1, 64, (p, q))
            module["add"].launch(1, 64, (q, sums))
            assert (sums.numpy() == expected).all()
        if optimize == "3":  # a spill loses the mark
            with pytest.raises(KernelFault, match="uninitialised"):
                module["use"].launch(1, 1, (q, sums))
