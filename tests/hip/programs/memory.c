#include "cases.h"

CASE(bad_pointers_and_sizes) {
    int *memory = device_ints(4), host[8];
    void *nothing = host;
    TRUE(!hipMalloc(&nothing, 0) && !nothing);
    FAILS(hipErrorInvalidValue, hipMalloc(NULL, 4));
    FAILS(hipErrorOutOfMemory, hipMalloc(&nothing, -1));
    FAILS(hipErrorInvalidValue, hipMemcpy(memory, host, sizeof host, hipMemcpyHostToDevice));
    FAILS(hipErrorInvalidValue, hipMemcpy(memory, NULL, 4, hipMemcpyHostToDevice));
    FAILS(hipErrorInvalidMemcpyDirection, hipMemcpy(memory, host, 4, 9));
    FAILS(hipErrorInvalidPitchValue, hipMemcpy2D(memory, 2, host, 4, 4, 2, hipMemcpyDefault));
    FAILS(hipErrorInvalidValue, hipMemset(memory + 1, 0, 16));
    FAILS(hipErrorInvalidValue, hipFree(memory + 1));
    OK(hipMemcpyAsync(NULL, NULL, 0, hipMemcpyDefault, 0));
    OK(hipFree(NULL));
    OK(hipFree(memory));
    FAILS(hipErrorInvalidValue, hipFree(memory));
    FAILS(hipErrorInvalidValue, hipMemcpyDtoH(host, memory, 4));
}

CASE(pitched_copies_and_fills) {
    char host[2][3][5], back[2][3][5];
    for (int i = 0; i < sizeof host; i++) ((char *)host)[i] = i;
    hipPitchedPtr device;
    hipExtent extent = {5, 3, 2};
    OK(hipMalloc3D(&device, extent));
    TRUE(device.pitch >= 5 && device.ysize == 3);
    OK(hipMemcpy3D(&(hipMemcpy3DParms){.srcPtr = {host, 5, 5, 3}, .dstPtr = device,
                                       .extent = extent, .kind = hipMemcpyHostToDevice}));
    OK(hipMemset3DAsync(device, 'a', (hipExtent){1, 1, 2}, new_stream(0)));
    OK(hipMemset2D((char *)device.ptr + 3, device.pitch, 'b', 1, 2));
    OK(hipMemsetD16((char *)device.ptr + 5 * device.pitch, 0x0102, 2));
    OK(hipMemcpy2D(back, 5, device.ptr, device.pitch, 5, 6, hipMemcpyDeviceToHost));
    host[0][0][0] = host[1][0][0] = 'a';
    host[0][0][3] = host[0][1][3] = 'b';
    memcpy(host[1][2], "\2\1\2\1", 4);
    TRUE(!memcmp(host, back, sizeof host));
    OK(hipMemcpyParam2D(&(hip_Memcpy2D){
        .srcXInBytes = 1, .srcY = 2, .srcMemoryType = hipMemoryTypeDevice, .srcDevice = device.ptr,
        .srcPitch = device.pitch, .dstMemoryType = hipMemoryTypeHost, .dstHost = back,
        .dstPitch = 2, .WidthInBytes = 2, .Height = 2}));
    TRUE(!memcmp(back, (char[]){11, 12, 16, 17}, 4));
}

CASE(pointers_know_their_kind) {
    hipPointerAttribute_t facts;
    int *memory = device_ints(4);
    void *managed, *base;
    size_t size;
    OK(hipMallocManaged(&managed, 4, hipMemAttachGlobal));
    TRUE(!hipPointerGetAttributes(&facts, memory + 1) && facts.type == hipMemoryTypeDevice);
    TRUE(facts.devicePointer == memory + 1 && !facts.hostPointer);
    TRUE(!hipPointerGetAttributes(&facts, pinned_ints(1)) && facts.type == hipMemoryTypeHost);
    TRUE(!hipPointerGetAttributes(&facts, managed) && facts.isManaged);
    TRUE(!hipPointerGetAttributes(&facts, &size) && facts.type == hipMemoryTypeUnregistered);
    TRUE(!hipMemGetAddressRange(&base, &size, memory + 3) && base == memory && size == 16);
}

