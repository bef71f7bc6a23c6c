add_library(faulty_directml SHARED faulty_directml.cpp)
target_link_libraries(faulty_directml PRIVATE directml dmlref_com)
set_target_properties(faulty_directml PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

if(WIN32)
  target_sources(faulty_directml PRIVATE faulty_directml.def)
else()
  add_test(NAME directml_backend COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/backend_test.py
    --library $<TARGET_FILE:directml> --faulty-library $<TARGET_FILE:faulty_directml> --adapter host
    $<TARGET_FILE:dmlref>)
endif()
