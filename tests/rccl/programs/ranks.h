/* What the cases with several ranks share. */
#pragma once
#include <rccl/rccl.h>

#include "../../hip/programs/cases.h"

#define NCCL(call) TRUE((call) == ncclSuccess)

/* Runs a statement for `rank` 0 and 1, in one group. */
#define GROUPED(...)                                         \
    NCCL(ncclGroupStart());                                  \
    for (int rank = 0; rank < 2; rank++) { __VA_ARGS__; }    \
    NCCL(ncclGroupEnd())

enum { COUNT = 100 };

/* COUNT ints on the current GPU: first, first + 1, and so on. */
int *counting_from(int first);
int value_at(const int *device, int index);

/* Runs `body` in a process for each rank, with that rank's GPU current, and waits for them all. */
void in_processes(int ranks, void (*body)(int rank, ncclUniqueId id));
