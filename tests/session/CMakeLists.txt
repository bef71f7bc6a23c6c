# Without doctest and its precompiled header, as the fuzzers use it too.
add_library(dmlref_test_session STATIC session.cpp graph_builder.cpp)
target_link_libraries(dmlref_test_session PUBLIC directml d3d12 dmlref_api dmlref_com)
target_include_directories(dmlref_test_session PUBLIC ..)
