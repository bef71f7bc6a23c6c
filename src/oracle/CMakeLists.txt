dmlref_add_component(dmlref_oracle COLD dmlref_ops)
# These hold the loops over all elements.
set_source_files_properties(causes.cpp comparison.cpp doubt.cpp intermediate.cpp lost_terms.cpp statistics.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
