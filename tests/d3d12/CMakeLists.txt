dmlref_add_test(d3d12 d3d12 directml dmlref_system Threads::Threads)
target_sources(test_d3d12 PRIVATE ${PROJECT_SOURCE_DIR}/src/d3d12/bridge/features.cpp)
