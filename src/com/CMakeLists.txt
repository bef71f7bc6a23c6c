dmlref_add_component(dmlref_com COLD dmlref_core dmlref_headers ${CMAKE_DL_LIBS})
