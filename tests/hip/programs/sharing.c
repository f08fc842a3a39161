/* Memory and events that another process, another GPU or a graph has a part in. */
#include <sys/wait.h>

#include "cases.h"

typedef struct {
    hipIpcMemHandle_t memory;
    hipIpcEventHandle_t event;
} handles;

static int first_of(const int *device) {
    int value;
    OK(hipMemcpy(&value, device, sizeof value, hipMemcpyDeviceToHost));
    return value;
}

static void share(int *memory, hipEvent_t *event, handles *shared) {
    OK(hipEventCreateWithFlags(event, hipEventInterprocess | hipEventDisableTiming));
    OK(hipIpcGetMemHandle(&shared->memory, memory));
    OK(hipIpcGetEventHandle(&shared->event, *event));
}

static int *opened(const handles *shared, hipEvent_t *event) {
    int *memory;
    OK(hipIpcOpenMemHandle((void **)&memory, shared->memory, hipIpcMemLazyEnablePeerAccess));
    OK(hipIpcOpenEventHandle(event, shared->event));
    return memory;
}

static void join_child(void) {
    int status;
    TRUE(wait(&status) > 0 && status == 0);
}

CASE(ipc_memory_and_events) {
    int *memory = device_ints(4096) + 2000, queued[2], *own;
    atomic_int gate = 0;
    hipEvent_t event;
    handles shared;
    OK(hipMemset(memory, 0, sizeof(int)));
    share(memory, &event, &shared);
    FAILS(hipErrorInvalidContext, hipIpcOpenMemHandle((void **)&own, shared.memory, 1));
    block(0, &gate);
    append(0, memory, 1);
    OK(hipEventRecord(event, 0));
    TRUE(!pipe(queued));
    if (!fork()) {
        memory = opened(&shared, &event);
        FAILS(hipErrorNotReady, hipEventQuery(event));
        OK(hipStreamWaitEvent(0, event, 0));
        append(0, memory, 2);
        write(queued[1], "", 1);
        TRUE(first_of(memory) == 12);
        OK(hipIpcCloseMemHandle(memory));
        FAILS(hipErrorInvalidValue, hipIpcCloseMemHandle(memory));
        opened(&shared, &event); /* Exiting with it open must not harm the owner. */
        exit(0);
    }
    close(queued[1]);
    read(queued[0], &(char){0}, 1);
    gate = 1;
    join_child();
    usleep(50000);
    TRUE(first_of(memory) == 12);
}

CASE(ipc_memory_outlives_its_owner) {
    int down[2], up[2], *memory;
    hipEvent_t event;
    handles shared;
    TRUE(!pipe(down) && !pipe(up));
    if (!fork()) {
        OK(hipMemset(memory = device_ints(1), 0, sizeof(int)));
        append(0, memory, 7);
        share(memory, &event, &shared);
        write(up[1], &shared, sizeof shared);
        read(down[0], &(char){0}, 1);
        OK(hipFree(memory));
        exit(0);
    }
    close(up[1]);
    TRUE(read(up[0], &shared, sizeof shared) == sizeof shared);
    memory = opened(&shared, &event);
    write(down[1], "", 1);
    join_child();
    append(0, memory, 8);
    TRUE(first_of(memory) == 78);
    OK(hipIpcCloseMemHandle(memory));
    FAILS(hipErrorInvalidDevicePointer, hipIpcOpenMemHandle((void **)&memory, shared.memory, 1));
}

