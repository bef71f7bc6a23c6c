#include "simd/window.h"

#include "simd/targets/kernels.h"

#include <cmath>

namespace dmlref::simd {
namespace {

template <typename T, typename Step>
void reducePlainly(T identity, const Step& step, const WindowAxis& axis, Index outer, Index inner, const T* x, T* y) {
    for (Index window = 0; window < axis.count; ++window) {
        const Range taps = axis.tapsInside(window);
        const Index first = axis.position(window, taps.begin);
        for (Index o = 0; o < outer; ++o) {
            for (Index i = 0; i < inner; ++i) {
                T result = identity;
                for (Index tap = 0; tap < taps.size(); ++tap) {
                    result = step(result, x[(o * axis.imageSize + first + tap * axis.dilation) * inner + i]);
                }
                y[(o * axis.count + window) * inner + i] = result;
            }
        }
    }
}

} // namespace

template <ComputeType T>
void reduceWindows(Reduction reduction, const WindowAxis& axis, Index inner, Block<T> x, Block<T> y) {
    if (y.size() == 0) {
        return;
    }
    const Index outer = y.size() / (axis.count * inner);
    if constexpr (std::is_floating_point_v<T>) {
        if (kernelsFor<T>().reduceWindows(reduction, axis, outer, inner, x.data(), y.data())) {
            return;
        }
    }
    const T identity = reduce(reduction, Block<T>());
    if (reduction == Reduction::Sum) {
        using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>;
        const auto add = [](Wrapping sum, Wrapping next) { return static_cast<T>(sum + next); };
        reducePlainly(identity, add, axis, outer, inner, x.data(), y.data());
    } else {
        const auto firstGreatest = [](T best, T next) { return std::isnan(best) ? next : std::max(best, next); };
        reducePlainly(identity, firstGreatest, axis, outer, inner, x.data(), y.data());
    }
}

template void reduceWindows(Reduction, const WindowAxis&, Index, Block<double>, Block<double>);
template void reduceWindows(Reduction, const WindowAxis&, Index, Block<float>, Block<float>);
template void reduceWindows(Reduction, const WindowAxis&, Index, Block<std::int64_t>, Block<std::int64_t>);
template void reduceWindows(Reduction, const WindowAxis&, Index, Block<std::uint64_t>, Block<std::uint64_t>);

} // namespace dmlref::simd
