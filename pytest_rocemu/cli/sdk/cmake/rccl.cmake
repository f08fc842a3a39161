include(CMakeFindDependencyMacro)
find_dependency(hip HINTS "${CMAKE_CURRENT_LIST_DIR}/../hip")
include("${CMAKE_CURRENT_LIST_DIR}/../common.cmake")

_rocemu_library(roc::rccl librccl.so.1)
set_property(TARGET roc::rccl PROPERTY INTERFACE_LINK_LIBRARIES hip::host)
_rocemu_interface(rccl roc::rccl)
_rocemu_variables(rccl RCCL roc::rccl)
