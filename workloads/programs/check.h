// What the self-checking programs share. A failed check names its line and exits with 1.
#pragma once

#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define FAIL(...)                                   \
  (fprintf(stderr, "%s:%d: ", __FILE__, __LINE__),  \
   fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), fflush(nullptr), _exit(1))

#define EXPECT(condition) ((condition) ? void() : FAIL("%s is false", #condition))

#define EXPECT_STATUS(call, expected)                                                      \
  do {                                                                                     \
    hipError_t status_ = (call);                                                           \
    if (status_ != (expected))                                                             \
      FAIL("%s gave %s, not %s", #call, hipGetErrorName(status_), hipGetErrorName(expected)); \
  } while (0)

#define HIP(call) EXPECT_STATUS(call, hipSuccess)

// Some answers changed with HIP 7. They are checked from there on.
inline bool is_hip_7() {
  int version;
  HIP(hipRuntimeGetVersion(&version));
  return version >= 70000000;
}

// `expected` is an expression in the index `i`.
#define EXPECT_EACH(values, count, expected)                                            \
  for (int i = 0; i < (count); i++)                                                     \
    if ((values)[i] != (expected))                                                      \
  FAIL("%s[%d] is %.10g, not %.10g", #values, i, double((values)[i]), double(expected))

// The same, for values on the device.
#define EXPECT_ON_DEVICE(values, count, expected) \
  do {                                            \
    auto* copied = to_host(values, count);        \
    EXPECT_EACH(copied, count, expected);         \
    free(copied);                                 \
  } while (0)

template <class T = int>
T* device_zeros(size_t count) {
  T* values;
  HIP(hipMalloc(&values, count * sizeof(T)));
  HIP(hipMemset(values, 0, count * sizeof(T)));
  HIP(hipStreamSynchronize(nullptr));
  return values;
}

template <class T>
T* to_host(const T* values, size_t count) {
  T* copy = static_cast<T*>(malloc(count * sizeof(T)));
  HIP(hipMemcpy(copy, values, count * sizeof(T), hipMemcpyDeviceToHost));
  return copy;
}

inline hipStream_t new_stream(unsigned flags = hipStreamNonBlocking) {
  hipStream_t stream;
  HIP(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

// A reset frees all that the program has allocated.
inline int passed() {
  int gpus = 0;
  (void)hipGetDeviceCount(&gpus);
  for (int gpu = 0; gpu < gpus; gpu++) {
    HIP(hipSetDevice(gpu));
    HIP(hipDeviceReset());
  }
  puts("passed");
  return 0;
}

// Holds a stream up until it is opened, so that a test of ordering cannot pass by luck.
class Gate {
 public:
  explicit Gate(hipStream_t stream) { HIP(hipStreamAddCallback(stream, wait, this, 0)); }
  void open() { __atomic_store_n(&open_, true, __ATOMIC_RELEASE); }

 private:
  static void wait(hipStream_t, hipError_t, void* gate) {
    while (!__atomic_load_n(&static_cast<Gate*>(gate)->open_, __ATOMIC_ACQUIRE)) usleep(200);
  }
  bool open_ = false;
};

constexpr int N = 300;  // Not a whole number of workgroups.

// x = 10x + digit, so the result spells out the order in which the launches ran.
__global__ void append_digit(int* x, int digit) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < N) x[i] = 10 * x[i] + digit;
}

inline void append(int* x, int digit, hipStream_t stream = nullptr) {
  append_digit<<<(N + 127) / 128, 128, 0, stream>>>(x, digit);
}
