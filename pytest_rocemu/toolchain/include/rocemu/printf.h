// The compiler turns each printf into a record in the launch's printf buffer.
#pragma once

#include "base.h"

#if defined(__HIP__)
#define __ROCEMU_UNMANGLED extern "C" inline __attribute__((host, device, nodebug))
#define __ROCEMU_GLOBAL __attribute__((address_space(1)))
extern "C" __attribute__((host, device)) int printf(const char* format, ...);
#elif defined(__OPENCL_C_VERSION__)
#define __ROCEMU_UNMANGLED __ROCEMU_FN
#define __ROCEMU_GLOBAL __global
int printf(const __constant char* format, ...);
#else
#define __ROCEMU_UNMANGLED __ROCEMU_FN
#define __ROCEMU_GLOBAL __attribute__((address_space(1)))
int printf(const char* format, ...);
#endif

#ifdef __ROCEMU_CODE_OBJECT_V4
#define __ROCEMU_PRINTF_BUFFER __ROCEMU_HIDDEN(__UINT64_TYPE__, 3)
#else
#define __ROCEMU_PRINTF_BUFFER __ROCEMU_HIDDEN(__UINT64_TYPE__, 9)
#endif

// Room for one record, or null if the buffer is full. It starts with its used and total bytes.
__ROCEMU_UNMANGLED __ROCEMU_GLOBAL void* __printf_alloc(unsigned bytes) {
  __ROCEMU_GLOBAL unsigned* header = (__ROCEMU_GLOBAL unsigned*)__ROCEMU_PRINTF_BUFFER;
  unsigned start = __scoped_atomic_load_n(header, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  if (start >= header[1]) return 0;  // Counting on could wrap around.
  start = __scoped_atomic_fetch_add(header, bytes, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  return start + bytes > header[1] ? 0 : (__ROCEMU_GLOBAL char*)(header + 2) + start;
}

// Mentioning the allocator gets it compiled into just the programs that print.
#ifdef __OPENCL_C_VERSION__  // It has no function pointers, so the mention is a call never made.
#define printf(...) (__rocemu_lane() > 64 ? !__printf_alloc(0) : printf(__VA_ARGS__))
#else
#pragma clang diagnostic ignored "-Wformat-security"  // The comma hides that it is a literal.
#define printf(format, ...) printf(((void)__printf_alloc, format) __VA_OPT__(, ) __VA_ARGS__)
#endif
