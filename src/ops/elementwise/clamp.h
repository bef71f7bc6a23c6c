// max(min(x, most), least), with the extremes of simd/block.h: they ignore NaN, and order -0 below +0.
#pragma once

#include "simd/lanes.h"

#include <cmath>

namespace dmlref::ops {

/// Whether `x > least ? x : least` is that maximum.
template <typename T>
bool comparesPlainly(T least) {
    return !std::isnan(least) && (least != 0 || !std::signbit(least));
}

template <typename T>
struct PlainClamp {
    T least;
    T most;

    bool isRight() const { return comparesPlainly(least) && comparesPlainly(-static_cast<double>(most)); }

    T operator()(T x) const {
        const T below = x < most ? x : most;
        return below > least ? below : least;
    }
};

template <ComputeType T>
void clamp(simd::Block<T> x, T least, T most) {
    if (const PlainClamp<T> plain{least, most}; plain.isRight()) {
        return simd::transform(plain, x);
    }
    simd::atMost(x, most);
    simd::atLeast(x, least);
}

} // namespace dmlref::ops
