# A program of its own, as it replaces operator new.
dmlref_add_test(allocation dmlref_test_session)
