# What the libraries need to be DLLs, and the contents of the zip (the install component "windows").
add_library(dmlref_module_start OBJECT src/windows/module_start.cpp)

# dmlref.exe imports each library under a name of its own. Were it "d3d12.dll", a real DirectML that the command loads
# would bind to it. The same file goes into drop-in/ under the name that other programs look for.
function(dmlref_make_drop_in target name)
  target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/windows/${name}.def $<TARGET_OBJECTS:dmlref_module_start>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME dmlref-${name})
  install(FILES $<TARGET_FILE:${target}> DESTINATION . COMPONENT windows)
  install(FILES $<TARGET_FILE:${target}> DESTINATION drop-in RENAME ${name}.dll COMPONENT windows)
endfunction()

dmlref_make_drop_in(directml DirectML)
dmlref_make_drop_in(d3d12 d3d12)
install(TARGETS dmlref_dxcore dmlref_dxgi RUNTIME DESTINATION drop-in COMPONENT windows)

target_sources(dmlref PRIVATE $<TARGET_OBJECTS:dmlref_module_start>)
install(TARGETS dmlref RUNTIME DESTINATION . COMPONENT windows)
install(DIRECTORY data/cases data/points include DESTINATION . COMPONENT windows)
dmlref_install_manual(. COMPONENT windows)
# Those of the libraries that are linked in.
install(DIRECTORY $ENV{DMLREF_MINGW_PREFIX}/share/licences DESTINATION . COMPONENT windows)
