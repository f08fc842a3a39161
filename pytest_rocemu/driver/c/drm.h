#pragma once

#include "kfd.h"

struct device;

EXPORT int drmOpenRender(int minor);
EXPORT int drmClose(int file);
EXPORT int drmCommandWriteRead(int file, word command, word argument);
EXPORT int amdgpu_device_initialize(int file, uint32_t *major, uint32_t *minor, struct device **out);
EXPORT int amdgpu_device_deinitialize(struct device *device);
EXPORT int amdgpu_device_get_fd(struct device *device);
EXPORT const char *amdgpu_get_marketing_name(struct device *device);
EXPORT int amdgpu_query_gpu_info(struct device *device, word out);
EXPORT int amdgpu_bo_import(struct device *device, int type, int file, word out);
EXPORT int amdgpu_bo_free(word buffer);
EXPORT int amdgpu_bo_va_op(word buffer, word offset, word size, word address, word flags, int operation);
EXPORT int amdgpu_bo_export(word buffer, int type, uint32_t *name);
EXPORT int amdgpu_bo_cpu_map(word buffer, word out);
