# What the packages of this folder share.
get_filename_component(_rocemu_root "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)

function(_rocemu_library target file)
  if(NOT TARGET ${target})
    add_library(${target} SHARED IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${_rocemu_root}/lib/${file}"
      IMPORTED_SONAME "${file}"
      INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__=1
      INTERFACE_INCLUDE_DIRECTORIES "${_rocemu_root}/include")
  endif()
endfunction()

function(_rocemu_interface target)
  if(NOT TARGET ${target})
    add_library(${target} INTERFACE IMPORTED)
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${ARGN}")
  endif()
endfunction()

# Builds spell a package's variables in both cases.
macro(_rocemu_variables lower upper)
  foreach(_rocemu_name ${lower} ${upper})
    set(${_rocemu_name}_VERSION "${${CMAKE_FIND_PACKAGE_NAME}_VERSION}")
    set(${_rocemu_name}_INCLUDE_DIR "${_rocemu_root}/include")
    set(${_rocemu_name}_INCLUDE_DIRS "${_rocemu_root}/include")
    set(${_rocemu_name}_LIB_INSTALL_DIR "${_rocemu_root}/lib")
    set(${_rocemu_name}_BIN_INSTALL_DIR "${_rocemu_root}/bin")
    set(${_rocemu_name}_LIBRARY ${ARGN})
    set(${_rocemu_name}_LIBRARIES ${ARGN})
  endforeach()
endmacro()
