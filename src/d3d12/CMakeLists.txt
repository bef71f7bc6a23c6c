dmlref_add_component(dmlref_d3d12 COLD dmlref_interop Threads::Threads)

# The entry points stay out of the static library, which the dmlref command links for its bridge.
get_target_property(sources dmlref_d3d12 SOURCES)
list(FILTER sources EXCLUDE REGEX "/entry_points\\.cpp$")
set_target_properties(dmlref_d3d12 PROPERTIES SOURCES "${sources}")

add_library(d3d12 SHARED entry_points.cpp)
target_link_libraries(d3d12 PRIVATE dmlref_d3d12 PUBLIC dmlref_headers)
if(NOT WIN32)
  target_link_options(d3d12 PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,nodelete)
endif()
