dmlref_add_test(oracle dmlref_generate dmlref_oracle dmlref_oracle_library dmlref_api)
target_compile_definitions(test_oracle PRIVATE SHARED_DIR="${DMLREF_SHARED_DIR}")
dmlref_add_shared_test(oracle_on_shared_results test_oracle --no-skip --test-suite=shared)
# Its long sequences take many minutes in a sanitizer build, where the test above runs the same bounds.
set_tests_properties(oracle_on_shared_results PROPERTIES LABELS unsanitized)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/judge judge)
add_test(NAME example_judge COMMAND example_judge)
