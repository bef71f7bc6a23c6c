dmlref_add_component(dmlref_ops dmlref_simd dmlref_model)
target_compile_options(dmlref_ops PRIVATE ${DMLREF_LANE_OPTIONS})
