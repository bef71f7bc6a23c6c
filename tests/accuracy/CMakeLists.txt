find_library(MPFR_LIBRARY mpfr REQUIRED)
dmlref_add_test(accuracy dmlref_ops ${MPFR_LIBRARY})
