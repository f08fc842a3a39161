/* Where a forgiving emulator would differ from ROCm. The expectations are from clr's source. */
#include "cases.h"

static int value_at(const int *device) {
    int value;
    OK(hipMemcpyDtoH(&value, (void *)device, sizeof value));
    return value;
}

CASE(some_blocking_calls_do_not_wait) {
    atomic_int gate = 0;
    int *first = device_ints(2), *second = device_ints(2), *pooled, *peers;
    hipStream_t idle = new_stream(0);
    OK(hipMallocAsync((void **)&pooled, 4, idle));
    OK(hipSetDevice(1));
    peers = device_ints(1);
    OK(hipSetDevice(0));
    block(0, &gate);
    OK(hipMemsetD32(first, 7, 2));
    OK(hipMemcpyDtoD(second, first, 8));
    OK(hipMemcpyPeer(peers, 1, second, 0, 4));
    OK(hipFree(pooled));
    OK(hipStreamQuery(idle));
    OK(hipStreamSynchronize(idle));
    OK(hipFreeAsync(NULL, idle));
    FAILS(hipErrorNotReady, hipStreamQuery(0));
    gate = 1;
    OK(hipSetDevice(1));
    TRUE(value_at(peers) == 7);
}

#define SPOILS(mode, error, call)                                               \
    OK(hipStreamBeginCapture(stream, hipStreamCaptureMode##mode));              \
    FAILS(hipErrorStreamCapture##error, call);                                  \
    FAILS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph))

CASE(a_capture_forbids_calls) {
    hipStream_t stream = new_stream(hipStreamNonBlocking), other = new_stream(0);
    hipGraph_t graph;
    int *memory = device_ints(1), host;
    SPOILS(Relaxed, Implicit, hipMemcpyDtoH(&host, memory, 4));
    SPOILS(Relaxed, Implicit, hipMemset(memory, 0, 4));
    SPOILS(Relaxed, Unsupported, hipDeviceSynchronize());
    SPOILS(Global, Unsupported, hipStreamSynchronize(other));
    SPOILS(ThreadLocal, Unsupported, hipStreamQuery(other));
    SPOILS(Global, Unsupported, hipHostRegister(&host, 4, 0));
}

CASE(a_launch_needs_a_stream_of_the_current_gpu) {
    hipStream_t stream = new_stream(0);
    int *place = pinned_ints(1), digit = 1;
    hipFunction_t f = kernel("append");
    OK(hipSetDevice(1));
    FAILS(hipErrorInvalidHandle,
          hipModuleLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&place, &digit}, NULL));
}

static uint64_t size_of(hipMemPool_t pool, hipMemPoolAttr attribute) {
    uint64_t size;
    OK(hipMemPoolGetAttribute(pool, attribute, &size));
    return size;
}

CASE(a_pool_reuses_and_keeps_memory) {
    hipStream_t stream = new_stream(0), other = new_stream(0);
    atomic_int gate = 0;
    hipMemPool_t pool;
    int *first, *again, *elsewhere;
    OK(hipDeviceGetDefaultMemPool(&pool, 0));
    OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &(uint64_t){4096}));
    block(stream, &gate);
    OK(hipMallocAsync((void **)&first, 4096, stream));
    OK(hipMemsetAsync(first, 0, 4096, stream));
    OK(hipFreeAsync(first, stream));
    OK(hipMallocAsync((void **)&elsewhere, 4096, other));
    OK(hipMallocAsync((void **)&again, 4096, stream));
    gate = 1;
    TRUE(again == first && elsewhere != first && value_at(again) == 0x7FD9FEA7);
    OK(hipFreeAsync(again, stream));
    OK(hipFreeAsync(elsewhere, other));
    TRUE(!size_of(pool, hipMemPoolAttrUsedMemCurrent));
    TRUE(size_of(pool, hipMemPoolAttrReservedMemCurrent) == 8192);
    OK(hipDeviceSynchronize());
    TRUE(size_of(pool, hipMemPoolAttrReservedMemCurrent) == 4096);
    OK(hipMemPoolTrimTo(pool, 0));
    TRUE(!size_of(pool, hipMemPoolAttrReservedMemCurrent));
    TRUE(size_of(pool, hipMemPoolAttrUsedMemHigh) == 8192);
}

CASE(odd_arguments_about_memory_are_refused) {
    hipPointerAttribute_t facts;
    void *managed, *base;
    OK(hipMallocManaged(&managed, 4, hipMemAttachGlobal));
    FAILS(hipErrorInvalidValue, hipPointerGetAttributes(&facts, NULL));
    FAILS(hipErrorInvalidValue, hipStreamAttachMemAsync(new_stream(0), managed, 0, 7));
    FAILS(hipErrorInvalidValue, hipStreamAttachMemAsync(0, managed, 0, hipMemAttachSingle));
    OK(hipStreamAttachMemAsync(new_stream(0), managed, 0, hipMemAttachSingle));
    FAILS(hipErrorOutOfMemory, hipMemAddressReserve(&base, 0, 0, NULL, 0));
}

