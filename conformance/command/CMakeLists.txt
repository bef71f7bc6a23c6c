dmlref_add_component(dmlref_command COLD FILES dmlref_format)
target_include_directories(dmlref_command PUBLIC ${PROJECT_SOURCE_DIR}/conformance)

# The build tree gets the layout of an installed package, so the program finds its suite in one way.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/dmlref)
foreach(name cases points)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/data/${name} ${PROJECT_BINARY_DIR}/share/dmlref/${name} SYMBOLIC RESULT ignored)
endforeach()
