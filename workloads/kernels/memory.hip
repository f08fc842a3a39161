// Kernels that mostly move data: every access width, strides, tiles and 3D grids.
#include "common.h"

KERNEL copy(const float* in, float* out, int n) {
  int vectors = n / 4;
  for (int i = global_x(); i < vectors; i += gridDim.x * blockDim.x)
    reinterpret_cast<float4*>(out)[i] = reinterpret_cast<const float4*>(in)[i];
  int last = 4 * vectors + global_x();
  if (last < n) out[last] = in[last];
}

KERNEL daxpy(double a, const double* x, double* y, long n) {
  if (long i = global_x(); i < n) y[i] += a * x[i];
}

KERNEL transpose(const short* in, short* out, int rows, int columns) {
  __shared__ short tile[32][33];
  int left = blockIdx.x * 32, top = blockIdx.y * 32, x = threadIdx.x;
  for (int y = threadIdx.y; y < 32; y += blockDim.y)
    if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += blockDim.y)
    if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
}

KERNEL embedding(const _Float16* table, const long* tokens, _Float16* out, int width) {
  const _Float16* row = table + tokens[blockIdx.x] * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) out[blockIdx.x * width + i] = row[i];
}

KERNEL grayscale(const u8* rgb, u8* gray, int pixels) {
  int i = global_x();
  if (i < pixels) gray[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

KERNEL laplacian(const float* in, float* out, int nx, int ny, int nz) {
  int x = global_x() + 1, y = global_y() + 1, z = global_z() + 1;
  if (x >= nx - 1 || y >= ny - 1 || z >= nz - 1) return;
  int plane = nx * ny, i = z * plane + y * nx + x;
  out[i] = in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - plane] + in[i + plane] -
           6 * in[i];
}

// The host sets the filter.
__constant__ float filter[5][5];

KERNEL convolution(const float* in, float* out, int height, int width) {
  extern __shared__ float halo[];
  int pitch = blockDim.x + 4;
  for (int y = threadIdx.y; y < blockDim.y + 4; y += blockDim.y)
    for (int x = threadIdx.x; x < pitch; x += blockDim.x) {
      int row = blockIdx.y * blockDim.y + y - 2, column = blockIdx.x * blockDim.x + x - 2;
      bool inside = row >= 0 && row < height && column >= 0 && column < width;
      halo[y * pitch + x] = inside ? in[row * width + column] : 0;
    }
  __syncthreads();
  if (global_x() >= width || global_y() >= height) return;
  float sum = 0;
  for (int y = 0; y < 5; ++y)
    for (int x = 0; x < 5; ++x)
      sum += filter[y][x] * halo[(threadIdx.y + y) * pitch + threadIdx.x + x];
  out[global_y() * width + global_x()] = sum;
}

KERNEL life(const u8* cells, u8* next, int height, int width) {
  int x = global_x(), y = global_y();
  if (x >= width || y >= height) return;
  int around = 0;
  for (int dy = -1; dy <= 1; ++dy)
    for (int dx = -1; dx <= 1; ++dx)
      if (dx || dy) around += cells[(y + dy + height) % height * width + (x + dx + width) % width];
  next[y * width + x] = around == 3 || (around == 2 && cells[y * width + x]);
}

struct Particle {
  float position[3];
  short charge;
  signed char spin;
  double mass;
};

KERNEL split_records(const Particle* in, float* x, int* moment, double* mass, int n) {
  int i = global_x();
  if (i >= n) return;
  Particle particle = in[i];
  for (int axis = 0; axis < 3; ++axis) x[axis * n + i] = particle.position[axis];
  moment[i] = particle.charge * particle.spin;
  mass[i] = particle.mass;
}

KERNEL quantize(const float* in, signed char* out, float scale, int n) {
  int i = global_x();
  if (i < n) out[i] = static_cast<signed char>(fminf(fmaxf(rintf(in[i] / scale), -128), 127));
}

KERNEL narrow(const float* in, _Float16* halves, __bf16* brains, double* doubles, int n) {
  int i = global_x();
  if (i >= n) return;
  halves[i] = static_cast<_Float16>(in[i]);
  brains[i] = static_cast<__bf16>(in[i]);
  doubles[i] = in[i];
}
