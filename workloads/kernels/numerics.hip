// Linear algebra, neural-network layers and physics, in every floating-point type.
#include "common.h"

constexpr int TILE = 16;

template <typename In, typename Out>
__device__ void tiled_gemm(const In* a, const In* b, Out* c, int m, int n, int k) {
  __shared__ In a_tile[TILE][TILE], b_tile[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, row = global_y(), column = global_x();
  Out sum = 0;
  for (int start = 0; start < k; start += TILE) {
    a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : In(0);
    b_tile[y][x] = column < n && start + y < k ? b[(start + y) * n + column] : In(0);
    __syncthreads();
    for (int i = 0; i < TILE; ++i) sum += Out(a_tile[y][i]) * Out(b_tile[i][x]);
    __syncthreads();
  }
  if (row < m && column < n) c[row * n + column] = sum;
}

#define GEMM(name, In, Out)                                            \
  KERNEL name(const In* a, const In* b, Out* c, int m, int n, int k) { \
    tiled_gemm(a, b, c, m, n, k);                                      \
  }
GEMM(gemm_f64, double, double)
GEMM(gemm_f32, float, float)
GEMM(gemm_f16, _Float16, float)
GEMM(gemm_bf16, __bf16, float)
GEMM(gemm_i8, signed char, int)

// Compressed sparse rows, one wave to a row.
KERNEL spmv(const int* starts, const int* columns, const double* values, const double* x, double* y,
            int rows) {
  int row = global_x() / warpSize;
  if (row >= rows) return;
  double sum = 0;
  for (int i = starts[row] + lane(); i < starts[row + 1]; i += warpSize)
    sum += values[i] * x[columns[i]];
  sum = wave_reduce(sum, Sum());
  if (lane() == 0) y[row] = sum;
}

// One matrix per workgroup and one row per thread. The lower triangle is overwritten.
KERNEL cholesky(double* matrices) {
  int n = blockDim.x, row = threadIdx.x;
  double* a = matrices + blockIdx.x * n * n;
  for (int column = 0; column < n; ++column) {
    if (row == column) a[row * n + row] = sqrt(a[row * n + row]);
    __syncthreads();
    if (row > column) a[row * n + column] /= a[column * n + column];
    __syncthreads();
    for (int i = column + 1; i <= row; ++i)
      a[row * n + i] -= a[row * n + column] * a[i * n + column];
  }
}

// Radix 2, over one signal of 2 * blockDim.x points per workgroup.
KERNEL fft(float2* signals, int log_n) {
  extern __shared__ float2 points[];
  int n = 1 << log_n, t = threadIdx.x;
  float2* signal = signals + blockIdx.x * n;
  for (int i = t; i < n; i += blockDim.x) points[__brev(i) >> (32 - log_n)] = signal[i];
  for (int span = 1; span < n; span *= 2) {
    __syncthreads();
    int k = t % span, low = 2 * (t - k) + k;
    float angle = -3.14159265f * k / span, c = cosf(angle), s = sinf(angle);
    float2 even = points[low], odd = points[low + span];
    float re = odd.x * c - odd.y * s, im = odd.x * s + odd.y * c;
    points[low] = make_float2(even.x + re, even.y + im);
    points[low + span] = make_float2(even.x - re, even.y - im);
  }
  __syncthreads();
  for (int i = t; i < n; i += blockDim.x) signal[i] = points[i];
}

KERNEL softmax(float* rows, int width) {
  float* row = rows + blockIdx.x * width;
  float top = -__builtin_inff(), sum = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) top = fmaxf(top, row[i]);
  top = block_reduce(top, Largest());
  for (int i = threadIdx.x; i < width; i += blockDim.x) sum += row[i] = expf(row[i] - top);
  sum = block_reduce(sum, Sum());
  for (int i = threadIdx.x; i < width; i += blockDim.x) row[i] /= sum;
}

KERNEL layer_norm(__bf16* rows, const __bf16* gain, int width, float epsilon) {
  __bf16* row = rows + blockIdx.x * width;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) sum += float(row[i]);
  float mean = block_reduce(sum, Sum()) / width;
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    squares += (float(row[i]) - mean) * (float(row[i]) - mean);
  float scale = rsqrtf(block_reduce(squares, Sum()) / width + epsilon);
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    row[i] = __bf16((float(row[i]) - mean) * scale * float(gain[i]));
}

using Halves = _Float16 __attribute__((ext_vector_type(2)));

// relu(x * weight + bias), in packed half precision with a single rounding.
KERNEL packed_relu(Halves* x, const Halves* weight, const Halves* bias, int pairs) {
  int i = global_x();
  if (i >= pairs) return;
  Halves affine = __builtin_elementwise_fma(x[i], weight[i], bias[i]);
  x[i] = __builtin_elementwise_maxnum(affine, Halves(0));
}

constexpr int HEAD = 8;

// Causal attention with a running softmax: one head per workgroup, one query per thread.
KERNEL attention(const _Float16* q, const _Float16* k, const _Float16* v, float* out) {
  int query = global_x();
  float top = -__builtin_inff(), total = 0, mix[HEAD] = {};
  for (int key = blockIdx.x * blockDim.x; key <= query; ++key) {
    float score = 0;
    for (int d = 0; d < HEAD; ++d) score += float(q[query * HEAD + d]) * float(k[key * HEAD + d]);
    score *= rsqrtf(float(HEAD));
    float new_top = fmaxf(top, score), decay = expf(top - new_top), weight = expf(score - new_top);
    for (int d = 0; d < HEAD; ++d) mix[d] = mix[d] * decay + weight * float(v[key * HEAD + d]);
    total = total * decay + weight;
    top = new_top;
  }
  for (int d = 0; d < HEAD; ++d) out[query * HEAD + d] = mix[d] / total;
}

// A body is x, y, z and mass.
KERNEL nbody(const float4* bodies, float* accelerations, int n, float softening) {
  __shared__ float4 tile[64];
  int i = global_x();
  float4 self = bodies[i < n ? i : 0];
  float a[3] = {};
  for (int start = 0; start < n; start += 64) {
    int other = start + threadIdx.x;
    tile[threadIdx.x] = other < n ? bodies[other] : make_float4(0, 0, 0, 0);
    __syncthreads();
#pragma unroll 4
    for (int j = 0; j < 64; ++j) {
      float d[3] = {tile[j].x - self.x, tile[j].y - self.y, tile[j].z - self.z};
      float inverse = rsqrtf(d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + softening);
      for (int axis = 0; axis < 3; ++axis)
        a[axis] += d[axis] * tile[j].w * inverse * inverse * inverse;
    }
    __syncthreads();
  }
  for (int axis = 0; axis < 3 && i < n; ++axis) accelerations[3 * i + axis] = a[axis];
}

__device__ float normal_cdf(float x) { return 0.5f + 0.5f * erff(x * 0.70710678f); }

KERNEL black_scholes(const float* spot, const float* strike, const float* years, float* call,
                     float rate, float volatility, int n) {
  int i = global_x();
  if (i >= n) return;
  float spread = volatility * sqrtf(years[i]);
  float d = (logf(spot[i] / strike[i]) + rate * years[i]) / spread + spread / 2;
  call[i] = spot[i] * normal_cdf(d) - strike[i] * expf(-rate * years[i]) * normal_cdf(d - spread);
}
