find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
if(SKBUILD)
  # A conda environment on the PATH has libraries of its own, which need its own C++ runtime.
  cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST chosen_prefixes)
  list(APPEND CMAKE_PREFIX_PATH ${chosen_prefixes} /usr/local /usr)
endif()
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)

find_path(DMLREF_DIRECTX_HEADERS directx/d3d12.h REQUIRED)
add_library(dmlref_directx_headers INTERFACE)
target_include_directories(dmlref_directx_headers SYSTEM INTERFACE
  $<BUILD_INTERFACE:${DMLREF_DIRECTX_HEADERS}> $<BUILD_INTERFACE:${DMLREF_DIRECTX_HEADERS}/directx>
  $<BUILD_INTERFACE:$<$<NOT:$<BOOL:${WIN32}>>:${DMLREF_DIRECTX_HEADERS}/wsl/stubs>>)
