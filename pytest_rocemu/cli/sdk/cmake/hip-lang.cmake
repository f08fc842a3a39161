# CMake itself loads this for enable_language(HIP).
include("${CMAKE_CURRENT_LIST_DIR}/../common.cmake")

_rocemu_library(hip-lang::amdhip64 libamdhip64.so.7)
_rocemu_interface(hip-lang::host hip-lang::amdhip64)
_rocemu_interface(hip-lang::device hip-lang::host)
set_property(TARGET hip-lang::device PROPERTY
  INTERFACE_LINK_OPTIONS "$<$<LINK_LANGUAGE:HIP>:--hip-link>")
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
