dmlref_add_component(dmlref_oracle COLD dmlref_ops)
# These hold the loops over all elements.
set_source_files_properties(comparison.cpp intermediate.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
