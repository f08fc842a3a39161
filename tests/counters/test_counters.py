"""Counters against real GPUs' measurements, and against kernels whose answer is known."""

import numpy as np
import pytest

from pytest_rocemu import Device, RocemuError

SOURCE = """
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void copy(double *a, double *c, int n) { int i = ITEM; if (i < n) c[i] = a[i]; }
__global__ void strided(float *a, float *out, int stride) { out[ITEM] = a[ITEM * stride]; }
__global__ void reread(volatile float *a, float *out, int n) {
  float sum = 0;
  for (int pass = 0; pass < 2; pass++)
    for (int i = threadIdx.x; i < n; i += blockDim.x) sum += a[i];
  out[ITEM] = sum;
}
__global__ void banks(float *out, int stride) {
  __shared__ float tile[4096];
  out[ITEM] = ((volatile __attribute__((address_space(3))) float *)tile)[threadIdx.x * stride];
}
template <class T> __device__ void horner(T *x, int terms) {
  T sum = 0, v = x[ITEM];
  for (int i = 0; i < terms; i++) sum = __builtin_elementwise_fma(sum, v, T(1));
  x[ITEM] = sum * v;
}
__global__ void horner32(float *x, int terms) { horner(x, terms); }
__global__ void horner64(double *x, int terms) { horner(x, terms); }
__global__ void stack(int n) {
  volatile int own[16];
  for (int i = 0; i < n; i++) own[i] = i;
}
__global__ void tally(int *bins) { atomicAdd(bins + ITEM % 3, 1); }
#ifdef __gfx942__
typedef _Float16 half4_t __attribute__((ext_vector_type(4)));
typedef float float4_t __attribute__((ext_vector_type(4)));
__global__ void matrix(half4_t *a, float4_t *c) {
  c[ITEM] = __builtin_amdgcn_mfma_f32_16x16x16f16(a[ITEM], a[ITEM], c[ITEM], 0, 0, 0);
}
#endif
"""

# AMD's measurements of this copy of 2^20 doubles, on an MI100, an MI210, an MI300X and an MI350X.
MEASURED = {
    "SQ_WAVES": 16384,
    "SPI_CSN_WAVE": 16384,
    "SPI_CSN_NUM_THREADGROUPS": 4096,
    "SQ_INSTS_VMEM": 32768,
    "SQ_INSTS_FLAT": 32768,
    "TA_FLAT_WAVEFRONTS": 32768,
    "TD_LOAD_WAVEFRONT": 32768,
    "SQ_INSTS_VMEM_RD": 16384,
    "SQ_INSTS_VMEM_WR": 16384,
    "TA_FLAT_READ_WAVEFRONTS": 16384,
    "TA_FLAT_WRITE_WAVEFRONTS": 16384,
    "TD_STORE_WAVEFRONT": 16384,
    "TCP_TOTAL_READ": 1048576,
    "TCP_TOTAL_WRITE": 1048576,
    "TCP_TOTAL_ACCESSES": 2097152,
    "TCP_TOTAL_CACHE_ACCESSES": 524288,
    "TCP_TCC_WRITE_REQ": 131072,
    "TCC_WRITE": 131072,
    "SQ_INSTS_BRANCH": 16384,
}


def count(target, kernel, *args, grid=1, block=64, **options):
    with Device(target, counters=True, **options) as device:
        args = [device.to_device(a) if isinstance(a, np.ndarray) else a for a in args]
        return device.compile(SOURCE)[kernel].launch(grid, block, args).counters


@pytest.mark.parametrize(
    ("product", "l1_reads", "l2_requests", "l2_misses"),
    [
        ("MI100", 131072, 262603, 262415),
        ("MI200", 131072, 204016, 131081),
        ("MI300X", 65536, 197471, 131311),
        ("MI350", 65536, 198002, 131138),
    ],
)
def test_a_copy_counts_as_on_real_gpus(product, l1_reads, l2_requests, l2_misses):
    counters = count(product, "copy", np.ones(2**20), np.ones(2**20), 2**20, grid=4096, block=256)
    assert {name: counters[name] for name in MEASURED} == MEASURED
    assert counters["TCP_TCC_READ_REQ"] == l1_reads
    assert counters["TCC_REQ"] == pytest.approx(l2_requests, rel=0.05)
    assert counters["TCC_MISS"] == pytest.approx(l2_misses, rel=0.01)
    if product == "MI350":
        assert (counters["SPI_CS0_WAVE"], counters["SPI_CS0_NUM_THREADGROUPS"]) == (16384, 4096)


