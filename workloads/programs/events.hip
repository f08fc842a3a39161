// Events order work between streams, and time it.
#include "check.h"

int main() {
  hipStream_t producer = new_stream(), consumer = new_stream();
  hipEvent_t start, produced, done, untimed;
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&produced));
  HIP(hipEventCreate(&done));
  HIP(hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
  HIP(hipEventQuery(done));  // Never recorded, so there is nothing to wait for.
  int* x = device_zeros(N);
  float milliseconds;

  HIP(hipEventRecord(start, producer));
  Gate gate(producer);
  append(x, 1, producer);
  HIP(hipEventRecord(produced, producer));
  HIP(hipStreamWaitEvent(consumer, produced, 0));
  append(x, 2, consumer);
  HIP(hipEventRecord(untimed, consumer));
  HIP(hipEventRecord(done, consumer));

  // The wait is for the record that came before it, not for this one.
  HIP(hipEventRecord(produced, new_stream()));
  HIP(hipEventSynchronize(produced));
  HIP(hipEventSynchronize(start));
  EXPECT_STATUS(hipEventQuery(done), hipErrorNotReady);
  EXPECT_STATUS(hipEventElapsedTime(&milliseconds, start, done), hipErrorNotReady);
  EXPECT_ON_DEVICE(x, N, 0);

  gate.open();
  HIP(hipEventSynchronize(done));
  EXPECT_ON_DEVICE(x, N, 12);
  HIP(hipEventElapsedTime(&milliseconds, start, done));
  EXPECT(milliseconds > 0);
  EXPECT_STATUS(hipEventElapsedTime(&milliseconds, start, untimed), hipErrorInvalidHandle);
  HIP(hipEventDestroy(done));
  return passed();
}
