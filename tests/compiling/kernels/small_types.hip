// It is compiled both alone and, with PROGRAM, as a whole program that prints the same results.
#include <hip/hip_complex.h>
#include <hip/hip_fp8.h>
#include <hip/hip_math_constants.h>
#include <hip/hip_runtime.h>

#if HIP_FP8_TYPE_OCP
using Narrow = __hip_fp8_e4m3;
using Wide = __hip_fp8_e5m2;
#else
using Narrow = __hip_fp8_e4m3_fnuz;
using Wide = __hip_fp8_e5m2_fnuz;
#endif

constexpr int COUNT = 64, ROWS = 6;

extern "C" __global__ void convert(float *out) {
  float x = (int(threadIdx.x) - 30) * (threadIdx.x * threadIdx.x / 128.f);
  hipFloatComplex z = hipCdivf(hipCmulf(make_hipFloatComplex(x, 2), hipConjf({1, 3})), {0, 2});
  float rows[ROWS] = {
      float(Narrow(x)), float(Wide(x)), hipCrealf(z), hipCimagf(z), hipCabsf({3, 4}), HIP_PI_F};
  for (int row = 0; row < ROWS; row++) out[row * COUNT + threadIdx.x] = rows[row];
}

#ifdef PROGRAM
int main() {
  float *out;
  if (hipMallocManaged(&out, sizeof(float[ROWS][COUNT]))) return 1;
  convert<<<1, COUNT>>>(out);
  if (hipDeviceSynchronize()) return 1;
  for (int i = 0; i < ROWS * COUNT; i++) printf("%.9g\n", out[i]);
}
#endif
