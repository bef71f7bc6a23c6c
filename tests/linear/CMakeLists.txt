dmlref_add_test(linear dmlref_ops)
