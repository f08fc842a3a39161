/* What the cases with several ranks share. */
#pragma once
#include <rccl/rccl.h>

#include "../../hip/programs/cases.h"

#define NCCL(call) TRUE((call) == ncclSuccess)

enum { COUNT = 100 };

/* COUNT ints on the current GPU: first, first + 1, and so on. */
int *counting_from(int first);
int value_at(const int *device, int index);

/* Runs `body` in a process for each rank, with that rank's GPU current, and waits for them all. */
void in_processes(int ranks, void (*body)(int rank, ncclUniqueId id));
