/* Correct uses of RCCL. They run on four GPUs. */
#include <pthread.h>

#include "ranks.h"

static void one_rank_of_four(int rank, ncclUniqueId id) {
    ncclComm_t all, half, most;
    int *data = counting_from(1000 * rank), *other = device_ints(COUNT), number;
    NCCL(ncclCommInitRank(&all, 4, id, rank));
    NCCL(ncclGroupStart());
    NCCL(ncclSend(data, COUNT, ncclInt, (rank + 1) % 4, all, 0));
    NCCL(ncclRecv(other, COUNT, ncclInt, (rank + 3) % 4, all, 0));
    NCCL(ncclGroupEnd());
    TRUE(value_at(other, 99) == 1000 * ((rank + 3) % 4) + 99);

    NCCL(ncclCommSplit(all, rank % 2, -rank, &half, NULL));
    NCCL(ncclCommUserRank(half, &number));
    TRUE(number == (rank < 2));
    NCCL(ncclAllReduce(data, other, COUNT, ncclInt, ncclSum, half, 0));
    TRUE(value_at(other, 99) == (rank % 2 ? 4000 : 2000) + 2 * 99);
    NCCL(ncclCommSplit(all, rank ? 7 : NCCL_SPLIT_NOCOLOR, 0, &most, NULL));
    TRUE(rank ? !ncclCommCount(most, &number) && number == 3 : !most);

    NCCL(ncclAllReduce(data, data, COUNT, ncclInt, ncclSum, all, 0));
    NCCL(ncclCommDestroy(all));
    for (int i = 0; i < COUNT; i += 11) TRUE(value_at(data, i) == 6000 + 4 * i);
}

CASE(a_process_for_each_rank) { in_processes(4, one_rank_of_four); }

static ncclUniqueId shared_id;

static void *rank_thread(void *rank) {
    OK(hipSetDevice((long)rank));
    one_rank_of_four((long)rank, shared_id);
    return NULL;
}

CASE(a_thread_for_each_rank) {
    pthread_t threads[4];
    NCCL(ncclGetUniqueId(&shared_id));
    for (long rank = 0; rank < 4; rank++) pthread_create(&threads[rank], NULL, rank_thread, (void *)rank);
    for (int rank = 0; rank < 4; rank++) pthread_join(threads[rank], NULL);
}

CASE(one_thread_makes_and_splits_in_groups) {
    ncclComm_t comms[3], parts[3];
    int number;
    NCCL(ncclGetUniqueId(&shared_id));
    NCCL(ncclGroupStart());
    for (int rank = 0; rank < 3; rank++) {
        OK(hipSetDevice(3 - rank));
        NCCL(ncclCommInitRank(&comms[rank], 3, shared_id, rank));
    }
    NCCL(ncclGroupEnd());
    NCCL(ncclGroupStart());
    for (int rank = 0; rank < 3; rank++) NCCL(ncclCommSplit(comms[rank], rank / 2, 0, &parts[rank], NULL));
    NCCL(ncclGroupEnd());
    TRUE(!ncclCommCount(parts[1], &number) && number == 2);
    TRUE(!ncclCommCount(parts[2], &number) && number == 1);
    TRUE(!ncclCommCuDevice(parts[2], &number) && number == 1);
}

CASE(making_a_communicator_without_blocking) {
    ncclComm_t comms[2];
    ncclResult_t state;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    NCCL(ncclGetUniqueId(&shared_id));
    TRUE(ncclCommInitRankConfig(&comms[0], 2, shared_id, 0, &config) == ncclInProgress);
    TRUE(!ncclCommGetAsyncError(comms[0], &state) && state == ncclInProgress);
    OK(hipSetDevice(1));
    NCCL(ncclCommInitRankConfig(&comms[1], 2, shared_id, 1, &config));
    TRUE(!ncclCommGetAsyncError(comms[0], &state) && state == ncclSuccess);
}

static ncclComm_t pair[2];
static hipStream_t streams[2];
static int *data[2];

static void make_pair(void) {
    NCCL(ncclCommInitAll(pair, 2, NULL));
    for (int rank = 1; rank >= 0; rank--) {
        OK(hipSetDevice(rank));
        streams[rank] = new_stream(hipStreamNonBlocking);
        data[rank] = counting_from(rank + 1);
    }
}

static void reduce_in_place(int rank, ncclRedOp_t op) {
    NCCL(ncclAllReduce(data[rank], data[rank], COUNT, ncclInt, op, pair[rank], streams[rank]));
}

static void sum_both(void) { GROUPED(reduce_in_place(rank, ncclSum)); }

static int first_of(int rank) {
    OK(hipStreamSynchronize(streams[rank]));
    return value_at(data[rank], 0);
}

