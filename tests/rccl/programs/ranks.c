#include "ranks.h"

#include <sys/wait.h>

int *counting_from(int first) {
    int host[COUNT], *device = device_ints(COUNT);
    for (int i = 0; i < COUNT; i++) host[i] = first + i;
    OK(hipMemcpy(device, host, sizeof host, hipMemcpyHostToDevice));
    return device;
}

int value_at(const int *device, int index) {
    int value;
    OK(hipMemcpy(&value, device + index, sizeof value, hipMemcpyDeviceToHost));
    return value;
}

void in_processes(int ranks, void (*body)(int rank, ncclUniqueId id)) {
    ncclUniqueId id;
    NCCL(ncclGetUniqueId(&id));
    for (int rank = 0; rank < ranks; rank++) {
        if (fork()) continue;
        OK(hipSetDevice(rank));
        body(rank, id);
        exit(0);
    }
    for (int status; wait(&status) > 0;) TRUE(status == 0);
}
