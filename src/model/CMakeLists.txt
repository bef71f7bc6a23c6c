dmlref_add_component(dmlref_model dmlref_simd)
target_compile_options(dmlref_model PRIVATE ${DMLREF_LANE_OPTIONS})
