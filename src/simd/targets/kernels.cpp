// Compiles the *-inl.h files once per target and chooses among the results. Highway's own dispatch is global, and
// the ceiling here belongs to a device.
#include "simd/targets/kernels.h"

#include "core/number_format.h"
#include "core/parallel.h"
#include "core/processor.h"
#include "simd/lanes.h"
#include "simd/target.h"
#include "simd/targets/polynomials.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

// Newer releases of Highway make x / 0 a 0 on its emulated vectors, so the baseline is its scalar one.
#define HWY_BROKEN_EMU128 1
#ifdef DMLREF_X86_64
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SCALAR))
#else
#define HWY_COMPILE_ONLY_STATIC
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/targets/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dmlref::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#include "simd/targets/lanes-inl.h"

#include "simd/targets/arithmetic-inl.h"
#include "simd/targets/conversion-inl.h"
#include "simd/targets/functions-inl.h"
#include "simd/targets/integers-inl.h"
#include "simd/targets/logarithms-inl.h"
#include "simd/targets/trigonometry-inl.h"

#include "simd/targets/finish-inl.h"
#include "simd/targets/panels-inl.h"

#include "simd/targets/apply-inl.h"
#include "simd/targets/columns-inl.h"
#include "simd/targets/correlation-inl.h"
#include "simd/targets/grouped-inl.h"
#include "simd/targets/nibbles-inl.h"
#include "simd/targets/window-inl.h"

template <typename T>
constexpr FloatKernels<T> floatKernels = {
    groupedKernels<T>,    combineBlocks<T>, multiplyAddBlocks<T>,  applyToBlock<T>,   anglesOfBlocks<T>,
    reduceBlock<T>,       dotBlocks<T>,     multiplyByRows<T>,     panelProductOf<T>, columnProductOf<T>,
    multiplyByNibbles<T>, multiplyLanes<T>, reduceWindowVectors<T>};

constexpr Kernels table = {floatKernels<double>, floatKernels<float>, raiseBlock,
                           expandNibbles,        copyVectors,         HWY_TARGET};

} // namespace
} // namespace dmlref::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dmlref::simd {
namespace {

const Kernels& kernelsUpTo(SimdLevel ceiling) {
    static const std::array<const Kernels*, 3> byCeiling = [] {
        const auto orElse = [](const Kernels* wanted, const Kernels* fallback) {
            return wanted != nullptr && (hwy::SupportedTargets() & wanted->highwayTarget) != 0 ? wanted : fallback;
        };
        const Kernels* baseline = &HWY_STATIC_DISPATCH(table);
        const Kernels* avx2 = orElse(HWY_CHOOSE_AVX2(table), baseline);
        return std::array{baseline, avx2, orElse(HWY_CHOOSE_AVX3(table), avx2)};
    }();
    return *byCeiling[static_cast<std::size_t>(ceiling)];
}

} // namespace

const Kernels& kernels() {
    return kernelsUpTo(currentSettings().simdCeiling);
}

SimdLevel currentLevel() {
    const std::int64_t target = kernels().highwayTarget;
    return target == HWY_AVX3 ? SimdLevel::Avx3 : target == HWY_AVX2 ? SimdLevel::Avx2 : SimdLevel::Baseline;
}

const char* targetName(SimdLevel ceiling) {
    return hwy::TargetName(kernelsUpTo(ceiling).highwayTarget);
}

} // namespace dmlref::simd
#endif
