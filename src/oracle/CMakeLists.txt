dmlref_add_component(dmlref_oracle COLD dmlref_ops dmlref_model)
# These hold the inner loops.
set_source_files_properties(output_check.cpp model/sum.cpp model/traced.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