CASE(memory_is_mapped_into_a_large_reservation) {
    hipMemAllocationProp wanted = {.type = hipMemAllocationTypePinned};
    hipMemAccessDesc access = {{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite};
    hipMemGenericAllocationHandle_t handles[2];
    size_t page, reserved = 1ul << 39;
    char *base;
    int across[2];
    wanted.location = access.location;
    OK(hipMemGetAllocationGranularity(&page, &wanted, hipMemAllocationGranularityMinimum));
    OK(hipMemAddressReserve((void **)&base, reserved, 1 << 21, NULL, 0));
    TRUE((size_t)base % (1 << 21) == 0);
    for (int i = 0; i < 2; i++) OK(hipMemCreate(&handles[i], page, &wanted, 0));
    for (int i = 0; i < 3; i++) OK(hipMemMap(base + i * page, page, 0, handles[i % 2], 0));
    for (int i = 0; i < 2; i++) OK(hipMemRelease(handles[i]));
    FAILS(hipErrorInvalidValue, hipMemset(base, 0, 4));
    OK(hipMemSetAccess(base, 3 * page, &access, 1));
    OK(hipMemsetD32(base, 1, page / 2));
    append(0, (int *)(base + page), 2);
    append(0, (int *)(base + 3 * page - 4), 3); /* The third page is the first again. */
    OK(hipMemcpyDtoH(across, base + page - 4, 8));
    TRUE(across[0] == 13 && across[1] == 12);
    FAILS(hipErrorInvalidValue, hipMemUnmap(base, 4 * page));
    OK(hipMemUnmap(base, 2 * page));
    FAILS(hipErrorInvalidValue, hipMemcpyDtoH(across, base, 4));
    TRUE(value_at((int *)(base + 2 * page)) == 1);
    OK(hipMemUnmap(base + 2 * page, page));
    OK(hipMemAddressFree(base, reserved));
}

static void count_call(void *calls) { ++*(int *)calls; }

CASE(a_graph_keeps_user_objects_and_accounts_for_memory) {
    hipGraph_t graph;
    hipGraphExec_t executable, second;
    hipGraphNode_t allocate, fill;
    hipUserObject_t object;
    size_t used;
    int destroyed = 0;
    OK(hipGraphCreate(&graph, 0));
    OK(hipUserObjectCreate(&object, &destroyed, count_call, 1, hipUserObjectNoDestructorSync));
    OK(hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove));
    hipGraphNodeParams node = {hipGraphNodeTypeMemAlloc, .alloc.bytesize = 64};
    node.alloc.poolProps.allocType = hipMemAllocationTypePinned;
    node.alloc.poolProps.location.type = hipMemLocationTypeDevice;
    OK(hipGraphAddNode(&allocate, graph, NULL, 0, &node));
    int *memory = node.alloc.dptr;
    node = (hipGraphNodeParams){hipGraphNodeTypeMemset, .memset = {memory, 4, 1, 0, 5, 16}};
    OK(hipGraphAddNode(&fill, graph, &allocate, 1, &node));
    OK(hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
    FAILS(hipErrorNotSupported, hipGraphInstantiate(&second, graph, NULL, NULL, 0));
    node.memset.value = 6;
    OK(hipGraphExecNodeSetParams(executable, fill, &node));
    OK(hipGraphDestroy(graph));
    OK(hipGraphLaunch(executable, 0));
    TRUE(value_at(memory + 15) == 6 && !destroyed);
    TRUE(!hipDeviceGetGraphMemAttribute(0, hipGraphMemAttrUsedMemCurrent, &used) && used == 64);
    OK(hipFree(memory));
    TRUE(!hipDeviceGetGraphMemAttribute(0, hipGraphMemAttrUsedMemCurrent, &used) && !used);
    TRUE(!hipGraphExecDestroy(executable) && destroyed == 1);
}

static int advice_on(char *start, size_t size, hipMemRangeAttribute attribute) {
    int value;
    OK(hipMemRangeGetAttribute(&value, 4, attribute, start, size));
    return value;
}

CASE(advice_is_remembered_by_the_page) {
    char *managed;
    OK(hipMallocManaged((void **)&managed, 8192, hipMemAttachGlobal));
    OK(hipMemAdvise(managed, 8192, hipMemAdviseSetReadMostly, 0));
    OK(hipMemAdvise(managed + 4096, 1, hipMemAdviseUnsetReadMostly, 0));
    OK(hipMemAdvise(managed, 8192, hipMemAdviseSetAccessedBy, 1));
    OK(hipMemPrefetchAsync(managed, 4096, hipCpuDeviceId, 0));
    TRUE(advice_on(managed, 4096, hipMemRangeAttributeReadMostly) == 1);
    TRUE(advice_on(managed, 4097, hipMemRangeAttributeReadMostly) == 0);
    TRUE(advice_on(managed, 8192, hipMemRangeAttributeAccessedBy) == 1);
    TRUE(advice_on(managed, 1, hipMemRangeAttributeLastPrefetchLocation) == hipCpuDeviceId);
    TRUE(advice_on(managed, 8192, hipMemRangeAttributeLastPrefetchLocation) == hipInvalidDeviceId);
}

CASE(a_stream_waits_on_registered_memory) {
    static volatile int flag;
    int *result = pinned_ints(1);
    OK(hipHostRegister((void *)&flag, 4, 0));
    OK(hipStreamWaitValue32(0, (void *)&flag, 2, hipStreamWaitValueGte, -1));
    append(0, result, 4);
    FAILS(hipErrorNotReady, hipStreamQuery(0));
    flag = 3;
    TRUE(!hipDeviceSynchronize() && *result == 4);
}

CASE(masks_and_fills_of_two_dimensions) {
    hipStream_t stream;
    uint32_t mask[16];
    int *memory = pinned_ints(6);
    OK(hipExtStreamCreateWithCUMask(&stream, 2, (uint32_t[]){5, 1}));
    TRUE(!hipExtStreamGetCUMask(stream, 16, mask) && mask[0] == 5 && mask[1] == 1 && !mask[2]);
    OK(hipMemsetD2D32Async(memory, 12, 9, 2, 2, stream));
    TRUE(!hipStreamSynchronize(stream) && !memcmp(memory, (int[]){9, 9, 0, 9, 9, 0}, 24));
}
