#include <pthread.h>
#include <sys/wait.h>

#include "cases.h"

CASE(the_null_stream_waits_for_blocking_streams_only) {
    atomic_int gate = 0;
    int *order = pinned_ints(1);
    hipStream_t first = new_stream(0), last = new_stream(0), free = new_stream(hipStreamNonBlocking);
    block(first, &gate);
    append(first, order, 2);
    append(0, order, 3);
    append(last, order, 4);
    append(free, order, 1);
    OK(hipStreamSynchronize(free));
    FAILS(hipErrorNotReady, hipStreamQuery(0));
    OK(hipGetLastError());
    gate = 1;
    TRUE(!hipStreamSynchronize(last) && *order == 1234);
}

CASE(a_wait_is_for_the_recording_at_the_time) {
    atomic_int gate = 0;
    int *order = pinned_ints(1);
    hipStream_t held = new_stream(0), waiting = new_stream(0), idle = new_stream(0);
    hipEvent_t start, event;
    float milliseconds;
    OK(hipEventCreate(&start));
    OK(hipEventCreate(&event));
    OK(hipEventQuery(event));
    FAILS(hipErrorInvalidHandle, hipEventElapsedTime(&milliseconds, start, event));
    OK(hipEventRecord(start, held));
    block(held, &gate);
    append(held, order, 1);
    OK(hipEventRecord(event, held));
    OK(hipStreamWaitEvent(waiting, event, 0));
    append(waiting, order, 2);
    FAILS(hipErrorNotReady, hipEventQuery(event));
    FAILS(hipErrorNotReady, hipEventElapsedTime(&milliseconds, start, event));
    usleep(2000);
    OK(hipEventRecord(event, idle));
    OK(hipEventSynchronize(event));
    TRUE(!hipEventElapsedTime(&milliseconds, start, event) && milliseconds >= 2);
    OK(hipStreamDestroy(held));
    FAILS(hipErrorContextIsDestroyed, hipStreamQuery(held));
    gate = 1;
    TRUE(!hipDeviceSynchronize() && *order == 12);
}

CASE(pageable_sources_are_read_at_the_call) {
    atomic_int gate = 0;
    hipStream_t stream = new_stream(0);
    int *memory = device_ints(1), value = 5;
    block(stream, &gate);
    OK(hipMemcpyHtoDAsync(memory, &value, 4, stream));
    value = 0;
    gate = 1;
    append(stream, memory, 6);
    TRUE(!hipMemcpyDtoHAsync(&value, memory, 4, stream) && value == 56);
}

struct backlog {
    atomic_int queued;
    int enough, seen;
};

static void look_at_backlog(void *given) {
    struct backlog *backlog = given;
    while (backlog->queued < backlog->enough) usleep(1000);
    usleep(300000);
    backlog->seen = backlog->queued;
}

/* ROC_AQL_QUEUE_SIZE is 16384 in ROCm/clr. */
CASE(a_full_stream_makes_its_host_wait) {
    struct backlog backlog = {.enough = 16000};
    hipStream_t stream = new_stream(0);
    int *last = pinned_ints(1);
    OK(hipLaunchHostFunc(stream, look_at_backlog, &backlog));
    while (backlog.queued < 17000) {
        OK(hipStreamWriteValue32(stream, last, backlog.queued, 0));
        backlog.queued++;
    }
    TRUE(!hipStreamSynchronize(stream) && *last == 16999 && backlog.seen <= 16384);
}

CASE(pageable_uploads_do_not_pile_up) {
    struct backlog backlog = {.enough = 15};
    hipStream_t stream = new_stream(0);
    int *memory = device_ints(4 << 20), *source = calloc(4 << 20, 4), last;
    OK(hipLaunchHostFunc(stream, look_at_backlog, &backlog));
    while ((*source = backlog.queued) < 20) {
        OK(hipMemcpyHtoDAsync(memory, source, 16 << 20, stream));
        backlog.queued++;
    }
    TRUE(!hipMemcpyDtoHAsync(&last, memory, 4, stream) && last == 19 && backlog.seen <= 16);
}

static void *open_soon(void *gate) {
    usleep(20000);
    *(atomic_int *)gate = 1;
    return NULL;
}

CASE(a_copy_is_ordered_with_the_null_stream_of_its_memorys_gpu) {
    atomic_int gate = 0, second_gate = 0;
    int *memory = device_ints(1), *pinned = pinned_ints(1), value = 1;
    hipStream_t blocking = new_stream(0);
    block(0, &gate);
    OK(hipSetDevice(1));
    OK(hipMemcpyHtoDAsync(memory, &value, 4, 0));
    append(blocking, memory, 2);
    OK(hipMemcpyDtoHAsync(pinned, memory, 4, 0));
    FAILS(hipErrorNotReady, hipStreamQuery(0));
    gate = 1;
    TRUE(!hipStreamSynchronize(0) && *pinned == 12);

    block(blocking, &second_gate);
    append(blocking, memory, 3);
    pthread_create(&(pthread_t){0}, NULL, open_soon, &second_gate);
    TRUE(!hipMemcpyDtoH(&value, memory, 4) && value == 123);
}

static void append_on_host(hipStream_t stream, hipError_t status, void *order) {
    *(int *)order = *(int *)order * 10 + 2 + status;
}

CASE(callbacks_and_values_order_streams) {
    int *order = pinned_ints(1), *signal = device_ints(1);
    hipStream_t first = new_stream(0), second = hipStreamPerThread;
    OK(hipMemset(signal, 0, 4));
    OK(hipStreamWaitValue32(second, signal, 3, hipStreamWaitValueGte, -1));
    append(second, order, 3);
    append(first, order, 1);
    OK(hipStreamAddCallback(first, append_on_host, order, 0));
    OK(hipStreamWriteValue32(first, signal, 4, 0));
    TRUE(!hipStreamSynchronize(second) && *order == 123);
}

static void *count_up(void *unused) {
    int *memory = device_ints(1), result;
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    OK(hipMemsetAsync(memory, 0, 4, stream));
    for (int digit = 1; digit < 10; digit++) append(stream, memory, digit);
    OK(hipMemcpyWithStream(&result, memory, 4, hipMemcpyDefault, stream));
    TRUE(result == 123456789);
    OK(hipFree(memory));
    return NULL;
}

CASE(many_threads) {
    pthread_t threads[8];
    module();
    for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, count_up, NULL);
    for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
}

CASE(a_forked_child_starts_afresh) {
    int *parents = device_ints(1), status;
    if (!fork()) {
        FAILS(hipErrorInvalidValue, hipFree(parents));
        count_up(NULL);
        exit(0);
    }
    TRUE(wait(&status) > 0 && status == 0);
    OK(hipFree(parents));
}

CASE(a_stuck_stream_does_not_hold_up_exit) {
    OK(hipStreamWaitValue32(0, pinned_ints(1), 1, hipStreamWaitValueEq, -1));
}
