// Pinned, managed, registered and pooled memory, each written by the host and by a kernel.
#include "check.h"

constexpr size_t BYTES = N * sizeof(int);

static void take_turns(int* on_host, int* on_device) {
  for (int i = 0; i < N; i++) on_host[i] = i;
  append(on_device, 1);
  HIP(hipDeviceSynchronize());
  for (int i = 0; i < N; i++) on_host[i] += 2;
  append(on_device, 4);
  HIP(hipStreamSynchronize(nullptr));
  EXPECT_EACH(on_host, N, 100 * i + 34);
}

static hipMemoryType kind_of(const void* pointer) {
  hipPointerAttribute_t attributes;
  HIP(hipPointerGetAttributes(&attributes, pointer));
  return attributes.type;
}

static void pinned() {
  int *x, *mapped;
  HIP(hipHostMalloc(&x, BYTES, hipHostMallocMapped));
  HIP(hipHostGetDevicePointer(reinterpret_cast<void**>(&mapped), x, 0));
  EXPECT(kind_of(x) == hipMemoryTypeHost);
  take_turns(x, mapped);
  HIP(hipHostFree(x));
}

static void managed() {
  int* x;
  HIP(hipMallocManaged(&x, BYTES));
  HIP(hipMemPrefetchAsync(x, BYTES, 0, nullptr));
  EXPECT(kind_of(x + 7) == hipMemoryTypeManaged);
  take_turns(x, x);
  HIP(hipFree(x));
}

static void registered() {
  int *block = static_cast<int*>(calloc(N + 2, sizeof(int))), *x = block + 1, *mapped;
  HIP(hipHostRegister(x, BYTES, hipHostRegisterMapped));
  HIP(hipHostGetDevicePointer(reinterpret_cast<void**>(&mapped), x, 0));
  x[-1] = x[N] = 77;
  take_turns(x, mapped);
  HIP(hipHostUnregister(x));
  EXPECT(x[-1] == 77 && x[N] == 77);
  EXPECT_STATUS(hipHostUnregister(x), hipErrorHostMemoryNotRegistered);
}

static void pooled() {
  hipMemPoolProps properties = {};
  properties.allocType = hipMemAllocationTypePinned;
  properties.location.type = hipMemLocationTypeDevice;
  hipMemPool_t pool;
  HIP(hipMemPoolCreate(&pool, &properties));
  hipStream_t stream = new_stream();
  int *x, *y, result[N];
  uint64_t used;
  HIP(hipMallocAsync(&x, BYTES, stream));
  HIP(hipMallocFromPoolAsync(&y, BYTES, pool, stream));
  HIP(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  EXPECT(used >= BYTES && kind_of(y) == hipMemoryTypeDevice);

  // The free is queued behind the work that still needs the memory.
  Gate gate(stream);
  HIP(hipMemsetD32Async(x, 6, N, stream));
  append(x, 8, stream);
  HIP(hipMemcpyAsync(y, x, BYTES, hipMemcpyDeviceToDevice, stream));
  HIP(hipFreeAsync(x, stream));
  gate.open();
  HIP(hipMemcpyAsync(result, y, BYTES, hipMemcpyDeviceToHost, stream));
  HIP(hipFreeAsync(y, stream));
  HIP(hipStreamSynchronize(stream));
  EXPECT_EACH(result, N, 68);
  HIP(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  EXPECT(used == 0);
  HIP(hipMemPoolDestroy(pool));
}

int main() {
  pinned();
  managed();
  registered();
  pooled();
  return passed();
}
