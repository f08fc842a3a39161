// Kernels that synchronise rightly, in the ways that real libraries do. Each runs as GROUPS
// workgroups of 256, with `state` all zeros, and leaves a number in `*result`.

#define KERNEL(name) extern "C" __global__ void name(int *state, int *result)
#define T threadIdx.x
#define B blockIdx.x
#define GROUPS 6
#define AGENT __HIP_MEMORY_SCOPE_AGENT
#define WORKGROUP __HIP_MEMORY_SCOPE_WORKGROUP

KERNEL(last_workgroup_sums) {  // 21
  __shared__ bool is_last;
  if (T == 0) {
    state[64 + B] = B + 1;
    __threadfence();
    is_last = atomicAdd(state, 1) == GROUPS - 1;
  }
  __syncthreads();
  if (is_last && T >= 128 && T < 128 + GROUPS) atomicAdd(result, state[T - 64]);
  if (is_last && T == 64) *state = 0;
}

KERNEL(all_waves_publish) {  // 1536
  __shared__ int ticket;
  state[256 + B * 256 + T] = 1;
  __threadfence();
  __syncthreads();
  if (T == 0) ticket = atomicAdd(state, 1);
  __syncthreads();
  __threadfence();
  if (ticket == GROUPS - 1)
    for (int group = 0; group < GROUPS; group++) atomicAdd(result, state[511 + group * 256 - T]);
}

KERNEL(one_wave_releases_for_all) {  // 1536
  state[256 + B * 256 + T] = 1;
  __syncthreads();
  if (T == 0) {
    __hip_atomic_fetch_add(state, 1, __ATOMIC_RELEASE, AGENT);
    while (__hip_atomic_load(state, __ATOMIC_ACQUIRE, AGENT) < GROUPS) __builtin_amdgcn_s_sleep(1);
  }
  __syncthreads();
  atomicAdd(result, state[511 + (B + 1) % GROUPS * 256 - T]);
}

KERNEL(barrier_through_a_master) {  // 21
  if (T) return;
  state[64 + B] = B + 1;
  __threadfence();
  if (atomicAdd(state, 1) == GROUPS - 1) {
    __threadfence();
    atomicExch(state + 32, 1);
  }
  while (!atomicOr(state + 32, 0)) {}
  __threadfence();
  atomicAdd(result, state[64 + (B + 1) % GROUPS]);
}

KERNEL(chain_of_volatile_flags) {  // 15
  volatile int *flags = state;
  if (T) return;
  if (B) while (!flags[B - 1]) {}
  __threadfence();
  state[64 + B] = B;
  __threadfence();
  flags[B] = 1;
  if (B == GROUPS - 1)
    for (int group = 0; group < GROUPS; group++) *result += state[64 + group];
}

KERNEL(chain_of_atomic_flags) {  // 6
  if (T != 70) return;
  while (__hip_atomic_load(state, __ATOMIC_ACQUIRE, AGENT) != GROUPS - 1 - B) {}
  *result += 1;
  __hip_atomic_store(state, GROUPS - B, __ATOMIC_RELEASE, AGENT);
}

KERNEL(look_back) {  // 21
  enum { PARTIAL = 1 << 28, COMPLETE = 2 << 28 };
  if (T) return;
  int sum = B + 1;
  __hip_atomic_store(state + B, sum | (B ? PARTIAL : COMPLETE), __ATOMIC_RELAXED, AGENT);
  for (int other = B - 1; other >= 0;) {
    int status = __hip_atomic_load(state + other, __ATOMIC_RELAXED, AGENT);
    sum += status & PARTIAL - 1;
    other = status & COMPLETE ? -1 : other - !!status;
  }
  __hip_atomic_store(state + B, sum | COMPLETE, __ATOMIC_RELAXED, AGENT);
  if (B == GROUPS - 1) *result = sum;
}

KERNEL(lock) {  // 24
  if (T % 64) return;
  while (atomicCAS(state, 0, 1)) {}
  __threadfence();
  *result += 1;
  __threadfence();
  atomicExch(state, 0);
}

KERNEL(lock_opened_by_a_store) {  // 24
  if (T % 64) return;
  while (__hip_atomic_exchange(state, 1, __ATOMIC_ACQUIRE, AGENT)) __builtin_amdgcn_s_sleep(1);
  *result += 1;
  __hip_atomic_store(state, 0, __ATOMIC_RELEASE, AGENT);
}

