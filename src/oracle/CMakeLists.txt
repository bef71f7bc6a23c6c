dmlref_add_component(dmlref_oracle COLD dmlref_ops)
# Every element of every result passes through this file.
set_source_files_properties(output_check.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
