dmlref_add_subdirectories(.)
