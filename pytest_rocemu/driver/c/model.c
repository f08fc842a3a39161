/* The hook for simulators in newer ROCr, version 1.1: HSA_MODEL_LIB names this library. */
#include <errno.h>
#include <stddef.h>

#include "drm.h"

enum command {
    MAP_BUFFER, FREE_BUFFER, IMPORT_BUFFER, EXPORT_BUFFER, BUFFER_ON_CPU, BUFFER_INFO, SET_METADATA,
    COMMAND, OPEN_RENDER, CLOSE, INITIALISE, DEINITIALISE, GET_FILE, MARKETING_NAME, GPU_INFO,
};

static int create_file(void) { return open_device("/dev/kfd"); }

/* Each argument is a struct of pointers and ints, in which an int mostly has a word to itself. */
static int drm_result(unsigned command, word *at) {
    struct device *device = (struct device *)at[0];
    switch (command) {
    case MAP_BUFFER: return amdgpu_bo_va_op(at[0], at[1], at[2], at[3], at[4], at[5]);
    case FREE_BUFFER: return amdgpu_bo_free(at[0]);
    case IMPORT_BUFFER: return amdgpu_bo_import(NULL, at[0] >> 32, at[0], at[1]);
    case EXPORT_BUFFER: return amdgpu_bo_export(at[0], at[1], (uint32_t *)at[2]);
    case BUFFER_ON_CPU: return amdgpu_bo_cpu_map(at[0], at[1]);
    case COMMAND: return drmCommandWriteRead(at[0], at[1], at[2]);
    case OPEN_RENDER: return (*(int *)at[1] = drmOpenRender(at[0])) < 0 ? -errno : 0;
    case CLOSE: return drmClose(*(int *)at) ? -errno : 0;
    case INITIALISE: return amdgpu_device_initialize(at[0], (void *)at[1], (void *)at[2], (void *)at[3]);
    case DEINITIALISE: return amdgpu_device_deinitialize(device);
    case GET_FILE: return *(int *)at[1] = amdgpu_device_get_fd(device), 0;
    case MARKETING_NAME: return *(const char **)at[1] = amdgpu_get_marketing_name(device), 0;
    case GPU_INFO: return amdgpu_query_gpu_info(device, at[1]);
    default: return ASK("kfd_unknown_drm_call", command), -errno;
    }
}

static int handle_drm_call(unsigned command, void *argument) {
    int result = drm_result(command, argument);
    return result ? errno = -result, -1 : 0;
}

EXPORT const void *get_hsakmt_model_functions(void) {
    static const struct {
        uint32_t major, minor;
        void *functions[3];
    } model = {1, 1, {create_file, handle_ioctl, handle_drm_call}};
    return &model;
}
