// HIP's device-side vocabulary, on clang's built-ins alone. Every HIP source gets it.
#pragma once
#pragma clang system_header

#define __ROCEMU_KERNELS_ALONE

#include "hip_version.h"
#include "../rocemu/hip_launch.h"
#include "../rocemu/hip_vectors.h"
#include "../rocemu/hip_bits.h"
#include "../rocemu/hip_waves.h"
#include "../rocemu/hip_atomics.h"
#include "../rocemu/hip_math.h"
#include "../rocemu/hip_device_libraries.h"
#include "../rocemu/hip_host.h"
#include "../rocemu/hip_std.h"

#include <hip/hip_bf16.h>
#include <hip/rocemu/half.h>
