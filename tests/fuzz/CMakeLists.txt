option(DMLREF_BUILD_FUZZERS "Build the libFuzzer targets; the preset asan has the flags that they need" OFF)
if(NOT DMLREF_BUILD_FUZZERS)
  return()
endif()

# Cold elsewhere, but two of the fuzzers spend their time in it.
target_compile_options(dmlref_format PRIVATE -O1)

add_custom_target(fuzzers)
function(dmlref_add_fuzzer name)
  add_executable(fuzz_${name} ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE dmlref_format)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

dmlref_add_fuzzer(cases cases_fuzzer.cpp)
dmlref_add_fuzzer(npy npy_fuzzer.cpp)
dmlref_add_fuzzer(operators operators_fuzzer.cpp mutations.cpp)
target_link_libraries(fuzz_operators PRIVATE dmlref_test_session)
