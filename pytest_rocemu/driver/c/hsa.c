/* What the driver cannot see from below ROCr: exact sizes, and whether ROCr knows the GPU. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#include "kfd.h"

enum { ALLOCATE_MEMORY = 0x16, AGENT_DEVICE = 17, GPU = 1, NOT_INITIALISED = 0x100B };

typedef int (*hsa_function)();

static __thread word exact_size;

/* ROCr may have been opened privately, where RTLD_NEXT does not look. */
static void *in_rocr(const char *name) {
    void *found = dlsym(RTLD_NEXT, name), *rocr;
    for (int i = 0; i < 2 && !found; i++)
        if ((rocr = dlopen(i ? "libhsa-runtime64.so" : "libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD)))
            found = dlsym(rocr, name), dlclose(rocr);
    return found;
}

word take_exact_size(unsigned long request) {
    word size = (request & 0xFF) == ALLOCATE_MEMORY ? exact_size : 0;
    exact_size -= size;
    return size;
}

/* ROCr takes a part of a page for a piece of a large block, and then cannot share it. */
static word whole_pages(word size) { return size + 4095 < size ? size : (size + 4095) & -4096; }

static int allocate(const char *name, word place, word size, word third, word fourth) {
    hsa_function real = in_rocr(name);
    exact_size = size;
    int status = real ? real(place, whole_pages(size), third, fourth) : NOT_INITIALISED;
    exact_size = 0;
    return status;
}

EXPORT int hsa_amd_memory_pool_allocate(word pool, word size, word flags, word out) {
    return allocate(__func__, pool, size, flags, out);
}

EXPORT int hsa_memory_allocate(word region, word size, word out) {
    return allocate(__func__, region, size, out, 0);
}

EXPORT int hsa_amd_ipc_memory_create(word address, word size, word out) {
    hsa_function real = in_rocr(__func__);
    return real ? real(address, whole_pages(size), out) : NOT_INITIALISED;
}

static int count_gpu(word agent, int *count) {
    int device = 0;
    ((hsa_function)in_rocr("hsa_agent_get_info"))(agent, AGENT_DEVICE, &device);
    *count += device == GPU;
    return 0;
}

EXPORT int hsa_init(void) {
    hsa_function real = in_rocr(__func__);
    int status = real ? real() : NOT_INITIALISED, gpus = 0;
    if (status) return status;
    ((hsa_function)in_rocr("hsa_iterate_agents"))(count_gpu, &gpus);
    ASK("kfd_started", gpus || getenv("ROCR_VISIBLE_DEVICES"), (word)in_rocr("_amdgpu_r_debug"));
    return 0;
}
