set(type_levels ${PROJECT_BINARY_DIR}/generated/runtime/type_levels.inc)
set(script ${PROJECT_SOURCE_DIR}/scripts/codegen/type_levels.py)
add_custom_command(
  OUTPUT ${type_levels}
  COMMAND Python3::Interpreter -B ${script} ${type_levels}
  DEPENDS ${script} ${PROJECT_SOURCE_DIR}/data/type_levels.json
  COMMENT "Generating the feature levels of data types")

# The dmlref command skips cases by the same rules.
add_library(dmlref_feature_level STATIC feature_level.cpp ${type_levels})
target_link_libraries(dmlref_feature_level PUBLIC dmlref_core)
target_precompile_headers(dmlref_feature_level REUSE_FROM dmlref_precompiled)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/feature_level\\.cpp$")
add_library(directml SHARED ${sources})
target_link_libraries(directml PRIVATE dmlref_api dmlref_feature_level dmlref_format dmlref_interop dmlref_ops PUBLIC dmlref_headers)
target_precompile_headers(directml REUSE_FROM dmlref_precompiled)
target_compile_options(directml PRIVATE ${DMLREF_COLD_OPTIONS})
# The precompiled header was built without a DLL's export macro.
set_target_properties(directml PROPERTIES DEFINE_SYMBOL "")
if(NOT WIN32)
  # Command lists and oneTBB's threads run this library's code after a dlclose, so it is never unloaded.
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(directml PRIVATE LINKER:-z,nodelete LINKER:--version-script=${exports})
  set_property(TARGET directml APPEND PROPERTY LINK_DEPENDS ${exports})
endif()
