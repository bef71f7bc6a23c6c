# Matches the whole output, so a message of the debug layer fails a test.
set(sum "^11 22 33 44\n$")

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/add add)
add_test(NAME example_add COMMAND example_add)
set_tests_properties(example_add PROPERTIES PASS_REGULAR_EXPRESSION ${sum})

# The same program, with Microsoft's header and nothing of ours but the porting header and -ldirectml -ld3d12.
dmlref_add_shared_test(example_add_with_microsoft_header example_add_with_microsoft_header)
if(EXISTS ${DMLREF_SHARED_DIR}/cases)
  set(program example_add_with_microsoft_header)
  add_executable(${program} ${PROJECT_SOURCE_DIR}/examples/add/main.cpp)
  target_include_directories(${program} SYSTEM PRIVATE ${DMLREF_SHARED_DIR}/abi)
  target_compile_options(${program} PRIVATE -include ${PROJECT_SOURCE_DIR}/include/dmlref/porting.h)
  target_link_directories(${program} PRIVATE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  target_link_libraries(${program} PRIVATE dmlref_directx_headers -ldirectml -ld3d12)
  add_dependencies(${program} directml d3d12)
  set_tests_properties(${program} PROPERTIES PASS_REGULAR_EXPRESSION ${sum})
endif()
