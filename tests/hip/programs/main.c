#include <dlfcn.h>

#include "cases.h"

void expect(hipError_t wanted, hipError_t got, const char *file, int line) {
    if (got == wanted) return;
    fprintf(stderr, "%s:%d: %s, not %s\n", file, line, hipGetErrorName(got), hipGetErrorName(wanted));
    exit(1);
}

hipModule_t module(void) {
    static hipModule_t loaded;
    static pid_t loader; /* A forked child has GPUs of its own. */
    if (loader != getpid()) OK(hipModuleLoad(&loaded, "kernels.hsaco"));
    loader = getpid();
    return loaded;
}

hipFunction_t kernel(const char *name) {
    hipFunction_t function;
    OK(hipModuleGetFunction(&function, module(), name));
    return function;
}

int *device_ints(size_t count) {
    void *memory;
    OK(hipMalloc(&memory, count * sizeof(int)));
    return memory;
}

int *pinned_ints(size_t count) {
    void *memory;
    OK(hipHostMalloc(&memory, count * sizeof(int), 0));
    return memset(memory, 0, count * sizeof(int));
}

hipStream_t new_stream(unsigned flags) {
    hipStream_t stream;
    OK(hipStreamCreateWithFlags(&stream, flags));
    return stream;
}

void append(hipStream_t stream, int *place, int digit) {
    void *arguments[] = {&place, &digit};
    int current;
    OK(hipGetDevice(&current));
    OK(hipSetDevice(hipGetStreamDeviceId(stream)));
    OK(hipModuleLaunchKernel(kernel("append"), 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
    OK(hipSetDevice(current));
}

static void wait_for(void *gate) {
    while (!*(atomic_int *)gate) usleep(200);
}

void block(hipStream_t stream, atomic_int *gate) { OK(hipLaunchHostFunc(stream, wait_for, gate)); }

int main(int count, char **arguments) {
    char name[100];
    snprintf(name, sizeof name, "case_%s", arguments[1]);
    ((void (*)(void))dlsym(dlopen(NULL, RTLD_LAZY), name))();
}
