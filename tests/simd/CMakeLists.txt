find_package(Eigen3 REQUIRED NO_MODULE)
dmlref_add_test(simd dmlref_ops Eigen3::Eigen)
