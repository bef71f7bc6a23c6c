# The installed tree is relocatable. Its libraries have a folder of their own, so that they never shadow WSL's.
include(CMakePackageConfigHelpers)
set(library_dir lib/dmlref)
set(cmake_dir lib/cmake/dmlref)

set_target_properties(dmlref PROPERTIES INSTALL_RPATH "$ORIGIN/../${library_dir}")
set_target_properties(directml d3d12 dmlref_oracle_library dmlref_dxcore dmlref_dxgi PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS ${DMLREF_PUBLIC_TARGETS} dmlref_dxcore dmlref_dxgi dmlref_porting dmlref_headers
  dmlref_directx_headers EXPORT dmlref
  RUNTIME DESTINATION bin LIBRARY DESTINATION ${library_dir})
install(DIRECTORY include/ DESTINATION include)
install(DIRECTORY ${DMLREF_PORTING_DIR} DESTINATION include/dmlref)
install(DIRECTORY data/cases data/points DESTINATION share/dmlref)
install(DIRECTORY python runners DESTINATION share/dmlref PATTERN __pycache__ EXCLUDE)
dmlref_install_manual(share/doc/dmlref)

install(EXPORT dmlref NAMESPACE dmlref:: FILE dmlrefTargets.cmake DESTINATION ${cmake_dir})
write_basic_package_version_file(dmlrefConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/dmlrefConfig.cmake ${PROJECT_BINARY_DIR}/dmlrefConfigVersion.cmake DESTINATION ${cmake_dir})

foreach(name dmlref dmlref-oracle dmlref-porting)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endforeach()

# Code for install time that makes the tree in `prefix` stand alone, and puts the dependencies' licences in `licences`.
set(DMLREF_BUNDLE_CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND \"${Python3_EXECUTABLE}\" \"${PROJECT_SOURCE_DIR}/scripts/bundle.py\" \"\${prefix}\" \"\${licences}\"
    \"fmt=$<TARGET_FILE:fmt::fmt>\" \"tbb=$<TARGET_FILE:TBB::tbb>\" \"highway=$<TARGET_FILE:hwy::hwy>\"
    \"json=${nlohmann_json_CONFIG}\" \"cli11=${CLI11_CONFIG}\"
    \"directx-headers=${DMLREF_DIRECTX_HEADERS}/directx/d3d12.h\")")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_BINARY_DIR}/bundle.cmake)
  file(GENERATE OUTPUT ${CPACK_PRE_BUILD_SCRIPTS} CONTENT
    "set(prefix \"\${CPACK_TEMPORARY_DIRECTORY}\${CPACK_PACKAGING_INSTALL_PREFIX}\")
    set(licences \"\${prefix}/share/doc/dmlref/licences\")
    ${DMLREF_BUNDLE_CODE}")
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The dmlref authors")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS directx-headers-dev)
  include(CPack)
endif()
