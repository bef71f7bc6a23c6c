set(script Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/abi_test.py)
add_test(NAME abi_table COMMAND ${script} OperatorTable)
dmlref_add_shared_test(abi_microsoft ${script} MicrosoftHeader)
set_tests_properties(abi_table abi_microsoft PROPERTIES ENVIRONMENT
  "CXX=${CMAKE_CXX_COMPILER};DIRECTX_HEADERS=${DMLREF_DIRECTX_HEADERS};DMLREF_SHARED_DIR=${DMLREF_SHARED_DIR}")
set_tests_properties(abi_table abi_microsoft PROPERTIES LABELS unsanitized)
