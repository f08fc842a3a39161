// Each kernel has one bug if `bug` is set, and none otherwise. The line that a report must name
// ends in a comment with the kernel's name and the report's first words. A race has two such lines.
// All run as 2 workgroups of 256. `in` has 512 values, `out` 1024 zeros, and `fresh` 512 unwritten.

#define KERNEL(name) extern "C" __global__ void name(int bug, const int *in, int *out, int *fresh)
#define T threadIdx.x
#define ITEM (blockIdx.x * 256 + T)
#define KEEP_ORDER asm volatile("" ::: "memory")
#define BARRIER_UNLESS_BUG KEEP_ORDER; if (!bug) __syncthreads()
#define FENCE_UNLESS_BUG KEEP_ORDER; if (!bug) __threadfence()
typedef volatile __attribute__((address_space(3))) int *Lds;
