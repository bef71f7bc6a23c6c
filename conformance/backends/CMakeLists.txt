dmlref_add_component(dmlref_backends COLD FILES
  dmlref_command dmlref_api dmlref_feature_level dmlref_ops dmlref_system directml d3d12 Threads::Threads)
