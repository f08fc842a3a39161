// The first program that anybody writes, and AMD's maths library.
#include "check.h"

__global__ void saxpy(float a, const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

__global__ void wave(const float* x, double* y) {
  float angle = x[threadIdx.x];
  y[threadIdx.x] = sinf(angle) + exp(-0.1 * angle) + sqrtf(angle);
}

int main() {
  float ramp[N], *x = device_zeros<float>(N), *y = device_zeros<float>(N);
  for (int i = 0; i < N; i++) ramp[i] = i;
  HIP(hipMemcpy(x, ramp, sizeof ramp, hipMemcpyHostToDevice));
  HIP(hipMemcpy(y, x, sizeof ramp, hipMemcpyDeviceToDevice));
  saxpy<<<3, 128>>>(0.5f, x, y, N);
  HIP(hipGetLastError());
  EXPECT_ON_DEVICE(y, N, 1.5f * i);

  double* heights = device_zeros<double>(N);
  hipLaunchKernelGGL(wave, 1, N, 0, nullptr, x, heights);
  heights = to_host(heights, N);
  for (int i = 0; i < N; i++) EXPECT(fabs(heights[i] - (sin(i) + exp(-0.1 * i) + sqrt(i))) < 1e-5);
  HIP(hipFree(x));
  HIP(hipFree(y));
  return passed();
}