CASE(collectives_keep_their_place_in_streams) {
    atomic_int gate = 0;
    make_pair();
    block(streams[0], &gate);
    append(streams[0], data[0], 3);
    sum_both();
    append(streams[0], data[0], 4);
    FAILS(hipErrorNotReady, hipStreamQuery(streams[1]));
    gate = 1;
    TRUE(first_of(0) == 154 && first_of(1) == 15);
}

CASE(a_graph_repeats_its_collective) {
    hipGraphExec_t executables[2];
    make_pair();
    for (int rank = 0; rank < 2; rank++) {
        hipGraph_t graph;
        OK(hipStreamBeginCapture(streams[rank], hipStreamCaptureModeGlobal));
        reduce_in_place(rank, ncclSum);
        OK(hipStreamEndCapture(streams[rank], &graph));
        OK(hipGraphInstantiate(&executables[rank], graph, NULL, NULL, 0));
    }
    TRUE(first_of(0) == 1);
    for (int launch = 0; launch < 6; launch++) OK(hipGraphLaunch(executables[launch % 2], streams[launch % 2]));
    TRUE(first_of(0) == 12 && first_of(1) == 12);
}

static void wait_for_rank(int rank, int other) {
    hipEvent_t event;
    OK(hipSetDevice(other));
    OK(hipEventCreate(&event));
    OK(hipEventRecord(event, streams[other]));
    OK(hipStreamWaitEvent(streams[rank], event, 0));
}

