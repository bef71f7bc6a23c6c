# The installed tree is relocatable. Its libraries have a folder of their own, so that they never shadow WSL's.
include(CMakePackageConfigHelpers)
set(library_dir lib/dmlref)
set(cmake_dir lib/cmake/dmlref)

set_target_properties(dmlref PROPERTIES INSTALL_RPATH "$ORIGIN/../${library_dir}")
install(TARGETS ${DMLREF_PUBLIC_TARGETS} dmlref_dxcore dmlref_dxgi dmlref_porting dmlref_headers
  dmlref_directx_headers EXPORT dmlref
  RUNTIME DESTINATION bin LIBRARY DESTINATION ${library_dir})
install(DIRECTORY include/ DESTINATION include)
install(DIRECTORY ${DMLREF_PORTING_DIR} DESTINATION include/dmlref)
install(DIRECTORY data/cases data/points DESTINATION share/dmlref)
install(DIRECTORY python runners DESTINATION share/dmlref PATTERN __pycache__ EXCLUDE)
install(FILES README.md LICENSE DESTINATION share/doc/dmlref)
install(DIRECTORY docs DESTINATION share/doc/dmlref)
install(FILES data/operators/README.md DESTINATION share/doc/dmlref/data/operators)

install(EXPORT dmlref NAMESPACE dmlref:: FILE dmlrefTargets.cmake DESTINATION ${cmake_dir})
write_basic_package_version_file(dmlrefConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/dmlrefConfig.cmake ${PROJECT_BINARY_DIR}/dmlrefConfigVersion.cmake DESTINATION ${cmake_dir})

foreach(name dmlref dmlref-oracle dmlref-porting)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The dmlref authors")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS directx-headers-dev)
  include(CPack)
endif()
