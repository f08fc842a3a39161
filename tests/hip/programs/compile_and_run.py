"""Compiles a kernel with hipRTC and runs it, through AMD's Python bindings."""

import array
import ctypes

from rocm.bindings import hip, hiprtc

SOURCE = b"""
#include "factor.h"
template <class T> __global__ void scale(T *x) { x[threadIdx.x] = sqrtf(x[threadIdx.x]) * FACTOR; }
"""


def checked(reply):
    status, *values = reply if isinstance(reply, tuple) else (reply,)
    assert int(status) == 0, status
    return values[0] if values else None


headers, names = [b"#define FACTOR (BASE + 1)"], [b"factor.h"]
program = checked(hiprtc.hiprtcCreateProgram(SOURCE, b"scale.hip", 1, headers, names))
checked(hiprtc.hiprtcAddNameExpression(program, b"scale<float>"))

assert hiprtc.hiprtcCompileProgram(program, 0, [])[0].name == "HIPRTC_ERROR_COMPILATION"
log = bytearray(checked(hiprtc.hiprtcGetProgramLogSize(program)))
checked(hiprtc.hiprtcGetProgramLog(program, log))
assert b"scale.hip:3" in log and b"undeclared identifier 'BASE'" in log, log

checked(hiprtc.hiprtcCompileProgram(program, 1, [b"-DBASE=2"]))
code = bytearray(checked(hiprtc.hiprtcGetCodeSize(program)))
checked(hiprtc.hiprtcGetCode(program, code))
name = checked(hiprtc.hiprtcGetLoweredName(program, b"scale<float>"))
kernel = checked(hip.hipModuleGetFunction(checked(hip.hipModuleLoadData(code)), name))

values, anywhere = array.array("f", [1, 4, 9, 16]), hip.hipMemcpyKind.hipMemcpyDefault
buffer = checked(hip.hipMalloc(16))
checked(hip.hipMemcpy(buffer, values, 16, anywhere))
extra = (ctypes.c_void_p(int(buffer)),)
checked(hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, None, None, extra))
checked(hip.hipMemcpy(values, buffer, 16, anywhere))
print(*values)
