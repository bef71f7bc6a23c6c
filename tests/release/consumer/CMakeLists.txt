# A user's project. It takes dmlref from DMLREF_GIT_URL if that is given, and else from an installed package.
cmake_minimum_required(VERSION 3.25)
project(consumer C CXX)

if(DMLREF_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(dmlref GIT_REPOSITORY ${DMLREF_GIT_URL} GIT_TAG ${DMLREF_GIT_TAG})
  FetchContent_MakeAvailable(dmlref)
else()
  find_package(dmlref 0.1 REQUIRED)
endif()

set(examples ${CMAKE_CURRENT_SOURCE_DIR}/../../../examples)
file(GLOB add_source ${examples}/add/*.cpp)
add_executable(add ${add_source})
target_link_libraries(add PRIVATE dmlref::directml dmlref::d3d12)
file(GLOB judge_source ${examples}/*/*.c)
add_executable(judge ${judge_source})
target_link_libraries(judge PRIVATE dmlref::oracle m)
