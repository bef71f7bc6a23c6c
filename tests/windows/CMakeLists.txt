# Programs that scripts/test-windows runs under Wine.
if(WIN32)
  add_compile_options(-O0)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  dmlref_add_subdirectories(.)
  add_subdirectory(../mistakes mistakes)
endif()
