// A stream keeps its order, does not wait for others, and blocking streams meet at the null stream.
#include "check.h"

static void independent_streams() {
  hipStream_t held = new_stream(), running = new_stream();
  int *x = device_zeros(N), *y = device_zeros(N);
  Gate gate(held);
  for (int digit = 1; digit <= 4; digit++) append(x, digit, held), append(y, 5 - digit, running);
  HIP(hipStreamSynchronize(running));
  EXPECT_STATUS(hipStreamQuery(held), hipErrorNotReady);
  EXPECT_ON_DEVICE(y, N, 4321);
  EXPECT_ON_DEVICE(x, N, 0);
  gate.open();
  HIP(hipDeviceSynchronize());
  HIP(hipStreamQuery(held));
  EXPECT_ON_DEVICE(x, N, 1234);
}

static void null_stream() {
  hipStream_t first = new_stream(hipStreamDefault), last = new_stream(hipStreamDefault);
  int* x = device_zeros(N);
  Gate gate(first);
  append(x, 1, first);
  append(x, 2, nullptr);
  append(x, 3, last);
  gate.open();
  HIP(hipStreamSynchronize(last));
  EXPECT_ON_DEVICE(x, N, 123);
}

static void copies_wait_their_turn() {
  hipStream_t stream = new_stream();
  int *x = device_zeros(N), *pinned;
  HIP(hipHostMalloc(&pinned, N * sizeof(int)));
  Gate gate(stream);
  HIP(hipMemcpyAsync(x, pinned, N * sizeof(int), hipMemcpyHostToDevice, stream));
  append(x, 7, stream);
  HIP(hipMemcpyAsync(pinned, x, N * sizeof(int), hipMemcpyDeviceToHost, stream));
  for (int i = 0; i < N; i++) pinned[i] = i;
  gate.open();
  HIP(hipStreamSynchronize(stream));
  EXPECT_EACH(pinned, N, 10 * i + 7);
}

static void destroyed_stream_finishes() {
  int least, greatest, priority, *x = device_zeros(N);
  hipStream_t stream;
  HIP(hipDeviceGetStreamPriorityRange(&least, &greatest));
  HIP(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, greatest));
  HIP(hipStreamGetPriority(stream, &priority));
  EXPECT(priority == greatest);
  append(x, 9, stream);
  HIP(hipStreamDestroy(stream));
  HIP(hipDeviceSynchronize());
  EXPECT_ON_DEVICE(x, N, 9);
}

int main() {
  independent_streams();
  null_stream();
  copies_wait_their_turn();
  destroyed_stream_finishes();
  return passed();
}
