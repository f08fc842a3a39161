/* The calls of libdrm that ROCr makes. They return 0, or minus an errno. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "drm.h"

#define DRM(...) (ASK(__VA_ARGS__) < 0 ? -errno : 0)

struct device {
    int file, minor;
};

int drmOpenRender(int minor) {
    char path[32];
    snprintf(path, sizeof path, "/dev/dri/renderD%d", minor);
    return open_device(path);
}

int drmClose(int file) { return close(file); }

int amdgpu_device_initialize(int file, uint32_t *major, uint32_t *minor, struct device **out) {
    if (!(*out = malloc(sizeof **out))) return -ENOMEM;
    **out = (struct device){fcntl(file, F_DUPFD_CLOEXEC, 0), minor_of(file)};
    *major = 3, *minor = 61;
    return 0;
}

int amdgpu_device_deinitialize(struct device *device) {
    close(device->file), free(device);
    return 0;
}

int amdgpu_device_get_fd(struct device *device) { return device->file; }

const char *amdgpu_get_marketing_name(struct device *device) {
    static char name[256];
    return ASK("kfd_marketing_name", (word)name, sizeof name) < 0 ? NULL : name;
}

int amdgpu_query_gpu_info(struct device *device, word out) { return DRM("kfd_gpu_info", out); }

int amdgpu_bo_import(struct device *device, int type, int file, word out) {
    return DRM("kfd_import_buffer", device ? device->minor : 0, inode_of(file), out);
}

int amdgpu_bo_free(word buffer) { return DRM("kfd_free_buffer", buffer); }

int amdgpu_bo_va_op(word buffer, word offset, word size, word address, word flags, int operation) {
    return DRM("kfd_map_buffer", buffer, offset, size, address, flags, operation);
}

int amdgpu_bo_export(word buffer, int type, uint32_t *name) {
    return DRM("kfd_name_buffer", buffer, type, (word)name);
}

int amdgpu_bo_cpu_map(word buffer, word out) { return DRM("kfd_buffer_on_cpu", buffer, out); }

int drmCommandWriteRead(int file, word command, word argument) {
    return DRM("kfd_drm_command", command, argument);
}
