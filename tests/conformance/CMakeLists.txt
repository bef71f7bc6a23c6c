add_test(NAME shipped_suite COMMAND dmlref check)
dmlref_add_shared_test(shared_cases
  dmlref check ${DMLREF_SHARED_DIR}/cases --known-failures ${PROJECT_SOURCE_DIR}/tests/disputed-cases.txt)

# The tests of .npy files take theirs from NumPy, which the first Python on the path may lack.
function(dmlref_has_numpy result python)
  execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(DMLREF_PYTHON_WITH_NUMPY python3 VALIDATOR dmlref_has_numpy)
set(python $<IF:$<BOOL:${DMLREF_PYTHON_WITH_NUMPY}>,${DMLREF_PYTHON_WITH_NUMPY},${Python3_EXECUTABLE}>)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM stem)
  string(REPLACE "test_" "command_" name ${stem})
  add_test(NAME ${name} COMMAND ${python} -B -m unittest ${stem} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT DMLREF_PROGRAM=$<TARGET_FILE:dmlref>)
endforeach()
# These work at the sizes of models, which takes many minutes in a sanitizer build.
set_tests_properties(command_accidents command_generate command_groups command_probe PROPERTIES LABELS unsanitized)
