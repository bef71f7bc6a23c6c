dmlref_add_test(movement dmlref_ops)
