// Plain loops that the compiler turns into vector code, once for each instruction set. It may neither fuse nor reorder
// floating-point operations, so every instruction set gives the bits of the loop as it is written.
#pragma once

#include "core/settings.h"
#include "simd/block.h"

#include <array>

namespace dmlref::simd {

/// The instruction set that the current executor's kernels use.
SimdLevel currentLevel();

/// forEachLane, for the instruction set of the function that this is inlined into.
template <Index width = 16, typename Body>
inline void forEachLaneHere(Index count, const Body body) {
    static_assert(width > 4, "a loop that is unrolled whole is not vectorized");
    Index first = 0;
    // At -O2, GCC vectorizes only a loop that it knows to be whole vectors long.
    for (; first + width <= count; first += width) {
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC ivdep
#pragma GCC unroll 4
#endif
        for (Index lane = 0; lane < width; ++lane) {
            body(first + lane);
        }
    }
    for (; first < count; ++first) {
        body(first);
    }
}

/// For each i below `count`: `partials[i % width] = step(partials[i % width], i)`. They start as `identity`.
template <Index width, typename T, typename Step>
inline std::array<T, width> foldLanesHere(Index count, T identity, const Step step) {
    // Apart from the result, so that these can stay in registers.
    T running[width];
    forEachLaneHere<width>(width, [&](Index lane) { running[lane] = identity; });
    Index first = 0;
    for (; first + width <= count; first += width) {
        forEachLaneHere<width>(width, [&](Index lane) { running[lane] = step(running[lane], first + lane); });
    }
    std::array<T, width> partials;
    forEachLaneHere<width>(width, [&](Index lane) { partials[lane] = running[lane]; });
    for (Index lane = 0; first + lane < count; ++lane) {
        partials[lane] = step(partials[lane], first + lane);
    }
    return partials;
}

#if defined(__GNUC__) && defined(__x86_64__) && !defined(DMLREF_PLAIN_LANES)

template <typename Loops>
[[gnu::target("avx2,popcnt"), gnu::flatten]] void withAvx2(const Loops& loops) {
    loops();
}

template <typename Loops>
[[gnu::target("avx512f,avx512vl,avx512dq,avx512bw,popcnt"), gnu::flatten]] void withAvx3(const Loops& loops) {
    loops();
}

/// Runs `loops`, with all that it calls inlined, as compiled for the current level.
template <typename Loops>
void vectorized(const Loops& loops) {
    const SimdLevel level = currentLevel();
    level == SimdLevel::Avx3 ? withAvx3(loops) : level == SimdLevel::Avx2 ? withAvx2(loops) : loops();
}

#else

template <typename Loops>
void vectorized(const Loops& loops) {
    loops();
}

#endif

/// Calls `body(i)` for each i below `count`. No call may read what another writes, and `body` should capture by value.
template <Index width = 16, typename Body>
void forEachLane(Index count, const Body& body) {
    vectorized([&] { forEachLaneHere<width>(count, body); });
}

/// x = formula(x, others...), for a formula on single values that calls nothing but arithmetic.
template <ComputeType T, typename Formula, typename... Blocks>
void transform(const Formula& formula, Block<T> x, Blocks... others) {
    forEachLane(x.size(), [=](Index i) { x[i] = static_cast<T>(formula(x[i], others[i]...)); });
}

} // namespace dmlref::simd
