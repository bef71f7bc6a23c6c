# The component "wheel": the native parts of the Python package, with the libraries that they need. See pyproject.toml.
set(prefix dmlref/prefix)
set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS ${DMLREF_PUBLIC_TARGETS}
  RUNTIME DESTINATION ${prefix}/bin ${in_wheel} LIBRARY DESTINATION ${prefix}/lib/dmlref ${in_wheel})
install(DIRECTORY data/cases data/points DESTINATION ${prefix}/share/dmlref ${in_wheel})
install(DIRECTORY runners DESTINATION ${prefix}/share/dmlref ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(FILES data/operators/README.md DESTINATION dmlref/licenses RENAME operator-table.md ${in_wheel})
install(CODE "set(prefix \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${prefix}\")
  set(licences \"\${prefix}/../licenses\")
  ${DMLREF_BUNDLE_CODE}" ${in_wheel})
