# The component "wheel": the native parts of the Python package, with the libraries that they need. See pyproject.toml.
set(prefix dmlref/prefix)
set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
set(libraries ${DMLREF_PUBLIC_TARGETS})
list(REMOVE_ITEM libraries dmlref)
set_property(TARGET ${libraries} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
install(TARGETS ${DMLREF_PUBLIC_TARGETS}
  RUNTIME DESTINATION ${prefix}/bin ${in_wheel} LIBRARY DESTINATION ${prefix}/lib/dmlref ${in_wheel})
install(DIRECTORY data/cases data/points DESTINATION ${prefix}/share/dmlref ${in_wheel})
install(DIRECTORY runners DESTINATION ${prefix}/share/dmlref ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(FILES data/operators/README.md DESTINATION dmlref/licenses RENAME operator-table.md ${in_wheel})

# Each dependency by its name and one of its files, which leads to its licence.
set(dependencies "fmt=$<TARGET_FILE:fmt::fmt>" "tbb=$<TARGET_FILE:TBB::tbb>" "highway=$<TARGET_FILE:hwy::hwy>"
  "json=${nlohmann_json_CONFIG}" "cli11=${CLI11_CONFIG}" "directx-headers=${DMLREF_DIRECTX_HEADERS}/directx/d3d12.h")
if(Eigen3_FOUND)
  list(APPEND dependencies "eigen=${Eigen3_CONFIG}")
endif()
install(CODE "set(dependencies \"${dependencies}\")
  execute_process(COMMAND \"${Python3_EXECUTABLE}\" \"${PROJECT_SOURCE_DIR}/scripts/wheel/bundle.py\"
    \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/dmlref\" \${dependencies} COMMAND_ERROR_IS_FATAL ANY)" ${in_wheel})
