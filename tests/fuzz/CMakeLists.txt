option(DMLREF_BUILD_FUZZERS "Build the libFuzzer targets; the preset asan has the flags that they need" OFF)
if(NOT DMLREF_BUILD_FUZZERS)
  return()
endif()

# Cold elsewhere, but two of the fuzzers spend their time in it. Only parsers gain from the tracing of comparisons.
target_compile_options(dmlref_format PRIVATE -O1 -fsanitize-coverage=trace-cmp)

add_custom_target(fuzzers)
# The program fuzz_<name>, from <name>_fuzzer.cpp and the remaining arguments, which are libraries.
function(dmlref_add_fuzzer name)
  add_executable(fuzz_${name} ${name}_fuzzer.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_library(dmlref_fuzz_rig OBJECT rig.cpp mutations.cpp)
target_link_libraries(dmlref_fuzz_rig PUBLIC dmlref_test_session dmlref_format dmlref_oracle)

dmlref_add_fuzzer(cases dmlref_format)
dmlref_add_fuzzer(npy dmlref_format)
dmlref_add_fuzzer(profile dmlref_oracle)
dmlref_add_fuzzer(operators dmlref_fuzz_rig)
dmlref_add_fuzzer(graphs dmlref_fuzz_rig dmlref_backends)
