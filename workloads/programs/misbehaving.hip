// Does the wrong thing that its argument names, prints HIP's verdict, and exits with 0 regardless.
#include <cassert>

#include "check.h"

__global__ void overrun(int* x) { x[N + threadIdx.x] = 1; }

__global__ void insist(int* x) { assert(x[threadIdx.x] == 42); }

int main(int count, char** words) {
  const char* mistake = count > 1 ? words[1] : "nothing";
  int* x = device_zeros(N);
  append(x, 1);
  EXPECT_ON_DEVICE(x, N, 1);
  if (!strcmp(mistake, "overrun") || !strcmp(mistake, "overrun-and-leave")) overrun<<<1, 1>>>(x);
  if (!strcmp(mistake, "overrun-and-leave")) return 0;
  if (!strcmp(mistake, "assert")) insist<<<1, 1>>>(x);
  if (!strcmp(mistake, "texture")) {
    hipTextureObject_t texture;
    hipResourceDesc resource = {};
    hipTextureDesc sampling = {};
    for (int attempt = 0; attempt < 2; attempt++)
      puts(hipGetErrorName(hipCreateTextureObject(&texture, &resource, &sampling, nullptr)));
  }
  printf("%s: %s\n", mistake, hipGetErrorName(hipDeviceSynchronize()));
  (void)hipFree(x);
}
