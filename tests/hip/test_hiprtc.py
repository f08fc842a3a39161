"""libhiprtc.so, as hip-python and C++ programs use it."""

import sys

import pytest

from pytest_rocemu.plugin import require_module
from tests.support.hip_programs import PROGRAMS

LINKER = r"""
#include <hip/hip_runtime.h>
#include <hip/hiprtc.h>
#include <string>
#define OK(call) if (call) return __LINE__

int add(hiprtcLinkState link, const char *source) {
  hiprtcProgram program;
  const char *option = "-fgpu-rdc";
  size_t size;
  OK(hiprtcCreateProgram(&program, source, nullptr, 0, nullptr, nullptr));
  OK(hiprtcCompileProgram(program, 1, &option) || hiprtcGetBitcodeSize(program, &size));
  std::string code(size, 0);
  OK(hiprtcGetBitcode(program, code.data()) || hiprtcDestroyProgram(&program));
  return hiprtcLinkAddData(link, HIPRTC_JIT_INPUT_LLVM_BITCODE, code.data(), size, "", 0, 0, 0);
}

int main() {
  hiprtcLinkState link;
  hipModule_t module;
  hipFunction_t kernel;
  void *code;
  size_t size;
  OK(hiprtcLinkCreate(0, nullptr, nullptr, &link));
  OK(add(link, "__device__ int twice(int x) { return 2 * x; }"));
  OK(add(link, "__device__ int twice(int); extern \"C\" __global__ void k() {"
               "printf(\"%d\", twice(21 + threadIdx.x)); }"));
  OK(hiprtcLinkComplete(link, &code, &size) || hipModuleLoadData(&module, code));
  OK(hipModuleGetFunction(&kernel, module, "k"));
  OK(hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  return hipDeviceSynchronize();
}"""


def test_amds_bindings_compile_and_run_a_kernel(rocemu_run):
    require_module("rocm.bindings.hiprtc", extra="dev")
    result = rocemu_run(sys.executable, PROGRAMS / "compile_and_run.py", check=True)
    assert result.stdout == "3.0 6.0 9.0 12.0\n"


@pytest.mark.plat_cdna3_rocm
def test_bitcode_is_linked(rocemu_hipcc, rocemu_run):
    assert rocemu_run(rocemu_hipcc(LINKER, flags=["-lhiprtc"]), check=True).stdout == "42"