CASE(one_graph_holds_both_ranks) {
    hipGraph_t graph;
    hipGraphExec_t executable;
    make_pair();
    OK(hipStreamBeginCapture(streams[0], hipStreamCaptureModeGlobal));
    wait_for_rank(1, 0);
    append(streams[1], data[1], 3);
    sum_both();
    append(streams[1], data[1], 5);
    wait_for_rank(0, 1);
    OK(hipStreamEndCapture(streams[0], &graph));
    OK(hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
    OK(hipGraphLaunch(executable, streams[0]));
    TRUE(first_of(0) == 24 && first_of(1) == 245);
}

CASE(each_rank_has_its_own_weight) {
    ncclRedOp_t ops[2];
    make_pair();
    NCCL(ncclRedOpCreatePreMulSum(&ops[0], counting_from(100), ncclInt, ncclScalarDevice, pair[0]));
    NCCL(ncclRedOpCreatePreMulSum(&ops[1], &(int){-7}, ncclInt, ncclScalarHostImmediate, pair[1]));
    GROUPED(reduce_in_place(rank, ops[rank]));
    NCCL(ncclRedOpDestroy(ops[0], pair[0]));
    TRUE(first_of(1) == 100 * 1 - 7 * 2);
    TRUE(ncclAllReduce(data[0], data[0], 1, ncclInt, ops[0], pair[0], 0) == ncclInvalidArgument);
}

CASE(all_to_all_with_counts) {
    const size_t counts[2][2] = {{1, 3}, {0, 2}}, received[2][2] = {{1, 0}, {3, 2}};
    const size_t from[] = {0, 10}, to[] = {50, 60};
    make_pair();
    GROUPED(NCCL(ncclAllToAllv(data[rank], counts[rank], from, data[rank], received[rank], to, ncclInt,
                               pair[rank], streams[rank])));
    TRUE(first_of(0) == 1 && value_at(data[0], 50) == 1 && value_at(data[0], 60) == 61);
    TRUE(first_of(1) == 2 && value_at(data[1], 52) == 13 && value_at(data[1], 53) == 55);
    TRUE(value_at(data[1], 61) == 13);
}

CASE(bad_arguments_leave_the_communicator_usable) {
    int host[1];
    make_pair();
#define REFUSED(call, words) TRUE((call) == ncclInvalidArgument && strstr(ncclGetLastError(NULL), words))
    REFUSED(ncclBcast(data[0], COUNT + 1, ncclInt, 0, pair[0], 0), "4 bytes past the end");
    REFUSED(ncclBcast(data[0], -1, ncclInt, 0, pair[0], 0), "past the end");
    REFUSED(ncclBcast(host, 1, ncclInt, 0, pair[0], 0), "not from hipMalloc");
    REFUSED(ncclBcast(data[1], 1, ncclInt, 0, pair[0], 0), "is on GPU 1");
    REFUSED(ncclBcast(data[0], 1, ncclInt, 0, pair[0], streams[1]), "stream is on GPU 1");
    REFUSED(ncclBcast(data[0], 1, ncclInt, 2, pair[0], 0), "root is 2");
    REFUSED(ncclBcast(data[0], 1, ncclNumTypes, 0, pair[0], 0), "ncclDataType_t");
    REFUSED(ncclBcast(data[0], 1, ncclInt, 0, NULL, 0), "communicator is null");
    REFUSED(ncclAllToAllv(data[0], NULL, NULL, data[0], NULL, NULL, ncclInt, pair[0], 0), "is null");
    REFUSED(ncclCommInitAll(pair, 5, NULL), "--gpus");
    REFUSED(ncclCommInitRank(&(ncclComm_t){0}, 2, (ncclUniqueId){0}, 0), "one `rocemu run`");
    TRUE(ncclGroupEnd() == ncclInvalidUsage);
    NCCL(ncclGroupStart());
    reduce_in_place(0, ncclProd);
    REFUSED(ncclSend(data[0], 1, ncclInt, -1, pair[0], 0), "peer is -1");
    TRUE(ncclGroupEnd() == ncclInvalidArgument);
    OK(hipGetLastError());
    sum_both();
    TRUE(first_of(0) == 3);
}

CASE(aborting_frees_the_stream) {
    make_pair();
    reduce_in_place(0, ncclSum);
    FAILS(hipErrorNotReady, hipStreamQuery(streams[0]));
    NCCL(ncclCommAbort(pair[0]));
    TRUE(first_of(0) == 1);
    NCCL(ncclCommAbort(pair[1]));
    make_pair();
    sum_both();
    TRUE(first_of(1) == 3);
}

static hipStream_t seconds[2];
static int *more[2];

static void make_pair_with_two_streams(void) {
    make_pair();
    for (int rank = 1; rank >= 0; rank--) {
        OK(hipSetDevice(rank));
        seconds[rank] = new_stream(hipStreamNonBlocking);
        more[rank] = counting_from(10);
    }
}

CASE(a_group_joins_its_streams) {
    atomic_int gate = 0;
    make_pair_with_two_streams();
    block(seconds[0], &gate);
    GROUPED(reduce_in_place(rank, ncclSum);
            NCCL(ncclAllReduce(more[rank], more[rank], COUNT, ncclInt, ncclSum, pair[rank], seconds[rank])));
    append(seconds[1], data[1], 7);
    usleep(300000);
    FAILS(hipErrorNotReady, hipStreamQuery(streams[0]));
    gate = 1;
    TRUE(first_of(0) == 3 && value_at(more[0], 0) == 20);
    OK(hipStreamSynchronize(seconds[1]));
    TRUE(first_of(1) == 37);
}

CASE(a_communicator_keeps_its_order_across_streams) {
    atomic_int gate = 0;
    make_pair_with_two_streams();
    block(streams[0], &gate);
    sum_both();
    GROUPED(NCCL(ncclAllReduce(data[rank], more[rank], COUNT, ncclInt, ncclSum, pair[rank], seconds[rank])));
    usleep(300000);
    gate = 1;
    OK(hipStreamSynchronize(seconds[0]));
    TRUE(value_at(more[0], 0) == 6);
}

CASE(a_communicators_streams_are_all_captured_or_none_is) {
    make_pair_with_two_streams();
    OK(hipStreamBeginCapture(streams[0], hipStreamCaptureModeRelaxed));
    NCCL(ncclGroupStart());
    reduce_in_place(0, ncclSum);
    NCCL(ncclBcast(more[0], 1, ncclInt, 0, pair[0], seconds[0]));
    TRUE(ncclGroupEnd() == ncclInvalidUsage);
}

CASE(a_bias_joins_by_the_reduction) {
    make_pair_with_two_streams();
    GROUPED(NCCL(pncclAllReduceWithBias(data[rank], data[rank], COUNT, ncclInt, ncclProd, pair[rank],
                                        streams[rank], more[rank])));
    TRUE(first_of(0) == 1 * 2 * 10 && first_of(1) == 20 && value_at(data[1], 99) == 100 * 101 * 109);
}

static void all_but_rank_1(int rank, ncclUniqueId id) {
    ncclComm_t all, rest;
    int *own = counting_from(rank), number;
    NCCL(ncclCommInitRank(&all, 4, id, rank));
    if (rank == 1) return;
    TRUE(ncclCommShrink(all, &rank, 1, &rest, NULL, NCCL_SHRINK_DEFAULT) == ncclInvalidArgument);
    NCCL(ncclCommShrink(all, (int[]){1}, 1, &rest, NULL, NCCL_SHRINK_ABORT));
    TRUE(!ncclCommUserRank(rest, &number) && number == rank - (rank > 1));
    NCCL(ncclAllReduce(own, own, COUNT, ncclInt, ncclSum, rest, 0));
    TRUE(value_at(own, 0) == 0 + 2 + 3);
}

CASE(the_survivors_shrink_a_communicator) { in_processes(4, all_but_rank_1); }
