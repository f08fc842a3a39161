#include "cases.h"

static void append_three(void *order) { *(int *)order = *(int *)order * 10 + 3; }

static hipGraphExec_t instantiate(hipGraph_t graph) {
    hipGraphExec_t executable;
    OK(hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
    return executable;
}

static void run(hipGraphExec_t executable) {
    OK(hipGraphLaunch(executable, 0));
    OK(hipStreamSynchronize(0));
}

CASE(graphs_follow_their_edges_and_can_be_updated) {
    int *order = pinned_ints(1), digit = 2, result;
    hipGraph_t graph;
    hipGraphNode_t fill, launch, host, copy, roots[2];
    hipKernelNodeParams got, given = {.func = kernel("append"), .gridDim = {1, 1, 1},
                                      .blockDim = {1, 1, 1}, .kernelParams = (void *[]){&order, &digit}};
    OK(hipGraphCreate(&graph, 0));
    OK(hipGraphAddHostNode(&host, graph, NULL, 0, &(hipHostNodeParams){append_three, order}));
    OK(hipGraphAddMemcpyNode1D(&copy, graph, &host, 1, &result, order, 4, hipMemcpyDefault));
    OK(hipGraphAddMemsetNode(&fill, graph, NULL, 0,
                             &(hipMemsetParams){order, 4, .height = 1, .value = 1, .width = 1}));
    OK(hipGraphAddKernelNode(&launch, graph, &fill, 1, &given));
    OK(hipGraphAddDependencies(graph, &launch, &host, 1));
    FAILS(hipErrorInvalidValue, hipGraphAddDependencies(graph, &launch, &host, 1));
    size_t count = 2;
    TRUE(!hipGraphGetRootNodes(graph, roots, &count) && count == 1 && roots[0] == fill && !roots[1]);
    digit = 7;
    OK(hipGraphKernelNodeGetParams(launch, &got));
    TRUE(got.func == given.func && *(int *)got.kernelParams[1] == 2);

    hipGraphExec_t executable = instantiate(graph);
    OK(hipGraphKernelNodeSetParams(launch, &given));
    TRUE((run(executable), result == 123));
    hipGraphExecUpdateResult outcome;
    OK(hipGraphExecUpdate(executable, graph, roots, &outcome));
    TRUE((run(executable), result == 173));
    digit = 9;
    OK(hipGraphExecKernelNodeSetParams(executable, launch, &given));
    TRUE((run(executable), result == 193));
    OK(hipGraphNodeSetEnabled(executable, launch, 0));
    OK(hipGraphAddDependencies(graph, &copy, &fill, 1));
    FAILS(hipErrorGraphExecUpdateFailure, hipGraphExecUpdate(executable, graph, roots, &outcome));
    TRUE(outcome == hipGraphExecUpdateErrorTopologyChanged);
    FAILS(hipErrorInvalidValue, hipGraphInstantiateWithFlags(&(hipGraphExec_t){0}, graph, 0));
    OK(hipGraphDestroy(graph));
    TRUE((run(executable), result == 13));
}

CASE(capture_forks_joins_and_nests) {
    int *order = pinned_ints(1);
    hipStream_t origin = new_stream(0), side = new_stream(0);
    hipEvent_t event;
    hipGraph_t graph, parent;
    hipGraphNode_t first, second;
    size_t edges;
    OK(hipEventCreate(&event));
    OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
    append(origin, order, 1);
    OK(hipEventRecord(event, origin));
    OK(hipStreamWaitEvent(side, event, 0));
    append(side, order, 2);
    OK(hipEventRecord(event, side));
    OK(hipStreamWaitEvent(origin, event, 0));
    OK(hipLaunchHostFunc(origin, append_three, order));
    OK(hipStreamEndCapture(origin, &graph));
    TRUE(!hipDeviceSynchronize() && *order == 0);
    TRUE(!hipGraphGetEdges(graph, NULL, NULL, &edges) && edges >= 2);
    OK(hipGraphCreate(&parent, 0));
    OK(hipGraphAddChildGraphNode(&first, parent, NULL, 0, graph));
    OK(hipGraphAddChildGraphNode(&second, parent, &first, 1, graph));
    TRUE((run(instantiate(parent)), *order == 123123));
}

CASE(capture_refuses_what_a_graph_cannot_hold) {
    int *order = pinned_ints(1);
    hipStream_t origin = new_stream(0), side = new_stream(0);
    hipStreamCaptureStatus status;
    hipEvent_t event;
    hipGraph_t graph;
    FAILS(hipErrorStreamCaptureUnsupported, hipStreamBeginCapture(0, hipStreamCaptureModeGlobal));
    FAILS(hipErrorIllegalState, hipStreamEndCapture(origin, &graph));

    OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
    FAILS(hipErrorStreamCaptureUnsupported, hipStreamSynchronize(origin));
    TRUE(!hipStreamIsCapturing(origin, &status) && status == hipStreamCaptureStatusInvalidated);
    FAILS(hipErrorStreamCaptureImplicit, hipMemset(order, 0, 4));
    FAILS(hipErrorStreamCaptureUnsupported, hipMalloc(&(void *){0}, 4));
    FAILS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(origin, &graph));

    OK(hipEventCreate(&event));
    OK(hipStreamBeginCapture(origin, hipStreamCaptureModeRelaxed));
    device_ints(1);
    OK(hipEventRecord(event, origin));
    OK(hipStreamWaitEvent(side, event, 0));
    append(side, order, 1);
    FAILS(hipErrorStreamCaptureUnmatched, hipStreamEndCapture(side, &graph));
    FAILS(hipErrorStreamCaptureUnjoined, hipStreamEndCapture(origin, &graph));
    OK(hipStreamSynchronize(side));
}
