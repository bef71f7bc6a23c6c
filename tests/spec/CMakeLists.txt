foreach(name spec layouts)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
    "DMLREF=$<TARGET_FILE:dmlref>;LIBRARIES=$<TARGET_FILE_DIR:directml>;CXX=${CMAKE_CXX_COMPILER};DIRECTX_HEADERS=${DMLREF_DIRECTX_HEADERS}")
endforeach()
