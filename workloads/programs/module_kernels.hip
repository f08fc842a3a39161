// The code that modules.hip loads from a file.
#include <hip/hip_runtime.h>

__device__ int offset = 5;

extern "C" __global__ void ramp(char sign, int* x, double step) {
  x[threadIdx.x] = sign * int(step * threadIdx.x) + offset;
}
