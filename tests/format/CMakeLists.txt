dmlref_add_test(format dmlref_format)
target_compile_definitions(test_format PRIVATE DMLREF_FIXTURES="${PROJECT_SOURCE_DIR}/tests/conformance/fixtures")
