// Memory that GPUs or processes share. The argument names the case.
#include <hip/hip_cooperative_groups.h>
#include <sys/wait.h>

#include <map>
#include <string>

#include "check.h"

constexpr int ROUNDS = 20;

// As a collective does: each GPU writes the other's memory, and polls its own.
__global__ void rally(int* own, int* other, int first) {
  for (int ball = first; ball < 2 * ROUNDS; ball += 2) {
    while (__hip_atomic_load(own, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != ball) {}
    __hip_atomic_store(other, ball + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  }
}

void poll() {
  int* flags[2];
  for (int gpu : {0, 1}) {
    HIP(hipSetDevice(gpu));
    HIP(hipDeviceEnablePeerAccess(1 - gpu, 0));
    HIP(hipExtMallocWithFlags((void**)&flags[gpu], sizeof(int), hipDeviceMallocFinegrained));
    HIP(hipMemset(flags[gpu], 0, sizeof(int)));
    HIP(hipDeviceSynchronize());
  }
  for (int gpu : {0, 1}) {
    HIP(hipSetDevice(gpu));
    rally<<<1, 1, 0, new_stream()>>>(flags[gpu], flags[1 - gpu], gpu);
  }
  for (int gpu : {0, 1}) {
    HIP(hipSetDevice(gpu));
    HIP(hipDeviceSynchronize());
  }
  EXPECT_ON_DEVICE(flags[0], 1, 2 * ROUNDS);
}

void expect_success_of(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

void ipc() {
  int ends[2];
  hipIpcMemHandle_t handle;
  EXPECT(!pipe(ends));
  pid_t child = fork();
  if (!child) {
    int* borrowed;
    close(ends[1]);
    EXPECT(read(ends[0], &handle, sizeof handle) == sizeof handle);
    HIP(hipIpcOpenMemHandle((void**)&borrowed, handle, hipIpcMemLazyEnablePeerAccess));
    append(borrowed, 2);
    HIP(hipDeviceSynchronize());
    EXPECT_ON_DEVICE(borrowed, N, 12);
    EXPECT(borrowed[N - 1] == 12);
    HIP(hipIpcCloseMemHandle(borrowed));
    exit(0);
  }
  int* x = device_zeros(N);
  append(x, 1);
  HIP(hipDeviceSynchronize());
  HIP(hipIpcGetMemHandle(&handle, x));
  EXPECT(write(ends[1], &handle, sizeof handle) == sizeof handle);
  expect_success_of(child);
  EXPECT_ON_DEVICE(x, N, 12);
}

// A child that leaves the GPU alone, as a data loader's worker does.
void fork_in_use() {
  int* x = device_zeros(N);
  append(x, 1);
  pid_t child = fork();
  if (!child) _exit(0);
  expect_success_of(child);
  EXPECT(system("true") == 0);
  append(x, 2);
  EXPECT_ON_DEVICE(x, N, 12);
}

void map_twice() {
  hipMemAllocationProp kind = {};
  kind.type = hipMemAllocationTypePinned, kind.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access = {kind.location, hipMemAccessFlagsProtReadWrite};
  size_t size;
  hipMemGenericAllocationHandle_t memory;
  HIP(hipMemGetAllocationGranularity(&size, &kind, hipMemAllocationGranularityRecommended));
  HIP(hipMemCreate(&memory, size, &kind, 0));
  for (int digit : {1, 2}) {
    int* x;
    HIP(hipMemAddressReserve((void**)&x, size, 0, nullptr, 0));
    HIP(hipMemMap(x, size, 0, memory, 0));
    HIP(hipMemSetAccess(x, size, &access, 1));
    if (digit == 1) HIP(hipMemset(x, 0, size));
    append(x, digit);
    EXPECT_ON_DEVICE(x, N, digit == 1 ? 1 : 12);
    HIP(hipMemUnmap(x, size));
  }
  HIP(hipMemRelease(memory));
}

__global__ void swap(int* x) {
  auto all = cooperative_groups::this_multi_grid();
  int rank = all.thread_rank(), size = all.size();
  x[rank] = rank;
  all.sync();
  x[size + rank] = 10 * x[size - 1 - rank] + all.grid_rank();
}

void cooperate() {
  int* x;
  HIP(hipHostMalloc(&x, 2 * 256 * sizeof(int)));
  void* arguments[] = {&x};
  hipLaunchParams launches[2];
  for (int gpu : {0, 1}) {
    HIP(hipSetDevice(gpu));
    launches[gpu] = {(void*)swap, 2, 64, arguments, 0, new_stream()};
  }
  HIP(hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  EXPECT_EACH(x + 256, 256, 10 * (255 - i) + i / 128);
}

// Large blocks come from the host while the kernel runs, and small ones from slabs.
__global__ void borrow(int* sums, int count) {
  for (int round = 0; round < 3; round++) {
    auto* own = static_cast<volatile int*>(malloc(count * sizeof(int)));
    own[0] = own[count - 1] = round;
    sums[blockIdx.x * blockDim.x + threadIdx.x] += own[0] + own[count - 1];
    free(const_cast<int*>(own));
  }
}

void allocate_in_kernels() {
  int* sums = device_zeros(16);
  for (int count : {4, 2000}) borrow<<<4, 4>>>(sums, count);
  EXPECT_ON_DEVICE(sums, 16, 12);
}

int main(int, char** words) {
  std::map<std::string, void (*)()>{
      {"poll", poll},     {"ipc", ipc},             {"fork", fork_in_use},
      {"map", map_twice}, {"cooperate", cooperate}, {"malloc", allocate_in_kernels},
  }[words[1]]();
  return passed();
}
