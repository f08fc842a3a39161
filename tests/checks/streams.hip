// `./streams CASE` has an ordering bug, and `./streams CASE fixed` has none.
// A case that is CORRECT has none either way.
#include <hip/hip_runtime.h>
#include <rccl/rccl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define OK(call) ((call) ? (fprintf(stderr, "line %d failed\n", __LINE__), exit(2)) : (void)0)
#define WRONG_IF(condition) ((condition) ? (puts("wrong result"), exit(1)) : (void)0)
#define CASE(name) \
  void name();     \
  auto name##_is_listed = cases[#name] = name; \
  void name()
#define BUG(name, first, second) CASE(name)
#define PEER_BUG BUG
#define LUCK(name) CASE(name)
#define CORRECT(name) CASE(name)

constexpr int N = 256, BYTES = N * sizeof(int);
std::map<std::string, void (*)()> cases;
bool fixed;
int *x, *y, *pinned;
hipStream_t a, b;

__device__ int counter;
__global__ void fill(int *to, int value) { to[blockIdx.x * blockDim.x + threadIdx.x] = value; }
__global__ void copy(int *to, const int *from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void count(int *total) { atomicAdd(total, 1); }
__global__ void count_floats(float *total) { atomicAdd(total, 1.f); }
__global__ void append(int *list, int *length) { list[atomicAdd(length, 1) & N - 1] = 1; }
__global__ void bump() { counter++; }
__global__ void every_other_byte(char *to) { to[2 * threadIdx.x] = 1; }
__global__ void follow(int **to) { (*to)[threadIdx.x] = 1; }
__global__ void raise(int *flag) { __threadfence_system(), atomicExch_system(flag, 1); }
__global__ void await(volatile int *flag) {
  while (!*flag) continue;
  __threadfence_system();
}

__device__ void fence(bool is_wide) { is_wide ? __threadfence_system() : __threadfence(); }
__global__ void send(int *data, int *flag, bool is_wide) {
  *data = 7, fence(is_wide), atomicExch_system(flag, 1);
}
__global__ void receive(int *to, int *data, volatile int *flag, int fences) {
  while (!*flag) continue;
  if (fences) fence(fences > 1);
  *to = *data;
}

// What each bug lacks.
void order(hipStream_t first, hipStream_t second) {
  hipEvent_t event;
  OK(hipEventCreate(&event));
  OK(hipEventRecord(event, first));
  if (fixed) OK(hipStreamWaitEvent(second, event));
}

hipGraphNode_t add(hipGraph_t graph, void *kernel, void *first, void *second,
                   std::vector<hipGraphNode_t> after) {
  void *arguments[] = {&first, &second};
  hipKernelNodeParams wanted = {};
  wanted.func = kernel, wanted.gridDim = 1, wanted.blockDim = N, wanted.kernelParams = arguments;
  hipGraphNode_t node;
  OK(hipGraphAddKernelNode(&node, graph, after.data(), after.size(), &wanted));
  return node;
}

void launch(hipGraph_t graph, hipStream_t stream) {
  hipGraphExec_t runnable;
  OK(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 2; round++) OK(hipGraphLaunch(runnable, stream));
}

BUG(read_after_write, "fill", "copy") {
  fill<<<1, N, 0, a>>>(x, 1), order(a, b), copy<<<1, N, 0, b>>>(y, x);
}

BUG(write_after_read, "copy", "fill") {
  copy<<<1, N, 0, a>>>(y, x), order(a, b), fill<<<1, N, 0, b>>>(x, 1);
}

BUG(halves_that_share_an_element, "fill", "fill") {
  int *large, half = 1 << 21;
  OK(hipMalloc(&large, 2 * half * sizeof(int)));
  fill<<<half / N, N, 0, a>>>(large, 1);
  fill<<<half / N, N, 0, b>>>(large + half - !fixed, 2);
}

BUG(bytes_that_do_not_interleave, "every_other_byte", "every_other_byte") {
  every_other_byte<<<1, N, 0, a>>>((char *)x);
  every_other_byte<<<1, N, 0, b>>>((char *)x + (fixed ? 1 : 2));
}

BUG(upload_then_kernel, "hipMemcpyAsync", "copy") {
  OK(hipMemcpyAsync(x, pinned, BYTES, hipMemcpyHostToDevice, a));
  order(a, b), copy<<<1, N, 0, b>>>(y, x);
}

BUG(pageable_upload_then_kernel, "hipMemcpyAsync", "copy") {
  int pageable[N] = {};
  OK(hipMemcpyAsync(x, pageable, BYTES, hipMemcpyHostToDevice, a));
  order(a, b), copy<<<1, N, 0, b>>>(y, x);
}

BUG(blocking_download_from_a_non_blocking_stream, "fill", "hipMemcpy") {
  int pageable[N];
  fill<<<1, N, 0, a>>>(x, 1), order(a, nullptr);
  OK(hipMemcpy(pageable, x, BYTES, hipMemcpyDeviceToHost));
}

BUG(memset_does_not_wait, "hipMemset", "count") {
  OK(hipMemset(x, 0, 4));
  order(nullptr, a), count<<<1, N, 0, a>>>(x);
}

BUG(a_length_is_cleared_elsewhere, "hipMemsetAsync", "append") {
  OK(hipMemsetAsync(x, 0, 4, a));
  order(a, b), append<<<1, N, 0, b>>>(y, x);
}

BUG(copy_on_the_device_does_not_wait, "hipMemcpy", "fill") {
  OK(hipMemcpy(y, x, BYTES, hipMemcpyDeviceToDevice));
  order(nullptr, a), fill<<<1, N, 0, a>>>(x, 1);
}

BUG(columns_that_overlap, "hipMemset2DAsync", "hipMemset2DAsync") {
  OK(hipMemset2DAsync(x, 64, 1, fixed ? 32 : 33, 16, a));
  OK(hipMemset2DAsync(x + 8, 64, 2, 32, 16, b));
}

BUG(free_under_a_kernel, "fill", "hipFreeAsync") {
  OK(hipMallocAsync(&x, BYTES, a));
  fill<<<1, N, 0, a>>>(x, 1), order(a, b);
  OK(hipFreeAsync(x, b));
  OK(hipStreamSynchronize(b));
}

BUG(freeing_pooled_memory_does_not_wait, "fill", "hipFree") {
  OK(hipMallocAsync(&x, BYTES, a));
  fill<<<1, N, 0, a>>>(x, 1);
  if (fixed) OK(hipStreamSynchronize(a));
  OK(hipFree(x));
}

BUG(event_recorded_too_early, "fill", "copy") {
  hipEvent_t event;
  OK(hipEventCreate(&event));
  OK(hipEventRecord(event, a));
  fill<<<1, N, 0, a>>>(x, 1);
  if (fixed) OK(hipEventRecord(event, a));
  OK(hipStreamWaitEvent(b, event));
  copy<<<1, N, 0, b>>>(y, x);
}

BUG(waiting_for_the_wrong_stream, "fill", "copy") {
  fill<<<1, N, 0, a>>>(x, 1);
  OK(hipStreamSynchronize(fixed ? a : b));
  copy<<<1, N, 0, b>>>(y, x);
}

BUG(sleeping_is_no_wait, "fill", "copy") {
  fill<<<1, N, 0, a>>>(x, 1), usleep(400000);
  while (fixed && hipStreamQuery(a) == hipErrorNotReady) continue;
  copy<<<1, N, 0, b>>>(y, x);
}

BUG(two_blocking_streams, "fill", "copy") {
  OK(hipStreamCreate(&a) || hipStreamCreate(&b));
  fill<<<1, N, 0, a>>>(x, 1);
  if (fixed) bump<<<1, 1>>>();
  copy<<<1, N, 0, b>>>(y, x);
}

BUG(a_variable_on_the_device, "bump", "bump") {
  bump<<<1, 1, 0, a>>>(), order(a, b), bump<<<1, 1, 0, b>>>();
}

BUG(a_pointer_that_is_no_argument, "follow", "copy") {
  int **table;
  OK(hipMalloc(&table, 8) || hipMemcpy(table, &x, 8, hipMemcpyHostToDevice));
  follow<<<1, N, 0, a>>>(table), order(a, b), copy<<<1, N, 0, b>>>(y, x);
}

BUG(managed_memory, "fill", "copy") {
  OK(hipMallocManaged(&x, BYTES));
  fill<<<1, N, 0, a>>>(x, 1), order(a, b), copy<<<1, N, 0, b>>>(y, x);
}

BUG(another_gpu, "fill", "copy") {
  fill<<<1, N>>>(x, 1);
  OK(hipSetDevice(!fixed) || hipDeviceSynchronize());
  OK(hipSetDevice(1) || hipDeviceEnablePeerAccess(0, 0) || hipMalloc(&y, BYTES));
  copy<<<1, N>>>(y, x);
}

BUG(a_flag_with_no_fence_after_it, "receive", "send") {
  receive<<<1, 1, 0, b>>>(y + 1, x, y, fixed), send<<<1, 1, 0, a>>>(x, y, false);
}

void send_to_a_peer(int *data, bool is_wide, int fences) {
  OK(hipSetDevice(1) || hipDeviceEnablePeerAccess(0, 0));
  receive<<<1, 1>>>(y + 1, data, y, fences);
  OK(hipSetDevice(0));
  send<<<1, 1, 0, a>>>(data, y, is_wide);
}

// On gfx908 and gfx11, the fences of a device and of the system are the same code.
PEER_BUG(a_fence_of_one_gpu_before_the_flag, "receive", "send") { send_to_a_peer(x, fixed, 2); }
PEER_BUG(a_fence_of_one_gpu_after_the_flag, "receive", "send") { send_to_a_peer(x, true, 1 + fixed); }

CORRECT(uncached_memory_needs_no_invalidation) {
  OK(hipExtMallocWithFlags((void **)&x, BYTES, hipDeviceMallocUncached));
  send_to_a_peer(x, false, 0);
}

BUG(graph_without_an_edge, "fill", "copy") {
  hipGraph_t graph;
  OK(hipGraphCreate(&graph, 0));
  hipGraphNode_t root = add(graph, (void *)fill, y, nullptr, {});
  hipGraphNode_t writer = add(graph, (void *)fill, x, nullptr, {root});
  add(graph, (void *)fill, pinned, nullptr, {root});
  add(graph, (void *)copy, y, x, {fixed ? writer : root});
  launch(graph, a);
}

BUG(child_graph_without_an_edge, "fill", "copy") {
  hipGraph_t graph, child;
  hipGraphNode_t node;
  OK(hipGraphCreate(&graph, 0) || hipGraphCreate(&child, 0));
  add(child, (void *)fill, x, nullptr, {}), add(child, (void *)fill, y, nullptr, {});
  OK(hipGraphAddChildGraphNode(&node, graph, nullptr, 0, child));
  add(graph, (void *)copy, pinned, x, std::vector(fixed, node));
  launch(graph, a);
}

BUG(capture_that_forks_too_early, "fill", "copy") {
  hipGraph_t graph;
  bool is_fixed = fixed;
  OK(hipStreamBeginCapture(a, hipStreamCaptureModeGlobal));
  fixed = true, order(a, b), fill<<<1, N, 0, a>>>(x, 1);
  fixed = is_fixed, order(a, b), copy<<<1, N, 0, b>>>(y, x);
  fixed = true, order(b, a);
  OK(hipStreamEndCapture(a, &graph));
  launch(graph, a);
}

BUG(collective_before_its_input, "fill", "ncclAllReduce") {
  ncclComm_t ranks[2];
  int *other;
  OK(ncclCommInitAll(ranks, 2, nullptr));
  OK(hipSetDevice(1) || hipMalloc(&other, BYTES) || hipMemset(other, 0, BYTES) || hipSetDevice(0));
  fill<<<1, N, 0, a>>>(x, 1), order(a, b);
  OK(ncclGroupStart() || ncclAllReduce(x, y, N, ncclInt, ncclSum, ranks[0], b) || hipSetDevice(1));
  OK(ncclAllReduce(other, other, N, ncclInt, ncclSum, ranks[1], nullptr) || ncclGroupEnd());
}

LUCK(reading_a_download_at_once) {
  fill<<<1, N, 0, a>>>(x, 7);
  OK(hipStreamSynchronize(a) || hipMemcpyAsync(pinned, x, BYTES, hipMemcpyDeviceToHost, a));
  usleep(2000);
  if (fixed) OK(hipStreamSynchronize(a));
  WRONG_IF(pinned[0] != 7);
}

LUCK(reusing_the_source_of_an_upload) {
  int result;
  pinned[0] = 7;
  OK(hipMemcpyAsync(x, pinned, BYTES, hipMemcpyHostToDevice, a));
  usleep(2000);
  if (fixed) OK(hipStreamSynchronize(a));
  pinned[0] = 8;
  OK(hipStreamSynchronize(a) || hipMemcpy(&result, x, 4, hipMemcpyDeviceToHost));
  WRONG_IF(result != 7);
}

LUCK(reading_after_waiting_for_another_stream) {
  OK(hipMemsetAsync(pinned, 1, 4, a) || hipMemsetAsync(y, 0, BYTES, b));
  OK(hipStreamSynchronize(fixed ? a : b));
  WRONG_IF(!pinned[0]);
}

CORRECT(both_only_read) { copy<<<1, N, 0, a>>>(y, x), copy<<<1, N, 0, b>>>(pinned, x); }

CORRECT(atomics_do_not_conflict) {
  for (hipStream_t stream : {a, b}) {
    count<<<1, N, 0, stream>>>(x);
    count_floats<<<1, N, 0, stream>>>((float *)y);
  }
}

CORRECT(the_host_polls_a_flag) {
  fill<<<1, N, 0, a>>>(x, 1), fill<<<1, 1, 0, a>>>(pinned, 1);
  while (!*(volatile int *)pinned) continue;
  copy<<<1, N, 0, b>>>(y, x);
}

CORRECT(a_kernel_polls_a_flag) {
  int *flag = y + N - 1;
  await<<<1, 1, 0, b>>>(flag), copy<<<1, 64, 0, b>>>(y, x);
  fill<<<1, N, 0, a>>>(x, 1), raise<<<1, 1, 0, a>>>(flag);
}

CORRECT(a_kernel_polls_the_host) {
  await<<<1, 1, 0, b>>>(pinned), copy<<<1, N, 0, b>>>(y, x);
  fill<<<1, N, 0, a>>>(x, 1);
  OK(hipStreamSynchronize(a));
  *(volatile int *)pinned = 1;
}

CORRECT(a_stream_waits_for_a_value) {
  OK(hipStreamWaitValue32(b, pinned, 1, hipStreamWaitValueEq));
  copy<<<1, N, 0, b>>>(y, x), fill<<<1, N, 0, a>>>(x, 1);
  OK(hipStreamWriteValue32(a, pinned, 1, 0));
}

CORRECT(a_host_function_tells_the_host) {
  static std::atomic<bool> done;
  fill<<<1, N, 0, a>>>(x, 1);
  OK(hipLaunchHostFunc(a, [](void *) { done = true; }, nullptr));
  while (!done) continue;
  copy<<<1, N, 0, b>>>(y, x);
}

CORRECT(another_thread_has_waited) {
  std::thread([] { fill<<<1, N, 0, hipStreamPerThread>>>(x, 1); OK(hipStreamSynchronize(hipStreamPerThread)); }).join();
  copy<<<1, N, 0, b>>>(y, x);
}

CORRECT(threads_share_a_stream) {
  auto work = [] {
    int pageable[N];
    for (int round = 0; round < 50; round++) {
      fill<<<1, N, 0, a>>>(x, round);
      OK(hipMemcpyAsync(pageable, x, BYTES, hipMemcpyDeviceToHost, a));
    }
  };
  std::thread other(work);
  work(), other.join();
}

CORRECT(freeing_what_another_gpu_copies) {
  int *other;
  OK(hipSetDevice(1) || hipMalloc(&other, BYTES) || hipSetDevice(0));
  OK(hipMemcpyPeerAsync(other, 1, x, 0, BYTES, a) || hipFree(other));
}

CORRECT(destroying_a_stream_waits) {
  fill<<<1, N, 0, a>>>(x, 1);
  OK(hipStreamDestroy(a));
  copy<<<1, N, 0, b>>>(y, x);
}

CORRECT(a_pool_reuses_memory) {
  for (int round = 0; round < 8; round++)
    for (hipStream_t stream : {a, b}) {
      int *scratch;
      OK(hipMallocAsync(&scratch, BYTES, stream));
      fill<<<1, N, 0, stream>>>(scratch, round);
      OK(hipFreeAsync(scratch, stream));
      if (round % 3 == 2) OK(hipStreamSynchronize(stream));
    }
}

int main(int count, char **arguments) {
  fixed = count > 2;
  OK(hipMalloc(&x, BYTES) || hipMalloc(&y, BYTES) || hipHostMalloc(&pinned, BYTES));
  OK(hipMemset(x, 0, BYTES) || hipMemset(y, 0, BYTES) || hipDeviceSynchronize());
  for (hipStream_t *stream : {&a, &b}) OK(hipStreamCreateWithFlags(stream, hipStreamNonBlocking));
  cases.at(arguments[1])();
  for (int gpu : {0, 1}) OK(hipSetDevice(gpu) || hipDeviceSynchronize());
}
