# The tests of tests/d3d12, whose bridge here has a real device under it, and those that need shaders.
find_file(DMLREF_DOCTEST_HEADER doctest/doctest.h NO_CMAKE_FIND_ROOT_PATH PATHS /usr/include)
if(DMLREF_DOCTEST_HEADER)
  # The machine's own headers must stay out of a cross build, so this one is copied.
  configure_file(${DMLREF_DOCTEST_HEADER} doctest/doctest.h COPYONLY)
  set(portable ${PROJECT_SOURCE_DIR}/tests/d3d12)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${portable}/*.cpp)
  add_executable(bridge_test EXCLUDE_FROM_ALL ${sources} ${PROJECT_SOURCE_DIR}/tests/support/main.cpp
    ${PROJECT_SOURCE_DIR}/src/d3d12/bridge/features.cpp)
  target_include_directories(bridge_test PRIVATE ${portable})
  target_include_directories(bridge_test SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(bridge_test PRIVATE d3d12 directml dmlref_system)
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/tests/directml_backend directml_backend EXCLUDE_FROM_ALL)
