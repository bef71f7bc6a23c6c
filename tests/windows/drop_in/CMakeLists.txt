add_executable(drop_in_test drop_in_test.cpp)
target_include_directories(drop_in_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(drop_in_test PRIVATE dmlref_headers fmt::fmt)
