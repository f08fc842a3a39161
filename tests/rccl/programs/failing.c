/* Ranks that let each other down. Each case prints the message that it got. */
#include "ranks.h"

static void stream_fails(ncclComm_t comm, ncclResult_t wanted) {
    ncclResult_t state;
    FAILS(hipErrorLaunchFailure, hipDeviceSynchronize());
    TRUE(!ncclCommGetAsyncError(comm, &state) && state == wanted);
    puts(ncclGetLastError(comm));
    NCCL(ncclCommAbort(comm));
    OK(hipDeviceSynchronize());
}

static ncclComm_t comms[3];
static int *data;

/* Ranks 0 and 2 start an AllReduce. */
static void start_without_rank_1(void) {
    NCCL(ncclCommInitAll(comms, 3, NULL));
    data = pinned_ints(3 * COUNT);
    GROUPED(NCCL(ncclAllReduce(data, data + COUNT, 4, ncclInt, ncclSum, comms[2 * rank], 0)));
}

static void disagrees(ncclResult_t result) {
    TRUE(result == ncclInvalidUsage);
    stream_fails(comms[0], ncclInvalidUsage);
    OK(hipSetDevice(2));
    stream_fails(comms[2], ncclInvalidUsage);
}

#define DISAGREEMENT(call) start_without_rank_1(), disagrees(call)

CASE(count) { DISAGREEMENT(ncclAllReduce(data, data, 0, ncclInt, ncclSum, comms[1], 0)); }
CASE(type) { DISAGREEMENT(ncclAllReduce(data, data, 4, ncclFloat, ncclSum, comms[1], 0)); }
CASE(reduction) { DISAGREEMENT(ncclAllReduce(data, data, 4, ncclInt, ncclMax, comms[1], 0)); }
CASE(operation) { DISAGREEMENT(ncclBcast(data, 4, ncclInt, 0, comms[1], 0)); }

CASE(message) {
    NCCL(ncclCommInitAll(comms, 3, NULL));
    data = pinned_ints(COUNT);
    NCCL(ncclSend(data, 4, ncclInt, 2, comms[0], 0));
    disagrees(ncclRecv(data, 5, ncclInt, 0, comms[2], 0));
}

CASE(never_calls) {
    start_without_rank_1();
    stream_fails(comms[0], ncclRemoteError);
}

CASE(destroys) {
    start_without_rank_1();
    NCCL(ncclCommDestroy(comms[1]));
    stream_fails(comms[0], ncclRemoteError);
}

CASE(never_waits) {
    start_without_rank_1();
    NCCL(ncclCommDestroy(comms[1]));
}

static void rank_1_dies(int rank, ncclUniqueId id) {
    NCCL(ncclCommInitRank(comms, 2, id, rank));
    if (rank == 1) _exit(0);
    data = counting_from(0);
    ncclAllReduce(data, data, 4, ncclInt, ncclSum, *comms, 0);
    stream_fails(*comms, ncclRemoteError);
}

CASE(dies) { in_processes(2, rank_1_dies); }

static void rank_1_faults(int rank, ncclUniqueId id) {
    NCCL(ncclCommInitRank(comms, 2, id, rank));
    data = counting_from(0);
    if (rank == 1) append(0, NULL, 1);
    ncclAllReduce(data, data, 4, ncclInt, ncclSum, *comms, 0);
    if (rank == 0) stream_fails(*comms, ncclRemoteError);
}

CASE(faults) { in_processes(2, rank_1_faults); }

static void two_of_four(int rank, ncclUniqueId id) {
    TRUE(ncclCommInitRank(comms, 4, id, rank) == ncclRemoteError);
    puts(ncclGetLastError(NULL));
}

CASE(never_starts) { in_processes(2, two_of_four); }

static void different_sizes(int rank, ncclUniqueId id) {
    TRUE(ncclCommInitRank(comms, 2 + rank, id, rank) == ncclInvalidUsage);
    puts(ncclGetLastError(NULL));
}

CASE(size) { in_processes(2, different_sizes); }

CASE(one_gpu) {
    TRUE(ncclCommInitAll(comms, 3, (int[]){2, 0, 2}) == ncclInvalidUsage);
    puts(ncclGetLastError(NULL));
}

CASE(touches_a_peer_after_a_collective) {
    int *own = counting_from(0);
    OK(hipSetDevice(1));
    int *peers = counting_from(0);
    OK(hipSetDevice(0));
    NCCL(ncclCommInitAll(comms, 2, NULL));
    GROUPED(NCCL(ncclBcast(rank ? peers : own, COUNT, ncclInt, 1, comms[rank], 0)));
    append(0, peers, 1);
    FAILS(hipErrorIllegalAddress, hipDeviceSynchronize());
}

CASE(ungrouped_collective) {
    start_without_rank_1();
    NCCL(ncclAllReduce(data, data + 2 * COUNT, 4, ncclInt, ncclSum, comms[1], 0));
    OK(hipDeviceSynchronize());
}

CASE(ungrouped_message) {
    NCCL(ncclCommInitAll(comms, 3, NULL));
    data = pinned_ints(COUNT);
    NCCL(ncclSend(data, 4, ncclInt, 2, comms[0], 0));
    NCCL(ncclRecv(data + 4, 4, ncclInt, 0, comms[2], 0));
    OK(hipDeviceSynchronize());
}
