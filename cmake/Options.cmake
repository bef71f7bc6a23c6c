if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
  # Within a project that names no build type, the kernels would otherwise not be optimized at all.
  add_compile_options(-O2)
endif()
# The hot loops are vectorized by hand, so -O3 would only add to the build time.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A fused multiply-add changes results, so only the kernels may ask for one. MSVC fuses none unless it is told to.
if(MSVC)
  # The pragmas and attributes that it does not know are only hints for speed.
  add_compile_options(/fp:precise /permissive- /Zc:preprocessor /Zc:__cplusplus /utf-8 /bigobj /wd4068 /wd5030)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS _CRT_NONSTDC_NO_WARNINGS DML_TARGET_VERSION_USE_LATEST)
  # Each DLL stands alone, as those that mingw builds do.
  set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreaded$<$<CONFIG:Debug>:Debug>)
else()
  add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
endif()
# Nothing reads the floating-point status flags, so the loops of simd/lanes.h may compute both sides of a choice.
set(DMLREF_LANE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-trapping-math>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # Newer releases of GCC raise these on sound code, such as a moved std::string.
  add_compile_options(-Wno-dangling-reference -Wno-maybe-uninitialized)
endif()
if(DMLREF_WARNINGS_AS_ERRORS)
  add_compile_options($<IF:$<BOOL:${MSVC}>,/WX,-Werror>)
endif()
if(WIN32)
  add_compile_definitions(NOMINMAX)
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  add_link_options($<$<AND:$<CONFIG:Release>,$<BOOL:${MINGW}>>:-s>)
endif()
