set(codegen ${PROJECT_SOURCE_DIR}/scripts/codegen)
file(GLOB table CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/operators/*.json)
add_custom_command(
  OUTPUT notes_stamp
  BYPRODUCTS notes_table.cpp
  COMMAND Python3::Interpreter -B ${codegen}/spec.py notes_table.cpp
  COMMAND ${CMAKE_COMMAND} -E touch notes_stamp
  DEPENDS ${table} ${PROJECT_SOURCE_DIR}/data/enums.json ${PROJECT_SOURCE_DIR}/data/equivalents.json
          ${codegen}/spec.py ${codegen}/table.py
  COMMENT "Generating the examples and foreign names of the operator table")

dmlref_add_commands(dmlref_spec COMMANDS spec LIBRARIES dmlref_format dmlref_ops dmlref_oracle)
target_sources(dmlref_spec PRIVATE notes_stamp notes_table.cpp)
