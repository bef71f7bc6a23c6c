# A program of its own, as it replaces operator new.
dmlref_add_test(scratch dmlref_format dmlref_ops)
target_compile_definitions(test_scratch PRIVATE DMLREF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_tests_properties(scratch PROPERTIES LABELS unsanitized)