CASE(a_graph_frees_what_it_allocates) {
    hipStream_t stream = new_stream(0);
    int *result = device_ints(1), *temporary, *kept;
    hipGraph_t graph;
    hipGraphExec_t executable;
    OK(hipMemset(result, 0, sizeof(int)));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(hipMallocAsync((void **)&temporary, sizeof(int), stream));
    OK(hipMallocAsync((void **)&kept, sizeof(int), stream));
    OK(hipMemcpyAsync(temporary, result, sizeof(int), hipMemcpyDefault, stream));
    append(stream, temporary, 4);
    OK(hipMemcpyAsync(result, temporary, sizeof(int), hipMemcpyDefault, stream));
    OK(hipFreeAsync(temporary, stream));
    FAILS(hipErrorInvalidValue, hipFreeAsync(result, stream));
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
    for (int launch = 0; launch < 2; launch++) {
        OK(hipGraphLaunch(executable, stream));
        append(stream, kept, 1);
        OK(hipFree(kept));
    }
    TRUE(first_of(result) == 44);
    FAILS(hipErrorInvalidValue, hipMemset(temporary, 0, 1));
    FAILS(hipErrorInvalidValue, hipFree(temporary));
}

CASE(a_running_kernel_is_handed_new_memory) {
    int *volatile *mailbox = (int **)pinned_ints(4);
    mailbox[0] = mailbox[1] = NULL;
    OK(hipModuleLaunchKernel(kernel("follow"), 1, 1, 1, 1, 1, 1, 0, new_stream(0),
                             (void *[]){&mailbox}, NULL));
    while (!mailbox[1]) {}
    usleep(50000);
    TRUE(first_of(mailbox[0] = device_ints(1)) == 7);
}

static int *mapped(hipMemGenericAllocationHandle_t handle, size_t size) {
    hipMemAccessDesc access = {{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite};
    int *memory;
    OK(hipMemAddressReserve((void **)&memory, size, 0, NULL, 0));
    OK(hipMemMap(memory, size, 0, handle, 0));
    OK(hipMemSetAccess(memory, size, &access, 1));
    return memory;
}

CASE(created_memory_is_shared_by_a_descriptor) {
    hipMemAllocationHandleType kind = hipMemHandleTypePosixFileDescriptor;
    hipMemAllocationProp wanted = {hipMemAllocationTypePinned, {kind}, {hipMemLocationTypeDevice}};
    hipMemGenericAllocationHandle_t handle;
    int file, *memory;
    OK(hipMemCreate(&handle, 4096, &wanted, 0));
    OK(hipMemset(memory = mapped(handle, 4096), 0, 4096));
    append(0, memory, 1);
    OK(hipDeviceSynchronize());
    FAILS(hipErrorInvalidValue, hipMemExportToShareableHandle(&file, handle, hipMemHandleTypeWin32, 0));
    OK(hipMemExportToShareableHandle(&file, handle, kind, 0));
    if (!fork()) {
        FAILS(hipErrorInvalidValue, hipMemImportFromShareableHandle(&handle, (void *)2, kind));
        OK(hipMemImportFromShareableHandle(&handle, (void *)(size_t)file, kind));
        append(0, memory = mapped(handle, 4096), 2);
        TRUE(first_of(memory) == 12);
        OK(hipMemUnmap(memory, 4096));
        OK(hipMemRelease(handle));
        exit(0);
    }
    join_child();
    TRUE(first_of(memory) == 12);
}

CASE(a_pool_is_shared_by_a_descriptor) {
    hipMemAllocationHandleType kind = hipMemHandleTypePosixFileDescriptor;
    hipMemPoolPtrExportData data;
    hipMemPool_t pool;
    int file, *memory;
    OK(hipMemPoolCreate(&pool, &(hipMemPoolProps){hipMemAllocationTypePinned, kind, {hipMemLocationTypeDevice}}));
    OK(hipMallocFromPoolAsync((void **)&memory, sizeof(int), pool, 0));
    OK(hipMemsetD32(memory, 1, 1));
    OK(hipDeviceSynchronize());
    OK(hipMemPoolExportToShareableHandle(&file, pool, kind, 0));
    OK(hipMemPoolExportPointer(&data, memory));
    if (!fork()) {
        OK(hipMemPoolImportFromShareableHandle(&pool, (void *)(size_t)file, kind, 0));
        OK(hipMemPoolImportPointer((void **)&memory, pool, &data));
        append(0, memory, 2);
        OK(hipFree(memory));
        FAILS(hipErrorInvalidValue, hipFree(memory));
        exit(0);
    }
    join_child();
    TRUE(first_of(memory) == 12);
}
