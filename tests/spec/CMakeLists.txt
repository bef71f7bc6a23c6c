set(python Python3::Interpreter -B)
add_test(NAME spec COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_spec.py SpecTest)
add_test(NAME example_ctypes COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_spec.py ExampleTest)
add_test(NAME layouts COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_layouts.py)
set_tests_properties(spec example_ctypes layouts PROPERTIES ENVIRONMENT
  "DMLREF=$<TARGET_FILE:dmlref>;LIBRARIES=$<TARGET_FILE_DIR:directml>;CXX=${CMAKE_CXX_COMPILER};DIRECTX_HEADERS=${DMLREF_DIRECTX_HEADERS}")
# Python cannot load a library that needs a sanitizer's runtime, and the layouts' time goes into compilers.
set_tests_properties(example_ctypes layouts PROPERTIES LABELS unsanitized)
