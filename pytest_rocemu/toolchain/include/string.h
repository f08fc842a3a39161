#pragma once

#include <stddef.h>

#include "rocemu/base.h"

__ROCEMU_INLINE void* memcpy(void* to, const void* from, size_t size) {
  return __builtin_memcpy(to, from, size);
}

__ROCEMU_INLINE void* memmove(void* to, const void* from, size_t size) {
  return __builtin_memmove(to, from, size);
}

__ROCEMU_INLINE void* memset(void* to, int byte, size_t size) {
  return __builtin_memset(to, byte, size);
}
