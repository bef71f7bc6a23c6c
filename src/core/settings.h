#pragma once

#include <string>

namespace dmlref {

enum class Precision { Reference, Fast };

enum class SimdLevel { Baseline, Avx2, Avx3 };

/// How a device computes.
struct Settings {
    /// 0 means one per core.
    int threads = 0;
    /// Kernels use the best level up to this that the processor has.
    SimdLevel simdCeiling = SimdLevel::Avx3;
    Precision precision = Precision::Reference;
};

/// From DMLREF_THREADS, DMLREF_SIMD and DMLREF_PRECISION. An unknown value throws InvalidArgument.
Settings settingsFromEnvironment();

/// The variable's value; empty when it is unset.
std::string environmentVariable(const char* name);

} // namespace dmlref
