// A host function sees the kernels before it, and those after it see what it wrote.
#include "check.h"

static void append_on_host(void* values) {
  usleep(2000);  // Time for a kernel that does not wait to overtake.
  int* x = static_cast<int*>(values);
  for (int i = 0; i < N; i++) x[i] = 10 * x[i] + 5;
}

static void callback(hipStream_t, hipError_t status, void* values) {
  HIP(status);
  append_on_host(values);
}

int main() {
  int* x;
  HIP(hipHostMalloc(&x, N * sizeof(int)));
  for (hipStream_t stream : {new_stream(), hipStream_t(nullptr), hipStreamPerThread}) {
    memset(x, 0, N * sizeof(int));
    append(x, 1, stream);
    HIP(hipLaunchHostFunc(stream, append_on_host, x));
    append(x, 2, stream);
    HIP(hipStreamAddCallback(stream, callback, x, 0));
    HIP(hipStreamSynchronize(stream));
    EXPECT_EACH(x, N, 1525);
  }
  return passed();
}
