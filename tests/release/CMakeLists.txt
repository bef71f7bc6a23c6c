add_test(NAME package COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/package.sh ${PROJECT_BINARY_DIR})
set_tests_properties(package PROPERTIES LABELS packaging)
