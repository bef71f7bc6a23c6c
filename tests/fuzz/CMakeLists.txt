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

# The vector kernels inline thousands of small functions. Guarding each one's locals, and counting its branches, would
# take longer than the rest of the build; their loads and stores are still checked.
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/simd/targets/kernels.cpp TARGET_DIRECTORY dmlref_simd PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "-fno-sanitize=fuzzer-no-link,null,alignment,pointer-overflow,object-size;-mllvm;-asan-stack=0")
