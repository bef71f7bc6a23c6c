#pragma once

#include "core/parallel.h"
#include "simd/target.h"

#include <doctest/doctest.h>

namespace dmlref::test {

/// Runs `body` under each SIMD ceiling.
inline void onEachTarget(FunctionRef<void()> body, int threads = 1) {
    for (const SimdLevel level : {SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx3}) {
        INFO("target ", std::string(simd::targetName(level)));
        Executor({.threads = threads, .simdCeiling = level}).run(body);
    }
}

} // namespace dmlref::test
