// Device, constant and managed variables, and a function pointer that is kept in one.
#include "check.h"

__device__ int twice(int x) { return 2 * x; }

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int total = 1000;
__device__ int (*transform)(int) = twice;
__managed__ int launches = 40;

__global__ void add_weights() {
  atomicAdd(&total, transform(weights[threadIdx.x]));
  if (threadIdx.x == 0) launches++;
}

int main() {
  int value, *address;
  add_weights<<<1, 4>>>();
  HIP(hipMemcpyFromSymbol(&value, HIP_SYMBOL(total), sizeof value));
  EXPECT(value == 1020 && launches == 41);

  const int heavier[] = {30, 40};
  launches = 7;
  HIP(hipMemcpyToSymbol(HIP_SYMBOL(weights), heavier, sizeof heavier, 2 * sizeof(int)));
  HIP(hipGetSymbolAddress(reinterpret_cast<void**>(&address), HIP_SYMBOL(total)));
  HIP(hipMemset(address, 0, sizeof(int)));
  add_weights<<<1, 4>>>();
  EXPECT_ON_DEVICE(address, 1, 146);
  EXPECT(launches == 8);

  size_t size;
  HIP(hipGetSymbolSize(&size, HIP_SYMBOL(weights)));
  EXPECT(size == sizeof weights);
  EXPECT_STATUS(hipMemcpyToSymbol(HIP_SYMBOL(total), heavier, sizeof heavier),
                hipErrorInvalidValue);
  EXPECT_STATUS(hipGetSymbolSize(&size, static_cast<const void*>(&value)), hipErrorInvalidSymbol);
  return passed();
}
