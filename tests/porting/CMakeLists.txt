dmlref_add_test(porting dmlref::porting)
