// Many threads make the process's first calls at once, and each has its own last error.
#include <pthread.h>

#include "check.h"

constexpr long THREADS = 12, ROUNDS = 5;

static pthread_barrier_t everybody;

__device__ int finished;

__global__ void count() { atomicAdd(&finished, 1); }

static void* work(void* argument) {
  long me = reinterpret_cast<long>(argument);
  pthread_barrier_wait(&everybody);
  hipStream_t stream = me % 2 ? new_stream() : hipStreamPerThread;
  for (int round = 0; round < ROUNDS; round++) {
    int* x = device_zeros(N);
    append(x, me, stream);
    append(x, round, stream);
    count<<<1, 1, 0, stream>>>();
    HIP(hipStreamSynchronize(stream));
    EXPECT_ON_DEVICE(x, N, 10 * me + round);
    HIP(hipFree(x));
  }
  if (me == 0) EXPECT_STATUS(hipSetDevice(-1), hipErrorInvalidDevice);
  pthread_barrier_wait(&everybody);
  EXPECT_STATUS(hipGetLastError(), me == 0 ? hipErrorInvalidDevice : hipSuccess);
  return nullptr;
}

int main() {
  pthread_t threads[THREADS];
  pthread_barrier_init(&everybody, nullptr, THREADS);
  for (long i = 0; i < THREADS; i++)
    EXPECT(!pthread_create(&threads[i], nullptr, work, reinterpret_cast<void*>(i)));
  for (pthread_t thread : threads) pthread_join(thread, nullptr);
  int total;
  HIP(hipMemcpyFromSymbol(&total, HIP_SYMBOL(finished), sizeof total));
  EXPECT(total == THREADS * ROUNDS);
  return passed();
}
