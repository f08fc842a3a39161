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
