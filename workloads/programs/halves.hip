// 16-bit floats, rounded on the host and computed with on the device.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

#include "check.h"

__global__ void mix(const __half* a, const __hip_bfloat16* b, float* mixed) {
  int i = threadIdx.x;
  __half square = __hfma(a[i], a[i], __float2half(0.5f));
  mixed[i] = __half2float(__shfl_xor(square, 1)) + __bfloat162float(__hadd(b[i], b[i]));
}

int main() {
  // Halfway cases go to the even neighbour.
  EXPECT(__half2float(__float2half(2049)) == 2048 && __half2float(__float2half(2051)) == 2052);
  volatile float tie = 257;
  EXPECT(float(__float2bfloat16(tie)) == 256 && float(__float2bfloat16(tie + 2)) == 260);
  EXPECT(float(__double2bfloat16(tie + 1e-9)) == 258);

  __half* a;
  __hip_bfloat16* b;
  HIP(hipMallocManaged(&a, 32 * sizeof *a));
  HIP(hipMallocManaged(&b, 32 * sizeof *b));
  for (int i = 0; i < 32; i++) a[i] = __float2half(i), b[i] = __float2bfloat16(-0.25f * i);
  float* mixed = device_zeros<float>(32);
  mix<<<1, 32>>>(a, b, mixed);
  EXPECT_ON_DEVICE(mixed, 32, (i ^ 1) * (i ^ 1) + 0.5f - 0.5f * i);
  return passed();
}
