# Opening the system's device is also what the dmlref command does for a real DirectML.
add_subdirectory(system)

file(GLOB sources CONFIGURE_DEPENDS *.cpp bridge/*.cpp host/*.cpp shared/*.cpp)
add_library(d3d12 SHARED ${sources})
target_link_libraries(d3d12 PRIVATE dmlref_interop dmlref_system Threads::Threads PUBLIC dmlref_headers)
target_precompile_headers(d3d12 REUSE_FROM dmlref_precompiled)
target_compile_options(d3d12 PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
# The precompiled header was built without a DLL's export macro.
set_target_properties(d3d12 PROPERTIES DEFINE_SYMBOL "")
if(NOT WIN32)
  # Bindings and real resources hold objects of this library after a dlclose, so it is never unloaded.
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(d3d12 PRIVATE LINKER:--as-needed LINKER:-z,nodelete LINKER:--version-script=${exports})
  set_property(TARGET d3d12 APPEND PROPERTY LINK_DEPENDS ${exports})
endif()
