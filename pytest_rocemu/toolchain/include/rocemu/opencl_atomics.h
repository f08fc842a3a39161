// OpenCL 1's atomics, which are relaxed, and OpenCL 2's, which name an order and a scope.
#pragma once

#define __ROCEMU_RELAXED(operation, address, value) \
  __scoped_atomic_##operation(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
#define atomic_add(address, value) __ROCEMU_RELAXED(fetch_add, address, value)
#define atomic_sub(address, value) __ROCEMU_RELAXED(fetch_sub, address, value)
#define atomic_min(address, value) __ROCEMU_RELAXED(fetch_min, address, value)
#define atomic_max(address, value) __ROCEMU_RELAXED(fetch_max, address, value)
#define atomic_and(address, value) __ROCEMU_RELAXED(fetch_and, address, value)
#define atomic_or(address, value) __ROCEMU_RELAXED(fetch_or, address, value)
#define atomic_xor(address, value) __ROCEMU_RELAXED(fetch_xor, address, value)
#define atomic_inc(address) atomic_add(address, 1)
#define atomic_dec(address) atomic_sub(address, 1)
#define atomic_xchg(address, value) \
  __hip_atomic_exchange(address, value, __ATOMIC_RELAXED, __ROCEMU_HIP_AGENT_SCOPE)
#define __ROCEMU_HIP_AGENT_SCOPE 4
#define atomic_cmpxchg(address, expected, desired)                                       \
  ({                                                                                     \
    __auto_type __at = (address);                                                        \
    __typeof(*__at + 0) __seen = (expected);                                             \
    __scoped_atomic_compare_exchange_n(__at, &__seen, desired, 0, __ATOMIC_RELAXED,      \
                                       __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);         \
    __seen;                                                                              \
  })
#define atom_add atomic_add
#define atom_sub atomic_sub
#define atom_min atomic_min
#define atom_max atomic_max
#define atom_and atomic_and
#define atom_or atomic_or
#define atom_xor atomic_xor
#define atom_inc atomic_inc
#define atom_dec atomic_dec
#define atom_xchg atomic_xchg
#define atom_cmpxchg atomic_cmpxchg

typedef enum {
  memory_order_relaxed = __ATOMIC_RELAXED,
  memory_order_acquire = __ATOMIC_ACQUIRE,
  memory_order_release = __ATOMIC_RELEASE,
  memory_order_acq_rel = __ATOMIC_ACQ_REL,
  memory_order_seq_cst = __ATOMIC_SEQ_CST,
} memory_order;

typedef enum {
  memory_scope_work_item = __OPENCL_MEMORY_SCOPE_WORK_ITEM,
  memory_scope_sub_group = __OPENCL_MEMORY_SCOPE_SUB_GROUP,
  memory_scope_work_group = __OPENCL_MEMORY_SCOPE_WORK_GROUP,
  memory_scope_device = __OPENCL_MEMORY_SCOPE_DEVICE,
  memory_scope_all_svm_devices = __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES,
} memory_scope;

// The order and the scope that were given, then the defaults of those that were not.
#define __ROCEMU_FIRST_TWO(first, second, ...) first, second
#define __ROCEMU_ORDERED(...) __ROCEMU_FIRST_TWO(__VA_ARGS__, memory_scope_device, )
#define __ROCEMU_UPDATE(operation, address, value, ...) \
  __opencl_atomic_##operation(address, value, __ROCEMU_ORDERED(__VA_ARGS__))

#define atomic_work_item_fence(flags, order, scope) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "")
#define atomic_init __opencl_atomic_init
#define atomic_load_explicit(address, ...) \
  __opencl_atomic_load(address, __ROCEMU_ORDERED(__VA_ARGS__))
#define atomic_load(address) atomic_load_explicit(address, memory_order_seq_cst)
#define atomic_store_explicit(...) __ROCEMU_UPDATE(store, __VA_ARGS__)
#define atomic_store(...) atomic_store_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_exchange_explicit(...) __ROCEMU_UPDATE(exchange, __VA_ARGS__)
#define atomic_exchange(...) atomic_exchange_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_add_explicit(...) __ROCEMU_UPDATE(fetch_add, __VA_ARGS__)
#define atomic_fetch_add(...) atomic_fetch_add_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_sub_explicit(...) __ROCEMU_UPDATE(fetch_sub, __VA_ARGS__)
#define atomic_fetch_sub(...) atomic_fetch_sub_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_min_explicit(...) __ROCEMU_UPDATE(fetch_min, __VA_ARGS__)
#define atomic_fetch_min(...) atomic_fetch_min_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_max_explicit(...) __ROCEMU_UPDATE(fetch_max, __VA_ARGS__)
#define atomic_fetch_max(...) atomic_fetch_max_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_and_explicit(...) __ROCEMU_UPDATE(fetch_and, __VA_ARGS__)
#define atomic_fetch_and(...) atomic_fetch_and_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_or_explicit(...) __ROCEMU_UPDATE(fetch_or, __VA_ARGS__)
#define atomic_fetch_or(...) atomic_fetch_or_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_xor_explicit(...) __ROCEMU_UPDATE(fetch_xor, __VA_ARGS__)
#define atomic_fetch_xor(...) atomic_fetch_xor_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_compare_exchange_strong_explicit(address, expected, desired, order, ...) \
  __opencl_atomic_compare_exchange_strong(address, expected, desired, order,            \
                                          __ROCEMU_ORDERED(__VA_ARGS__))
#define atomic_compare_exchange_strong(...) \
  atomic_compare_exchange_strong_explicit(__VA_ARGS__, memory_order_seq_cst, memory_order_seq_cst)
#define atomic_compare_exchange_weak_explicit atomic_compare_exchange_strong_explicit
#define atomic_compare_exchange_weak atomic_compare_exchange_strong
