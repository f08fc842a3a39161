// A graph built node by node runs in the order of its edges, and can be run again and changed.
#include "check.h"

static int result[N], host_saw;

static void look(void*) { host_saw = result[N - 1]; }

int main() {
  int *x = device_zeros(N), digit;
  void* arguments[] = {&x, &digit};
  hipKernelNodeParams launch = {};
  launch.func = reinterpret_cast<void*>(append_digit);
  launch.gridDim = dim3(3), launch.blockDim = dim3(128), launch.kernelParams = arguments;
  hipMemsetParams fill = {};
  fill.dst = x, fill.elementSize = 4, fill.width = N, fill.height = 1, fill.value = 9;
  hipHostNodeParams call = {look, nullptr};

  hipGraph_t graph, child;
  hipGraphNode_t filled, first, second, inner, copied, looked;
  HIP(hipGraphCreate(&graph, 0));
  HIP(hipGraphCreate(&child, 0));
  // The later kernel is added first. Each node keeps the arguments that it was added with.
  digit = 2;
  HIP(hipGraphAddKernelNode(&inner, child, nullptr, 0, &launch));
  HIP(hipGraphAddChildGraphNode(&second, graph, nullptr, 0, child));
  HIP(hipGraphAddMemsetNode(&filled, graph, nullptr, 0, &fill));
  digit = 1;
  HIP(hipGraphAddKernelNode(&first, graph, &filled, 1, &launch));
  HIP(hipGraphAddDependencies(graph, &first, &second, 1));
  HIP(hipGraphAddMemcpyNode1D(&copied, graph, &second, 1, result, x, sizeof result,
                              hipMemcpyDeviceToHost));
  HIP(hipGraphAddHostNode(&looked, graph, &copied, 1, &call));

  size_t nodes;
  HIP(hipGraphGetNodes(graph, nullptr, &nodes));
  EXPECT(nodes == 5);
  hipGraphExec_t executable;
  HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  EXPECT_ON_DEVICE(x, N, 0);

  hipStream_t stream = new_stream();
  for (digit = 1; digit <= 3; digit++) {
    if (digit > 1) HIP(hipGraphExecKernelNodeSetParams(executable, first, &launch));
    HIP(hipGraphLaunch(executable, stream));
    HIP(hipStreamSynchronize(stream));
    EXPECT_EACH(result, N, 902 + 10 * digit);
    EXPECT(host_saw == result[0]);
  }
  HIP(hipGraphExecDestroy(executable));
  HIP(hipGraphDestroy(graph));
  return passed();
}
