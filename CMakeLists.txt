cmake_minimum_required(VERSION 3.25)
project(dmlref VERSION 0.2.0 LANGUAGES CXX DESCRIPTION "DirectML on the CPU, and an oracle for GPU backends")

option(DMLREF_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(DMLREF_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)
include(cmake/Manual.cmake)

# The public headers.
add_library(dmlref_headers INTERFACE)
target_include_directories(dmlref_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:include>)
target_link_libraries(dmlref_headers INTERFACE dmlref_directx_headers)

dmlref_add_subdirectories(src)
add_subdirectory(conformance)

set(DMLREF_PUBLIC_TARGETS dmlref directml d3d12 dmlref_oracle_library)
add_executable(dmlref::dmlref ALIAS dmlref)
add_library(dmlref::directml ALIAS directml)
add_library(dmlref::d3d12 ALIAS d3d12)
add_library(dmlref::oracle ALIAS dmlref_oracle_library)

if(WIN32)
  include(cmake/Windows.cmake)
  if(DMLREF_BUILD_TESTS)
    add_subdirectory(tests/windows)
  endif()
else()
  include(cmake/Install.cmake)
  include(cmake/Wheel.cmake)
  if(DMLREF_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
