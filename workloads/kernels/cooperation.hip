// Kernels whose lanes, waves and workgroups work together.
#include "common.h"

KERNEL reduce_sum(const float* in, float* total, int n) {
  float sum = 0;
  for (int i = global_x(); i < n; i += gridDim.x * blockDim.x) sum += in[i];
  sum = block_reduce(sum, Sum());
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

// The result holds the largest value above its index.
KERNEL argmax(const u32* in, u64* best, int n) {
  int i = global_x();
  u64 key = wave_reduce(i < n ? static_cast<u64>(in[i]) << 32 | i : 0, Largest());
  if (lane() == 0) atomicMax(best, key);
}

// The work-efficient exclusive scan, of one row of 2 * blockDim.x values per workgroup.
KERNEL tree_scan(int* rows) {
  extern __shared__ int tree[];
  int t = threadIdx.x, n = 2 * blockDim.x;
  int* row = rows + blockIdx.x * n;
  for (int i = t; i < n; i += blockDim.x) tree[i] = row[i];
  for (int step = 1; step < n; step *= 2) {
    __syncthreads();
    if (int right = 2 * step * (t + 1) - 1; right < n) tree[right] += tree[right - step];
  }
  if (t == 0) tree[n - 1] = 0;
  for (int step = n / 2; step > 0; step /= 2) {
    __syncthreads();
    if (int right = 2 * step * (t + 1) - 1; right < n) {
      exchange(tree[right], tree[right - step]);
      tree[right] += tree[right - step];
    }
  }
  __syncthreads();
  for (int i = t; i < n; i += blockDim.x) row[i] = tree[i];
}

// An inclusive scan in one pass: each workgroup spins until the one before it publishes its total.
KERNEL chained_scan(u32* values, u64* published, u32* tickets, int n) {
  constexpr u64 READY = 1ull << 32;
  __shared__ u32 ticket, carry, wave_totals[32];
  if (threadIdx.x == 0) ticket = atomicAdd(tickets, 1u);
  __syncthreads();
  int i = ticket * blockDim.x + threadIdx.x, wave = threadIdx.x / warpSize;
  u32 sum = i < n ? values[i] : 0;
  for (int distance = 1; distance < warpSize; distance *= 2)
    if (u32 below = __shfl_up(sum, distance); lane() >= distance) sum += below;
  if (lane() == warpSize - 1) wave_totals[wave] = sum;
  __syncthreads();
  for (int before = 0; before < wave; ++before) sum += wave_totals[before];
  if (threadIdx.x == blockDim.x - 1) {
    u64 previous = ticket == 0 ? READY : 0;
    while (!previous) previous = __atomic_load_n(&published[ticket - 1], __ATOMIC_ACQUIRE);
    carry = previous;
    __atomic_store_n(&published[ticket], READY | (carry + sum), __ATOMIC_RELEASE);
  }
  __syncthreads();
  if (i < n) values[i] = carry + sum;
}

KERNEL histogram(const u8* in, u32* bins, int n) {
  __shared__ u32 local[256];
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) local[bin] = 0;
  __syncthreads();
  for (int i = global_x(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&local[in[i]], 1u);
  __syncthreads();
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x)
    if (local[bin]) atomicAdd(&bins[bin], local[bin]);
}

KERNEL group_by(const int* keys, const int* values, int* lows, int* highs, double* sums, int n) {
  int i = global_x();
  if (i >= n) return;
  atomicMin(&lows[keys[i]], values[i]);
  atomicMax(&highs[keys[i]], values[i]);
  atomicAdd(&sums[keys[i]], static_cast<double>(values[i]));
}

// Keeps the positive values, with one atomic per wave.
KERNEL compact(const float* in, float* out, int* count, int n) {
  int i = global_x();
  bool keep = i < n && in[i] > 0;
  u64 keepers = __ballot(keep);
  int first = lane() == 0 ? atomicAdd(count, static_cast<int>(__popcll(keepers))) : 0;
  first = __shfl(first, 0);
  if (keep) out[first + __popcll(keepers & ((1ull << lane()) - 1))] = in[i];
}

KERNEL bitonic_sort(float* rows) {
  extern __shared__ float keys[];
  int t = threadIdx.x;
  keys[t] = rows[global_x()];
  __syncthreads();
  for (int run = 2; run <= blockDim.x; run *= 2)
    for (int distance = run / 2; distance > 0; distance /= 2) {
      int partner = t ^ distance;
      if (partner > t && (keys[t] > keys[partner]) == !(t & run)) exchange(keys[t], keys[partner]);
      __syncthreads();
    }
  rows[global_x()] = keys[t];
}

// Open addressing; 0 marks a free slot.
KERNEL hash_set(const u64* keys, u64* slots, u32 capacity, int n) {
  int i = global_x();
  if (i >= n) return;
  u32 slot = (keys[i] * 0x9e3779b97f4a7c15 >> 32) % capacity;
  for (;; slot = (slot + 1) % capacity) {
    u64 found = atomicCAS(&slots[slot], 0ull, keys[i]);
    if (found == 0 || found == keys[i]) return;
  }
}

// Each wave adds its sum to a plain variable, under a spin lock.
KERNEL locked_sum(const int* in, int* lock, int* total) {
  int sum = wave_reduce(in[global_x()], Sum());
  if (lane() != 0) return;
  while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(1);
  *total += sum;
  __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}

// All workgroups must be resident. `round` counts the calls from 1.
__device__ void grid_barrier(u32* arrivals, u32 round) {
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    __atomic_fetch_add(arrivals, 1, __ATOMIC_RELEASE);
    while (__atomic_load_n(arrivals, __ATOMIC_ACQUIRE) < round * gridDim.x) {}
  }
  __syncthreads();
  __threadfence();
}

KERNEL persistent_heat(float* current, float* next, u32* arrivals, int steps) {
  int i = global_x(), n = gridDim.x * blockDim.x;
  for (int step = 1; step <= steps; ++step) {
    next[i] = 0.5f * current[i] + 0.25f * (current[(i + n - 1) % n] + current[(i + 1) % n]);
    grid_barrier(arrivals, step);
    exchange(current, next);
  }
}

// One level of a breadth-first search. Unvisited vertices have depth -1.
KERNEL expand_frontier(const int* edges, int degree, int* depths, const int* frontier, int size,
                       int* next, int* next_size, int depth) {
  if (global_x() >= size) return;
  for (int edge = 0; edge < degree; ++edge) {
    int vertex = edges[frontier[global_x()] * degree + edge];
    if (atomicCAS(&depths[vertex], -1, depth) == -1) next[atomicAdd(next_size, 1)] = vertex;
  }
}
