dmlref_add_component(dmlref_simd dmlref_core hwy::hwy)