CASE(an_attribute_fills_its_variable_and_no_more) {
    int *memory = device_ints(4);
    char managed[] = {1, 7}, mapped[] = {0, 7};
    unsigned size[] = {0, 7};
    OK(hipPointerGetAttribute(managed, HIP_POINTER_ATTRIBUTE_IS_MANAGED, memory));
    OK(hipPointerGetAttribute(mapped, HIP_POINTER_ATTRIBUTE_MAPPED, memory));
    OK(hipPointerGetAttribute(size, HIP_POINTER_ATTRIBUTE_RANGE_SIZE, memory));
    TRUE(!managed[0] && mapped[0] && size[0] == 16);
    TRUE(managed[1] == 7 && mapped[1] == 7 && size[1] == 7);
    FAILS(hipErrorInvalidValue,
          hipPointerGetAttribute(&(void *){0}, HIP_POINTER_ATTRIBUTE_HOST_POINTER, memory));
}

CASE(hints_are_checked) {
    void *managed;
    hipMemLocation second = {hipMemLocationTypeDevice, 1}, third = {hipMemLocationTypeDevice, 2};
    OK(hipMallocManaged(&managed, 64, hipMemAttachGlobal));
    OK(hipMemPrefetchAsync_v2(managed, 64, second, 0, 0));
    OK(hipMemAdvise_v2(managed, 64, hipMemAdviseSetAccessedBy, (hipMemLocation){hipMemLocationTypeHost}));
    FAILS(hipErrorInvalidDevice, hipMemAdvise_v2(managed, 64, hipMemAdviseSetAccessedBy, third));
    FAILS(hipErrorInvalidValue, hipMemPrefetchAsync(managed, 65, hipCpuDeviceId, 0));
}

CASE(registered_memory_keeps_both_sides_writes) {
    static volatile int host[4] = {1, 2};
    int *memory = (int *)host;
    OK(hipHostRegister(memory, sizeof host, 0));
    FAILS(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(memory + 1, 4, 0));
    append(0, memory, 3);
    host[1] = 9;
    OK(hipDeviceSynchronize());
    TRUE(host[0] == 13 && host[1] == 9);
    OK(hipMemsetD32Async(memory, 4, 1, 0));
    append(0, memory, 5);
    void *arguments[] = {&(int *){memory + 2}};
    OK(hipModuleLaunchKernel(kernel("handshake"), 1, 1, 1, 1, 1, 1, 0, 0, arguments, NULL));
    while (!host[2]) usleep(200);
    host[3] = 1;
    OK(hipHostUnregister(memory));
    TRUE(host[0] == 45);
    FAILS(hipErrorHostMemoryNotRegistered, hipHostUnregister(memory));
}

CASE(large_registered_memory_wakes_for_a_kernel) {
    enum { COUNT = 5 << 20 };
    int *host = calloc(COUNT, sizeof(int));
    OK(hipHostRegister(host, COUNT * sizeof(int), 0));
    host[COUNT - 1] = 1;
    append(0, host + COUNT - 1, 2);
    TRUE(!hipDeviceSynchronize() && host[COUNT - 1] == 12);
}

CASE(pools_free_in_stream_order) {
    atomic_int gate = 0;
    hipStream_t stream = new_stream(0);
    hipMemPool_t pool;
    int *memory, *result = pinned_ints(1);
    uint64_t used;
    OK(hipMemPoolCreate(&pool, &(hipMemPoolProps){.allocType = hipMemAllocationTypePinned,
                                                  .location = {hipMemLocationTypeDevice, 0}}));
    block(stream, &gate);
    OK(hipMallocFromPoolAsync((void **)&memory, 4, pool, stream));
    OK(hipMemsetD32Async(memory, 6, 1, stream));
    OK(hipMemcpyDtoHAsync(result, memory, 4, stream));
    OK(hipFreeAsync(memory, stream));
    FAILS(hipErrorInvalidValue, hipFreeAsync(memory, stream));
    gate = 1;
    TRUE(!hipStreamSynchronize(stream) && *result == 6);
    TRUE(!hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used) && used == 0);
    TRUE(!hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemHigh, &used) && used == 4);
}
