// Relaxed atomics on every arithmetic type, at device, _block and _system scope.
#pragma once

#include "base.h"

// Only the pointer decides the type, so atomicAdd(float_pointer, 1) converts the 1.
template <class T>
struct __rocemu_operand { typedef __remove_cv(T) type; };
#define __ROCEMU_OPERAND typename __rocemu_operand<T>::type

template <int Bytes> struct __rocemu_word;
template <> struct __rocemu_word<1> { typedef unsigned char type; };
template <> struct __rocemu_word<2> { typedef unsigned short type; };
template <> struct __rocemu_word<4> { typedef unsigned type; };
template <> struct __rocemu_word<8> { typedef unsigned long long type; };

// Compares bits, not values, so it serves floats and half types too.
template <int Scope, class T, class V>
__ROCEMU_INLINE V __rocemu_compare_and_swap(T* address, V expected, V desired) {
  typedef typename __rocemu_word<sizeof(T)>::type Word;
  Word old = __builtin_bit_cast(Word, expected);
  __hip_atomic_compare_exchange_strong((Word*)address, &old, __builtin_bit_cast(Word, desired),
                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED, Scope);
  return __builtin_bit_cast(V, old);
}

#define __ROCEMU_ATOMIC(name, builtin, scope)                        \
  template <class T>                                                 \
  __ROCEMU_INLINE __ROCEMU_OPERAND name(T* address, __ROCEMU_OPERAND value) { \
    return builtin(address, value, __ATOMIC_RELAXED, scope);         \
  }

#define __ROCEMU_WRAPPING_ATOMIC(name, builtin, scope_name)                       \
  __ROCEMU_INLINE unsigned name(volatile unsigned* address, unsigned limit) {     \
    return builtin((unsigned*)address, limit, __ATOMIC_RELAXED, scope_name);      \
  }

#define __ROCEMU_ATOMICS(suffix, scope, scope_name)                                         \
  __ROCEMU_ATOMIC(atomicAdd##suffix, __hip_atomic_fetch_add, scope)                         \
  __ROCEMU_ATOMIC(atomicSub##suffix, __hip_atomic_fetch_sub, scope)                         \
  __ROCEMU_ATOMIC(atomicMin##suffix, __hip_atomic_fetch_min, scope)                         \
  __ROCEMU_ATOMIC(atomicMax##suffix, __hip_atomic_fetch_max, scope)                         \
  __ROCEMU_ATOMIC(atomicAnd##suffix, __hip_atomic_fetch_and, scope)                         \
  __ROCEMU_ATOMIC(atomicOr##suffix, __hip_atomic_fetch_or, scope)                           \
  __ROCEMU_ATOMIC(atomicXor##suffix, __hip_atomic_fetch_xor, scope)                         \
  __ROCEMU_ATOMIC(atomicExch##suffix, __hip_atomic_exchange, scope)                         \
  __ROCEMU_WRAPPING_ATOMIC(atomicInc##suffix, __builtin_amdgcn_atomic_inc32, scope_name)    \
  __ROCEMU_WRAPPING_ATOMIC(atomicDec##suffix, __builtin_amdgcn_atomic_dec32, scope_name)    \
  template <class T>                                                                        \
  __ROCEMU_INLINE __ROCEMU_OPERAND atomicCAS##suffix(T* address, __ROCEMU_OPERAND expected, \
                                                     __ROCEMU_OPERAND desired) {            \
    return __rocemu_compare_and_swap<scope>(address, expected, desired);                    \
  }

__ROCEMU_ATOMICS(, __HIP_MEMORY_SCOPE_AGENT, "agent")
__ROCEMU_ATOMICS(_block, __HIP_MEMORY_SCOPE_WORKGROUP, "workgroup")
__ROCEMU_ATOMICS(_system, __HIP_MEMORY_SCOPE_SYSTEM, "")

template <class T>
__ROCEMU_INLINE T safeAtomicAdd(T* address, __ROCEMU_OPERAND value) {
  return atomicAdd(address, value);
}

// "Unsafe" allows the hardware's float add, which fine-grained memory does not support.
template <class T>
__ROCEMU_INLINE T unsafeAtomicAdd(T* address, __ROCEMU_OPERAND value) {
  if constexpr (__is_floating_point(T)) {
    [[clang::atomic(no_remote_memory, no_fine_grained_memory, ignore_denormal_mode)]] {
      return __hip_atomic_fetch_add(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    }
  } else {
    return atomicAdd(address, value);
  }
}

__ROCEMU_INLINE void atomicAddNoRet(float* address, float value) {
  unsafeAtomicAdd(address, value);
}
