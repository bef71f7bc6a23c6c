# Opening the system's device is also what the dmlref command does for a real DirectML.
add_subdirectory(system)

file(GLOB sources CONFIGURE_DEPENDS *.cpp bridge/*.cpp debug/*.cpp host/*.cpp shared/*.cpp)
dmlref_add_public_library(d3d12 ${sources})
target_link_libraries(d3d12 PRIVATE dmlref_interop dmlref_system Threads::Threads PUBLIC dmlref_headers)
