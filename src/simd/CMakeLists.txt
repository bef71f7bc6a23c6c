dmlref_add_component(dmlref_simd dmlref_core hwy::hwy)
target_compile_options(dmlref_simd PRIVATE ${DMLREF_LANE_OPTIONS})

# The vector kernels inline thousands of small functions, and instrumenting all of them takes many minutes.
set(DMLREF_KERNEL_OPTIONS "" CACHE STRING "Options that make the vector kernels cheaper in a sanitizer build")
if(DMLREF_KERNEL_OPTIONS)
  # Instrumented, the loops of lanes.h are the same for every instruction set.
  target_compile_definitions(dmlref_simd PUBLIC DMLREF_PLAIN_LANES)
  set_source_files_properties(targets/kernels.cpp PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "${DMLREF_KERNEL_OPTIONS}")
endif()
