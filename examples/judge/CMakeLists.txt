enable_language(C)
add_executable(example_judge main.c)
target_link_libraries(example_judge PRIVATE dmlref_oracle_library)
