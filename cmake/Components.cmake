# Parsing the standard library takes most of a small file's compile time, so it is done once for each of these.
set(DMLREF_STANDARD_HEADERS <algorithm> <array> <atomic> <bit> <cmath> <cstring> <functional> <map> <memory> <mutex>
  <optional> <span> <stdexcept> <string> <unordered_map> <vector> <fmt/format.h>)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
add_library(dmlref_precompiled OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_precompile_headers(dmlref_precompiled PRIVATE ${DMLREF_STANDARD_HEADERS})
target_link_libraries(dmlref_precompiled PRIVATE fmt::fmt)
# Not the whole of nlohmann_json: GCC would instantiate its parser anew for every file, in a second each.
add_library(dmlref_precompiled_files OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_precompile_headers(dmlref_precompiled_files PRIVATE ${DMLREF_STANDARD_HEADERS} <chrono> <filesystem> <fstream>
  <nlohmann/json_fwd.hpp>)
target_link_libraries(dmlref_precompiled_files PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

set(DMLREF_COLD_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1> CACHE STRING "Compiler options of code that is not hot")

# From version 13 on, GCC refuses a header that was precompiled at another optimization level.
set(DMLREF_COLD_PRECOMPILED dmlref_precompiled)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  set(DMLREF_COLD_PRECOMPILED dmlref_precompiled_files)
  target_compile_options(dmlref_precompiled_files PRIVATE ${DMLREF_COLD_OPTIONS})
endif()

# dmlref_add_component(name [COLD] [FILES] libraries...)
# A static library of every source file in and below the current folder. COLD code is optimized lightly, which halves
# its compile time. FILES adds nlohmann_json, and precompiles <filesystem>.
function(dmlref_add_component name)
  cmake_parse_arguments(PARSE_ARGV 1 is "COLD;FILES" "" "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC fmt::fmt ${is_UNPARSED_ARGUMENTS})
  if(is_FILES)
    target_link_libraries(${name} PUBLIC nlohmann_json::nlohmann_json)
    target_precompile_headers(${name} REUSE_FROM dmlref_precompiled_files)
  elseif(is_COLD)
    target_precompile_headers(${name} REUSE_FROM ${DMLREF_COLD_PRECOMPILED})
  else()
    target_precompile_headers(${name} REUSE_FROM dmlref_precompiled)
  endif()
  if(is_COLD)
    target_compile_options(${name} PRIVATE ${DMLREF_COLD_OPTIONS})
  endif()
endfunction()

# dmlref_add_public_library(name sources...)
# A shared library of cold code that exports only what exports.map in the current folder lists.
function(dmlref_add_public_library name)
  add_library(${name} SHARED ${ARGN})
  target_precompile_headers(${name} REUSE_FROM ${DMLREF_COLD_PRECOMPILED})
  target_compile_options(${name} PRIVATE ${DMLREF_COLD_OPTIONS})
  # The precompiled header was built without a DLL's export macro.
  set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "")
  if(NOT WIN32)
    # Command lists, bindings and oneTBB's threads run its code after a dlclose, so it is never unloaded.
    set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    target_link_options(${name} PRIVATE LINKER:--as-needed LINKER:-z,nodelete LINKER:--version-script=${exports})
    set_property(TARGET ${name} APPEND PROPERTY LINK_DEPENDS ${exports})
  endif()
endfunction()

# Adds every child of `folder` that has a CMakeLists.txt.
function(dmlref_add_subdirectories folder)
  file(GLOB lists CONFIGURE_DEPENDS ${folder}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH child)
    add_subdirectory(${child})
  endforeach()
endfunction()
