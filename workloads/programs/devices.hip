// Every visible GPU describes itself consistently, has its own memory and runs kernels.
#include "check.h"

__global__ void read_wave_size(int* size) { *size = __popcll(__ballot(1)); }

static int attribute(hipDeviceAttribute_t name, int device) {
  int value;
  HIP(hipDeviceGetAttribute(&value, name, device));
  return value;
}

int main() {
  int count, current;
  HIP(hipGetDeviceCount(&count));
  for (int device = 0; device < count; device++) {
    hipDeviceProp_t facts;
    HIP(hipSetDevice(device));
    HIP(hipGetDevice(&current));
    EXPECT(current == device);
    HIP(hipGetDeviceProperties(&facts, device));
    EXPECT(facts.warpSize == attribute(hipDeviceAttributeWarpSize, device));
    EXPECT(facts.multiProcessorCount == attribute(hipDeviceAttributeMultiprocessorCount, device));
    EXPECT(facts.maxThreadsPerBlock == attribute(hipDeviceAttributeMaxThreadsPerBlock, device));

    size_t free_before, free_after, total;
    HIP(hipMemGetInfo(&free_before, &total));
    int* size = device_zeros(1 << 20);
    HIP(hipMemGetInfo(&free_after, &total));
    EXPECT(free_after + (4 << 20) <= free_before && free_before <= total);

    hipPointerAttribute_t where;
    HIP(hipPointerGetAttributes(&where, size));
    EXPECT(where.device == device);
    read_wave_size<<<1, 64>>>(size);
    EXPECT_ON_DEVICE(size, 1, facts.warpSize);
    printf("%s wave%d\n", facts.gcnArchName, facts.warpSize);
  }
  EXPECT_STATUS(hipSetDevice(count), hipErrorInvalidDevice);
  return passed();
}
