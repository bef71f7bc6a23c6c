set(disputed ${PROJECT_SOURCE_DIR}/tests/disputed-cases.txt)
add_test(NAME shipped_suite COMMAND dmlref check --debug-layer)
dmlref_add_shared_test(shared_cases dmlref check ${DMLREF_SHARED_DIR}/cases --known-failures ${disputed})
