dmlref_add_test(oracle dmlref_generate dmlref_oracle dmlref_oracle_library dmlref_api)
target_compile_definitions(test_oracle PRIVATE SHARED_DIR="${DMLREF_SHARED_DIR}")
# Emulating kernels is most of what these do.
set_source_files_properties(orders_test.cpp checks.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)
add_test(NAME oracle_on_long_sums COMMAND test_oracle --no-skip --test-suite=orders,sizes)
dmlref_add_shared_test(oracle_on_shared_results test_oracle --no-skip --test-suite=shared)
# Their long sums take many minutes in a sanitizer build, where the first test runs the same bounds.
set_tests_properties(oracle_on_long_sums oracle_on_shared_results PROPERTIES LABELS unsanitized)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/judge judge)
add_test(NAME example_judge COMMAND example_judge)
