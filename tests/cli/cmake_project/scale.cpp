#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void scale(float *x) { *x = __half2float(__float2half(*x) * __half(2)); }

int main() {
  hipDeviceProp_t gpu;
  float *x;
  if (hipGetDeviceProperties(&gpu, 0) || hipMallocManaged(&x, sizeof *x)) return 1;
  *x = 21;
  scale<<<1, 1>>>(x);
  if (hipDeviceSynchronize()) return 1;
  printf("%s %g\n", gpu.gcnArchName, *x);
}
