add_executable(example_add main.cpp)
target_link_libraries(example_add PRIVATE directml d3d12)
