# Evaluates a CMakeLists.txt as a script, and records each call that declares a suite.
# cmake.py passes the ROCEMU_* variables.
cmake_minimum_required(VERSION 3.26)

file(READ "${ROCEMU_SCRATCH}/text" ROCEMU_TEXT)
# Evaluating code sets the first to the folder of this script.
string(REPLACE CMAKE_CURRENT_LIST_DIR CMAKE_CURRENT_SOURCE_DIR ROCEMU_TEXT "${ROCEMU_TEXT}")
string(ASCII 30 ROCEMU_END_OF_CALL)

# CMake keeps a command that is replaced, with an underscore before its name.
function(rocemu_record)
  _file(APPEND "${ROCEMU_SCRATCH}/calls" "${ARGV}${ROCEMU_END_OF_CALL}")
endfunction()

foreach(name IN LISTS ROCEMU_SUITE_COMMANDS)
  function(${name})
    rocemu_record("${CMAKE_CURRENT_FUNCTION};${ARGV}")
  endfunction()
endforeach()

foreach(name IN LISTS ROCEMU_IGNORED_COMMANDS)
  function(${name})
  endfunction()
endforeach()

# It may list sources, but not write or download anything.
function(file action)
  if(action MATCHES "^GLOB")
    list(POP_FRONT ARGN variable)
    list(REMOVE_ITEM ARGN CONFIGURE_DEPENDS)  # A script may not ask for that.
    _file(${action} found ${ARGN})
    set(${variable} "${found}" PARENT_SCOPE)
  endif()
endfunction()

function(cmake_language)
endfunction()

_cmake_language(EVAL CODE "${ROCEMU_TEXT}")
