#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#include <rccl/rccl.h>

int main() {
  int gpus, major, minor, rccl;
  if (hipGetDeviceCount(&gpus) || hiprtcVersion(&major, &minor) || ncclGetVersion(&rccl)) return 1;
  return gpus != 1 || rccl != NCCL_VERSION_CODE;
}
