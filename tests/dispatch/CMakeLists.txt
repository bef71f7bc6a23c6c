set(run Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_dispatch.py)
add_test(NAME dxdispatch COMMAND ${run} OwnModels Refusals WritingFiles Judging Export)
dmlref_add_shared_test(dxdispatch_shared_models ${run} SharedModels)
set_tests_properties(dxdispatch dxdispatch_shared_models PROPERTIES
  ENVIRONMENT "DMLREF=$<TARGET_FILE:dmlref>;DMLREF_SHARED_DIR=${DMLREF_SHARED_DIR}")
