// Work that is captured from two streams runs only when its graph is launched.
#include "check.h"

static void fork_and_join() {
  hipStream_t origin = new_stream(), side = new_stream();
  hipEvent_t forked, joined;
  HIP(hipEventCreate(&forked));
  HIP(hipEventCreate(&joined));
  int *x = device_zeros(N), *y = device_zeros(N);

  HIP(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  append(x, 1, origin);
  HIP(hipEventRecord(forked, origin));
  HIP(hipStreamWaitEvent(side, forked, 0));
  hipStreamCaptureStatus status;
  HIP(hipStreamIsCapturing(side, &status));
  EXPECT(status == hipStreamCaptureStatusActive);
  HIP(hipMemcpyAsync(y, x, N * sizeof(int), hipMemcpyDeviceToDevice, side));
  append(y, 2, side);
  HIP(hipEventRecord(joined, side));
  HIP(hipStreamWaitEvent(origin, joined, 0));
  append(x, 3, origin);
  hipGraph_t graph;
  HIP(hipStreamEndCapture(origin, &graph));
  HIP(hipDeviceSynchronize());
  EXPECT_ON_DEVICE(x, N, 0);

  hipGraphExec_t executable;
  HIP(hipGraphInstantiateWithFlags(&executable, graph, 0));
  HIP(hipGraphDestroy(graph));
  HIP(hipGraphLaunch(executable, side));
  HIP(hipGraphLaunch(executable, side));
  HIP(hipStreamSynchronize(side));
  EXPECT_ON_DEVICE(x, N, 1313);
  EXPECT_ON_DEVICE(y, N, 1312);
}

static void waiting_spoils_a_capture() {
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  EXPECT_STATUS(hipStreamSynchronize(stream), hipErrorStreamCaptureUnsupported);
  EXPECT_STATUS(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureInvalidated);
  if (is_hip_7()) HIP(hipStreamSynchronize(stream));
}

int main() {
  fork_and_join();
  waiting_spoils_a_capture();
  return passed();
}
