set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB table CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/operators/*.json)
add_custom_command(
  OUTPUT ${generated}/stamp
  BYPRODUCTS ${generated}/core/enums.h ${generated}/core/schema_table.cpp ${generated}/ops/descs.h
             ${generated}/ops/named_points.inc
  COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/scripts/codegen/sources.py ${generated}
  COMMAND ${CMAKE_COMMAND} -E touch ${generated}/stamp
  DEPENDS ${table} ${PROJECT_SOURCE_DIR}/data/enums.json ${PROJECT_SOURCE_DIR}/scripts/codegen/sources.py
          ${PROJECT_SOURCE_DIR}/scripts/codegen/table.py
  COMMENT "Generating C++ from the operator table")

add_custom_target(dmlref_generated DEPENDS ${generated}/stamp)

dmlref_add_component(dmlref_core TBB::tbb)
target_sources(dmlref_core PRIVATE ${generated}/core/schema_table.cpp)
add_dependencies(dmlref_core dmlref_generated)
target_include_directories(dmlref_core PUBLIC ${PROJECT_SOURCE_DIR}/src ${generated})

# In a header, so that a new version recompiles only the files that show it.
file(CONFIGURE OUTPUT ${generated}/core/version.h CONTENT "#pragma once\n\n#define DMLREF_VERSION \"@PROJECT_VERSION@\"\n")
