dmlref_add_test(core dmlref_core)
