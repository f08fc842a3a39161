// The driver-style API, on the code object or bundle whose path is the argument.
#include "check.h"

#pragma clang diagnostic ignored "-Wdeprecated-declarations"  // Contexts are, and IREE uses them.

static void* read_file(const char* path) {
  constexpr size_t LIMIT = 4 << 20;
  void* image = malloc(LIMIT);
  FILE* file = fopen(path, "rb");
  EXPECT(file && fread(image, 1, LIMIT, file) < LIMIT);
  fclose(file);
  return image;
}

int main(int count, char** words) {
  EXPECT(count == 2);
  hipDevice_t device;
  hipCtx_t context;
  HIP(hipInit(0));
  HIP(hipDeviceGet(&device, 0));
  HIP(hipDevicePrimaryCtxRetain(&context, device));
  HIP(hipCtxSetCurrent(context));

  hipModule_t from_file, from_memory;
  hipFunction_t first, second;
  HIP(hipModuleLoad(&from_file, words[1]));
  HIP(hipModuleLoadData(&from_memory, read_file(words[1])));
  HIP(hipModuleGetFunction(&first, from_file, "ramp"));
  HIP(hipModuleGetFunction(&second, from_memory, "ramp"));

  // Each load has its own variables.
  hipDeviceptr_t offset;
  size_t size;
  HIP(hipModuleGetGlobal(&offset, &size, from_memory, "offset"));
  EXPECT(size == sizeof(int));
  HIP(hipMemsetD32(offset, 100, 1));

  struct { char sign; int* x; double step; } packed = {-1, device_zeros(N), 2.5};
  void* separate[] = {&packed.sign, &packed.x, &packed.step};
  HIP(hipModuleLaunchKernel(first, 1, 1, 1, N, 1, 1, 0, nullptr, separate, nullptr));
  EXPECT_ON_DEVICE(packed.x, N, 5 - int(2.5 * i));

  size = sizeof packed;
  void* buffer[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                    HIP_LAUNCH_PARAM_END};
  HIP(hipModuleLaunchKernel(second, 1, 1, 1, N, 1, 1, 0, nullptr, nullptr, buffer));
  EXPECT_ON_DEVICE(packed.x, N, 100 - int(2.5 * i));

  hipError_t (*unload)(hipModule_t);
  HIP(hipGetProcAddress("hipModuleUnload", reinterpret_cast<void**>(&unload),
                        100 * HIP_VERSION_MAJOR + HIP_VERSION_MINOR, 0, nullptr));
  HIP(unload(from_file));
  EXPECT_STATUS(hipModuleGetFunction(&first, from_memory, "absent"), hipErrorNotFound);
  EXPECT_STATUS(hipModuleLoad(&from_file, "/no/such/file"), hipErrorFileNotFound);
  return passed();
}
