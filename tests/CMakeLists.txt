find_package(doctest REQUIRED)

# Material that a user's clone lacks. Tests that need it report themselves as skipped without it.
set(DMLREF_SHARED_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH "Third-party cases, GPU results and header")

# Tests spend their time in the libraries, so their own code is not worth optimizing.
add_compile_options(-O0)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_library(dmlref_test_main STATIC support/main.cpp)
target_link_libraries(dmlref_test_main PUBLIC doctest::doctest)
target_include_directories(dmlref_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(dmlref_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

add_library(dmlref_precompiled_tests OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_precompile_headers(dmlref_precompiled_tests PRIVATE ${DMLREF_STANDARD_HEADERS} <chrono> <filesystem> <fstream>
  <random> <thread> <doctest/doctest.h>)
target_link_libraries(dmlref_precompiled_tests PRIVATE dmlref_test_main fmt::fmt)

# The doctest program test_<name>, from the current folder's source files, linked with the remaining arguments.
function(dmlref_add_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE dmlref_test_main fmt::fmt ${ARGN})
  target_precompile_headers(test_${name} REUSE_FROM dmlref_precompiled_tests)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

# A test that runs the remaining arguments as a command, and is skipped when DMLREF_SHARED_DIR is not there.
function(dmlref_add_shared_test name)
  if(EXISTS ${DMLREF_SHARED_DIR}/cases)
    add_test(NAME ${name} COMMAND ${ARGN})
  else()
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: no ${DMLREF_SHARED_DIR}")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
  endif()
endfunction()

add_test(NAME header_is_current COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/scripts/codegen/header.py --check)

dmlref_add_subdirectories(.)
