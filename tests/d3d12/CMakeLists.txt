dmlref_add_test(d3d12 d3d12 directml dmlref_system Threads::Threads)
