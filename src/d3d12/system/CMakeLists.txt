dmlref_add_component(dmlref_system COLD dmlref_com ${CMAKE_DL_LIBS})