KERNEL(lock_for_each_lane) {  // 96
  for (bool is_done = T % 16; __any(!is_done);)
    if (!is_done && !atomicCAS(state, 0, 1)) {
      __threadfence();
      *result += 1;
      __threadfence();
      is_done = atomicExch(state, 0);
    }
}

KERNEL(lock_in_lds) {  // 24
  __shared__ int lock, count;
  if (T == 0) lock = count = 0;
  __syncthreads();
  if (T % 64 == 0) {
    while (__hip_atomic_exchange(&lock, 1, __ATOMIC_ACQUIRE, WORKGROUP)) {}
    count++;
    __hip_atomic_store(&lock, 0, __ATOMIC_RELEASE, WORKGROUP);
  }
  __syncthreads();
  if (T == 0) atomicAdd(result, count);
}

KERNEL(atomic_flag_in_lds) {  // 42
  __shared__ int flag, value;
  if (T == 0) flag = 0;
  __syncthreads();
  if (T == 200) {
    value = 7;
    __hip_atomic_store(&flag, 1, __ATOMIC_RELEASE, WORKGROUP);
  } else if (T == 0) {
    while (!__hip_atomic_load(&flag, __ATOMIC_ACQUIRE, WORKGROUP)) __builtin_amdgcn_s_sleep(1);
    atomicAdd(result, value);
  }
}

KERNEL(volatile_flag_in_lds) {  // 42
  __shared__ volatile int flag;
  __shared__ int value;
  if (T == 0) flag = 0;
  __syncthreads();
  if (T == 0) {
    value = 7;
    __threadfence_block();
    flag = 1;
  } else if (T == 200) {
    while (!flag) {}
    __threadfence_block();
    atomicAdd(result, value);
  }
}

KERNEL(ring_between_waves) {  // 270
  __shared__ int made, taken, slots[2];
  if (T == 0) made = taken = 0;
  __syncthreads();
  for (int item = 0; item < 10; item++)
    if (T == 0) {
      while (item - __hip_atomic_load(&taken, __ATOMIC_ACQUIRE, WORKGROUP) >= 2) {}
      slots[item % 2] = item;
      __hip_atomic_store(&made, item + 1, __ATOMIC_RELEASE, WORKGROUP);
    } else if (T == 128) {
      while (__hip_atomic_load(&made, __ATOMIC_ACQUIRE, WORKGROUP) <= item) {}
      atomicAdd(result, slots[item % 2]);
      __hip_atomic_fetch_add(&taken, 1, __ATOMIC_RELEASE, WORKGROUP);
    }
}

KERNEL(last_wave_sums) {  // 24
  __shared__ int arrived, parts[4];
  if (T == 0) arrived = 0;
  __syncthreads();
  if (T % 64) return;
  parts[T / 64] = 1;
  if (__hip_atomic_fetch_add(&arrived, 1, __ATOMIC_ACQ_REL, WORKGROUP) == 3)
    atomicAdd(result, parts[0] + parts[1] + parts[2] + parts[3]);
}

KERNEL(early_exit) {  // 1
  volatile int *found = result;
  if (*found) return;
  if (B % 2 && T == 99) *found = 1;
}

KERNEL(relaxed_load_and_store) {  // 5
  if (B == 2 && T == 0) __hip_atomic_store(result, 5, __ATOMIC_RELAXED, AGENT);
  state[B * 256 + T] = __hip_atomic_load(result, __ATOMIC_RELAXED, AGENT);
}

KERNEL(all_store_one_value) {  // 3
  __shared__ int value;
  value = *state + 3;
  asm volatile("" ::: "memory");
  *result = value;
}

KERNEL(compare_and_swap_loop) {  // 1536
  int seen = *result, expected;
  do expected = seen, seen = atomicCAS(result, expected, expected + 1); while (seen != expected);
}

KERNEL(compare_and_swap_loop_beside_an_atomic) {  // 1536
  if (T & 64) return (void)atomicAdd(result, 1);
  int seen = *result, expected;
  do expected = seen, seen = atomicCAS(result, expected, expected + 1); while (seen != expected);
}

KERNEL(queue_of_work) {  // 100
  for (int job; T % 64 == 0 && (job = atomicAdd(state, 1)) < 100;) atomicAdd(result, ++state[64 + job]);
}
