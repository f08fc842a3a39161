// Mistakes get HIP's own error codes, and leave the GPU usable.
#include "check.h"

int main() {
  int *x = device_zeros(N), on_stack[N];
  void* huge = x;
  EXPECT_STATUS(hipMalloc(&huge, size_t(1) << 50), hipErrorOutOfMemory);
  EXPECT_STATUS(hipPeekAtLastError(), hipErrorOutOfMemory);
  EXPECT_STATUS(hipGetLastError(), hipErrorOutOfMemory);
  HIP(hipGetLastError());

  EXPECT_STATUS(hipMalloc(static_cast<void**>(nullptr), 4), hipErrorInvalidValue);
  EXPECT_STATUS(hipFree(on_stack), hipErrorInvalidValue);
  HIP(hipFree(nullptr));
  EXPECT_STATUS(hipMemcpy(x + 1, on_stack, sizeof on_stack, hipMemcpyHostToDevice),
                hipErrorInvalidValue);
  EXPECT_STATUS(hipMemset(x, 0, sizeof on_stack + 1), hipErrorInvalidValue);
  EXPECT_STATUS(hipSetDevice(99), hipErrorInvalidDevice);
  EXPECT_STATUS(hipEventSynchronize(nullptr), hipErrorInvalidHandle);

  hipError_t too_wide = is_hip_7() ? hipErrorInvalidConfiguration : hipErrorInvalidValue;
  append_digit<<<1, 2048>>>(x, 1);
  EXPECT_STATUS(hipGetLastError(), too_wide);
  append_digit<<<0, 64>>>(x, 2);
  EXPECT_STATUS(hipGetLastError(), hipErrorInvalidConfiguration);
  append_digit<<<1, 64, 1 << 24>>>(x, 3);
  EXPECT_STATUS(hipGetLastError(), hipErrorInvalidValue);
  EXPECT_STATUS(hipLaunchKernel(on_stack, 1, 1, nullptr, 0, nullptr), hipErrorInvalidDeviceFunction);

  EXPECT(!strcmp(hipGetErrorName(hipErrorNotReady), "hipErrorNotReady"));
  EXPECT(!strcmp(hipGetErrorString(hipErrorOutOfMemory), "out of memory"));
  append(x, 4);
  EXPECT_ON_DEVICE(x, N, 4);
  return passed();
}
