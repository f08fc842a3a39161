// Each kernel writes one row per expression, with a column per thread.
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdint>

template <class T, class... Values>
__device__ void write_column(T* out, Values... values) {
  int row = 0;
  ((out[row++ * blockDim.x + threadIdx.x] = values), ...);
}

__global__ __launch_bounds__(24, 1) void coordinates(uint3* out) {
  dim3 grid = gridDim;
  unsigned block = (blockIdx.z * grid.y + blockIdx.y) * grid.x + blockIdx.x;
  unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  uint3* mine = out + 3 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
  mine[0] = threadIdx, mine[1] = blockIdx, mine[2] = make_uint3(grid.x, grid.y, grid.z);
}

__global__ void shuffles(int64_t* out, const int64_t* in) {
  int64_t v = in[threadIdx.x];
  write_column(out, warpSize, __shfl(v, __lane_id() * 7), __shfl(short(v), 3, 8), __shfl_up(v, 3),
               __shfl_down_sync(~0ull, v, 5, 16), __shfl_xor(v, warpSize / 2 + 1),
               __reduce_max_sync(~0ull, v));
}

__global__ void votes(uint64_t* out, const int* in) {
  int v = in[threadIdx.x];
  write_column(out, __ballot(v & 1), __match_any(v), __any(v == 7), __all(v < 7),
               __syncthreads_count(v == 2), __syncthreads_or(v == 7), __syncthreads_and(v < 7));
}

__global__ void bits(int64_t* out, const unsigned* in) {
  unsigned a = in[threadIdx.x], b = in[blockDim.x - 1 - threadIdx.x];
  write_column(out, __popc(a), __clz(a), __ffs(a), __brev(a), __umulhi(a, b), __mulhi(a, b),
               __funnelshift_l(a, b, 37), __byte_perm(a, b, 0x7250), min(a, b), max(int(a), 0),
               __float2int_rn(a % 64 * -.5f));
}

template <class T>
__global__ void atomics(T* totals, const T* in) {
  extern __shared__ char dynamic[];
  T* local = (T*)dynamic;
  T v = in[blockIdx.x * blockDim.x + threadIdx.x];
  if (threadIdx.x == 0) *local = 0;
  __syncthreads();
  atomicAdd_block(local, v);
  __syncthreads();
  if (threadIdx.x == 0) unsafeAtomicAdd(totals, *local);
  atomicSub(totals + 1, v);
  atomicMin(totals + 2, v);
  atomicMax_system(totals + 3, v);
  atomicAdd(totals + 4, atomicExch(totals + 5, 1));
  for (T seen = 0, old; (old = atomicCAS(totals + 6, seen, seen + 1)) != seen;) seen = old;
  __threadfence();
}
template __global__ void atomics(int*, const int*);
template __global__ void atomics(unsigned long*, const unsigned long*);
template __global__ void atomics(float*, const float*);
template __global__ void atomics(double*, const double*);

__global__ void bitwise_atomics(unsigned* totals) {
  atomicOr(totals, 1 << threadIdx.x);
  atomicXor(totals + 1, threadIdx.x);
  atomicAnd(totals + 2, ~(1 << threadIdx.x));
  atomicInc(totals + 3, 7);
  atomicDec(totals + 4, 7);
}

__constant__ float weights[2] = {2, 3};

__global__ void vectors(float4* out, const float4* in) {
  static_assert(sizeof(float3) == 12 && alignof(float4) == 16 && alignof(char2) == 2);
  float4 v;
  memcpy(&v, in + threadIdx.x, sizeof v);
  v += weights[threadIdx.x % 2] * v - make_float4(1, 2, 3, 4);
  out[threadIdx.x] = -v / 2;
}

template <class H, class Pair>
__global__ void halves(H* out, H* totals, const H* in, H scale) {
  H a = in[threadIdx.x], b = in[blockDim.x - 1 - threadIdx.x];
  Pair pair = __hmul2(Pair{a, b}, Pair{scale, a});
  write_column(out, a + b, __hmul(a, scale), a / b, __hmax(a, b), hsqrt(__habs(a)), H(a * 0.1f),
               a < b, pair.x, pair.y);
  atomicAdd(totals, H(1));
  atomicAdd((Pair*)totals + 1, Pair{1, 2});
}
template __global__ void halves<half, half2>(half*, half*, const half*, half);
template __global__ void halves<__hip_bfloat16, __hip_bfloat162>(
    __hip_bfloat16*, __hip_bfloat16*, const __hip_bfloat16*, __hip_bfloat16);

__global__ void roundings(double* out, const double* in) {
  double x = in[threadIdx.x];
  hip_bfloat16 chopped;
  chopped.data = __float_as_uint(x) >> 16;
  write_column(out, __double2float_rd(x), __double2float_ru(x), __double2float_rz(x),
               __float2half_rd(x), __float2half_ru(x), __float2half_rz(x), __float2bfloat16_rz(x),
               chopped, __half2int_rd(half(fmod(x, 99))));
}

namespace cg = cooperative_groups;

__device__ int from_the_next(cg::thread_group group, int* places, int value) {
  places[group.thread_rank()] = value;
  group.sync();
  value = places[(group.thread_rank() + 1) % group.size()];
  group.sync();
  return value;
}

__global__ void groups(int4* out, int* places) {
  __shared__ int near[96];
  cg::grid_group grid = cg::this_grid();
  cg::thread_block block = cg::this_thread_block();
  int i = grid.thread_rank();
  out[i].x = from_the_next(grid, places, from_the_next(grid, places, i));
  out[i].y = from_the_next(block, near, i);
  out[i].z = from_the_next(cg::tiled_partition(block, 8), near + threadIdx.x / 8 * 8, i);
  if (i % 4 == 1) {
    cg::coalesced_group active = cg::coalesced_threads();
    out[i].w = active.shfl(i, active.thread_rank() ^ 1);
  }
}

__global__ void asserts(int limit) { assert(threadIdx.x < limit); }

__global__ void prints(float x) { printf("%d: %.1f %s\n", threadIdx.x, x, "done"); }