@pytest.mark.parametrize("stride", [0, 1, 2, 8, 32, 64])
def test_a_stride_touches_more_lines(stride):
    counters = count("gfx942", "strided", np.ones(4096, "f4"), np.ones(64, "f4"), stride)
    assert counters["TCP_TCC_READ_REQ"] == len({lane * stride * 4 // 128 for lane in range(64)})


@pytest.mark.parametrize(("kibibytes", "fetches"), [(1024, 1), (16384, 2)])
def test_a_second_pass_hits_only_if_the_data_fits_in_the_l2(kibibytes, fetches):
    n = kibibytes * 256
    counters = count("MI300X", "reread", np.ones(n, "f4"), np.ones(64, "f4"), n)
    assert counters["TCC_EA0_RDREQ"] == pytest.approx(fetches * kibibytes * 8, abs=2)


@pytest.mark.parametrize(("stride", "ways"), [(0, 1), (1, 1), (2, 2), (3, 1), (32, 32), (33, 1)])
def test_bank_conflicts(stride, ways):
    counters = count("gfx942", "banks", np.ones(64, "f4"), stride)
    # 32 banks serve a wave in two halves.
    assert counters["SQ_LDS_BANK_CONFLICT"] == 2 * (ways - 1)
    assert (counters["SQ_LDS_IDX_ACTIVE"], counters["SQ_INSTS_LDS"]) == (2 * ways, 1)


@pytest.mark.parametrize("target", ["gfx90a", "gfx1100", "gfx1250"])
@pytest.mark.parametrize("bits", [32, 64])
def test_flops(target, bits):
    counters = count(target, f"horner{bits}", np.ones(256, f"f{bits // 8}"), 37, grid=2, block=128)
    waves = counters["SQ_WAVES"]
    assert waves == (4 if target == "gfx90a" else 8)
    assert counters[f"SQ_INSTS_VALU_FMA_F{bits}"] == 37 * waves
    assert counters[f"SQ_INSTS_VALU_FLOPS_FP{bits}"] == (2 * 37 + 1) * waves


def test_matrix_operations():
    counters = count("gfx942", "matrix", np.ones(512, "f2"), np.ones(512, "f4"), block=128)
    assert counters["SQ_INSTS_MFMA"] == counters["SQ_INSTS_VALU_MFMA_F16"] == 2
    assert 512 * counters["SQ_INSTS_VALU_MFMA_MOPS_F16"] == 2 * (2 * 16**3)


@pytest.mark.parametrize("target", ["gfx90a", "gfx1100"])
def test_workgroups_on_different_cus_share_no_scratch(target):
    counters = count(target, "stack", 16, grid=3, block=128)
    assert 64 * counters["TCC_EA_WRREQ"] == 3 * 128 * 16 * 4


def test_active_lanes_and_atomics():
    counters = count("gfx942", "tally", np.zeros(3, "i4"), block=10)
    assert counters["SQ_THREAD_CYCLES_VALU"] == 10 * counters["SQ_ACTIVE_INST_VALU"]
    assert counters["SQ_ITEMS"] == counters["TCP_TOTAL_ATOMIC_WITHOUT_RET"] == 10
    assert counters["TA_FLAT_ATOMIC_WAVEFRONTS"] == counters["TCC_ATOMIC"] == 1


def test_counters_do_not_depend_on_threads_or_fusing(monkeypatch):
    def run(threads):
        arrays = np.ones(2**20, "f4"), np.ones(8 * 256, "f4")
        return count("gfx1151", "reread", *arrays, 2**20, grid=8, block=256, threads=threads)

    first = run(1)
    assert run(1) == first and run(3) == first
    monkeypatch.setenv("ROCEMU_FUSE", "never")
    assert run(2) == first


def test_a_missing_counter_says_what_to_do():
    with pytest.raises(RocemuError, match="Similar ones: TCC_ATOMIC"):
        count("gfx942", "tally", np.zeros(3, "i4"))["TCC_ATOMIC_sum"]
    with Device("gfx942", counters=False) as device, pytest.raises(KeyError, match="counters=True"):
        device.compile(SOURCE)["tally"].launch(1, 64, (device.zeros(3, "i4"),)).counters["SQ_WAVES"]
