set(type_levels ${PROJECT_BINARY_DIR}/generated/runtime/type_levels.inc)
set(rank_levels ${PROJECT_BINARY_DIR}/generated/runtime/rank_levels.inc)
set(script ${PROJECT_SOURCE_DIR}/scripts/codegen/levels.py)
add_custom_command(
  OUTPUT ${type_levels} ${rank_levels}
  COMMAND Python3::Interpreter -B ${script} ${type_levels} ${rank_levels}
  DEPENDS ${script} ${PROJECT_SOURCE_DIR}/data/type_levels.json ${PROJECT_SOURCE_DIR}/data/rank_levels.json
  COMMENT "Generating the feature levels of data types and ranks")

# The dmlref command skips cases by the same rules.
add_library(dmlref_feature_level STATIC feature_level.cpp ${type_levels} ${rank_levels})
target_link_libraries(dmlref_feature_level PUBLIC dmlref_core)
target_precompile_headers(dmlref_feature_level REUSE_FROM dmlref_precompiled)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/feature_level\\.cpp$")
dmlref_add_public_library(directml ${sources})
target_link_libraries(directml PRIVATE dmlref_api dmlref_feature_level dmlref_format dmlref_interop dmlref_ops PUBLIC dmlref_headers)
