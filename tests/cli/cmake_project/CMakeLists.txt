# STYLE is "language" for CMake's own HIP, or "package" for C++ that links hip::device.
cmake_minimum_required(VERSION 3.21)
project(scale CXX)
enable_testing()

if(STYLE STREQUAL "language")
  enable_language(HIP)
  add_executable(scale scale.cpp)
  set_source_files_properties(scale.cpp PROPERTIES LANGUAGE HIP)
else()
  find_package(hip 7 REQUIRED)
  add_executable(scale scale.cpp)
  target_link_libraries(scale hip::device)
endif()

find_package(hip REQUIRED)
find_package(hiprtc REQUIRED)
find_package(rccl REQUIRED)
add_executable(libraries libraries.cpp)
target_link_libraries(libraries hip::host hiprtc::hiprtc rccl)

add_test(NAME scale COMMAND scale)
add_test(NAME libraries COMMAND libraries)
set_tests_properties(scale PROPERTIES PASS_REGULAR_EXPRESSION "^gfx942.* 42\n")
