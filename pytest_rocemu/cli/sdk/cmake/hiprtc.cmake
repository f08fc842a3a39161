include("${CMAKE_CURRENT_LIST_DIR}/../common.cmake")

_rocemu_library(hiprtc::hiprtc libhiprtc.so.7)
_rocemu_variables(hiprtc HIPRTC hiprtc::hiprtc)
