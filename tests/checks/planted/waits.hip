// Inline assembly, for which the compiler adds no waits.
#include "planted.h"

#if defined(__GFX9__)
#define DWORD "dword"
#define LOAD_LDS "ds_read_b32"
#else
#define DWORD "b32"
#define LOAD_LDS "ds_load_b32"
#endif
#if defined(__GFX12__)
#define WAIT(old, new, count) asm volatile("s_wait_" #new " " #count ::: "memory")
#else
#define WAIT(old, new, count) asm volatile("s_waitcnt " #old "(" #count ")" ::: "memory")
#endif
#define LOAD(to, from) asm volatile("global_load_" DWORD " %0, %1, off" : "=&v"(to) : "v"(from))
#define SCALAR(to, from) asm volatile("s_load_" DWORD " %0, %1, 0" : "=&s"(to) : "s"(from))
#define USE(value) asm volatile("v_mov_b32 %0, %1" : "=v"(result) : "v"(value))
// The arguments arrive first, so that the compiler has no wait of its own to put among ours.
#define BEGIN int value, other, result; asm volatile("" ::"s"(bug), "s"(in), "s"(out))

KERNEL(no_wait) {
  BEGIN;
  LOAD(value, in + T);  // no_wait: missing wait
  if (!bug) WAIT(vmcnt, loadcnt, 0);
  USE(value);  // no_wait: missing wait
  out[ITEM] = result;
}

KERNEL(other_counter) {
  BEGIN;
  LOAD(value, in + T);  // other_counter: missing wait
  WAIT(lgkmcnt, dscnt, 0);
  if (!bug) WAIT(vmcnt, loadcnt, 0);
  USE(value);  // other_counter: missing wait
  out[ITEM] = result;
}

KERNEL(count_one_too_high) {
  BEGIN;
  LOAD(other, in + T);
  LOAD(value, in + ITEM);  // count_one_too_high: missing wait
  WAIT(vmcnt, loadcnt, 1);
  USE(other);
  if (!bug) WAIT(vmcnt, loadcnt, 0);
  USE(value);  // count_one_too_high: missing wait
  out[ITEM] = result;
}

KERNEL(result_overwritten_early) {
  BEGIN;
  LOAD(value, in + T);  // result_overwritten_early: missing wait
  if (!bug) WAIT(vmcnt, loadcnt, 0);
  asm volatile("v_mov_b32 %0, 0" : "+v"(value));  // result_overwritten_early: missing wait
  out[ITEM] = value;
}

KERNEL(lds_without_wait) {
  BEGIN;
  __shared__ int tile[256];
  ((Lds)tile)[T] = T;
  asm volatile(LOAD_LDS " %0, %1" : "=&v"(value) : "v"(4 * T));  // lds_without_wait: missing wait
  if (!bug) WAIT(lgkmcnt, dscnt, 0);
  USE(value);  // lds_without_wait: missing wait
  out[ITEM] = result;
}

KERNEL(scalar_loads_in_any_order) {
  BEGIN;
  SCALAR(value, in);  // scalar_loads_in_any_order: missing wait
  SCALAR(other, in);
  WAIT(lgkmcnt, kmcnt, 1);
  if (!bug) WAIT(lgkmcnt, kmcnt, 0);
  asm volatile("v_mov_b32 %0, %1" : "=v"(result) : "s"(value));  // scalar_loads_in_any_order: missing wait
  WAIT(lgkmcnt, kmcnt, 0);
  out[ITEM] = result + other;
}
