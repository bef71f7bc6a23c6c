dmlref_add_test(integers dmlref_ops)
