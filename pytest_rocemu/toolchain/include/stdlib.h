#pragma once

#include <stddef.h>

#include "rocemu/base.h"

__ROCEMU_INLINE int abs(int x) { return __builtin_abs(x); }
__ROCEMU_INLINE long labs(long x) { return __builtin_labs(x); }
__ROCEMU_INLINE long long llabs(long long x) { return __builtin_llabs(x); }
__ROCEMU_INLINE __attribute__((noreturn)) void abort(void) { __builtin_trap(); }

#ifdef __cplusplus
__ROCEMU_INLINE long abs(long x) { return labs(x); }
__ROCEMU_INLINE long long abs(long long x) { return llabs(x); }
#endif
