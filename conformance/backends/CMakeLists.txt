dmlref_add_component(dmlref_backends COLD FILES
  dmlref_command dmlref_api dmlref_com dmlref_feature_level dmlref_ops directml d3d12 Threads::Threads ${CMAKE_DL_LIBS})
