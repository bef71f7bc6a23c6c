#include "simd/grouped.h"

#include "simd/lanes.h"
#include "simd/targets/kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

namespace dmlref::simd {
namespace {

/// Interleaved partial products of 2, 0.5, 2, 0.5, ... would reach infinity and 0, so their exponents are kept apart.
template <typename Stored>
double timesLine(double total, Block<Stored> x) {
    constexpr Index lanes = 16;
    constexpr Index step = 4 * lanes;
    constexpr std::uint64_t exponentField = 0x7ff;
    constexpr std::uint64_t bias = 1023;
    double partials[lanes];
    std::uint64_t exponents[lanes];
    std::uint64_t neighbours[lanes];
    vectorized([&] {
        forEachLaneHere<lanes>(lanes, [&](Index i) {
            partials[i] = 1;
            exponents[i] = neighbours[i] = 0;
        });
        Stored rest[step];
        for (Index done = 0; done < x.size(); done += step) {
            const Stored* next = &x[done];
            if (done + step > x.size()) {
                std::fill(std::copy(&x[done], x.end(), rest), rest + step, Stored{1});
                next = rest;
            }
            forEachLaneHere<lanes>(lanes, [&](Index i) {
                const auto pair = [&](Index first) { return double{next[first]} * next[first + lanes]; };
                const auto bits = std::bit_cast<std::uint64_t>(partials[i] * (pair(i) * pair(i + 2 * lanes)));
                const std::uint64_t biased = bits >> 52 & exponentField;
                exponents[i] += biased - bias;
                neighbours[i] |= (biased - 1) | (biased + 1);
                partials[i] = std::bit_cast<double>(bits - ((biased - bias) << 52));
            });
        }
    });
    // Only the exponents of 0, infinities and NaN have a neighbour outside the field.
    if (std::reduce(neighbours, neighbours + lanes, std::uint64_t{0}, std::bit_or()) > exponentField) {
        return std::accumulate(x.begin(), x.end(), total, std::multiplies());
    }
    int own = 0;
    const double fraction =
        std::frexp(total, &own) * std::accumulate(partials, partials + lanes, 1.0, std::multiplies());
    const auto exponent = static_cast<Index>(std::reduce(exponents, exponents + lanes));
    return std::ldexp(fraction, own + static_cast<int>(std::clamp<Index>(exponent, -4096, 4096)));
}

/// The same with partial products in float, where those stay finite. They are kept short, as subnormals are slow.
float timesLine(float total, Block<float> x) {
    constexpr Index piece = 2 * blockLength;
    double product = total;
    vectorized([&] {
        for (Index first = 0; first < x.size(); first += piece) {
            const auto partials = foldLanesHere<32>(std::min(piece, x.size() - first), 1.0F,
                                                    [=](float partial, Index i) { return partial * x[first + i]; });
            double few[8];
            forEachLaneHere<8>(8, [&](Index i) {
                few[i] = (double{partials[i]} * partials[i + 8]) * (double{partials[i + 16]} * partials[i + 24]);
            });
            product *= ((few[0] * few[4]) * (few[1] * few[5])) * ((few[2] * few[6]) * (few[3] * few[7]));
        }
    });
    return static_cast<float>(std::isfinite(product) ? product : timesLine<float>(double{total}, x));
}

template <typename T, typename Stored>
void multiplyGroupsFrom(const Grouped<T>& x, Lines<Stored> from, Block<T> totals) {
    for (Index index = 0; index < x.lineCount; ++index) {
        const Block<Stored> line = from.line(index, x.lineLength);
        if (!x.linesAreGroups) {
            transform(std::multiplies<T>(), totals, line);
        } else if (line.size() >= 128) {
            totals[index] = timesLine(totals[index], line);
        } else {
            totals[index] = std::accumulate(line.begin(), line.end(), totals[index], std::multiplies<T>());
        }
    }
}

template <typename T, typename Stored>
Index findIn(Block<Stored> x, T wanted) {
    constexpr Index step = 32;
    Index first = 0;
    vectorized([&] {
        for (Index next = 0; next + step <= x.size(); first = next += step) {
            int matches = 0;
            for (Index i = 0; i < step; ++i) {
                matches += x[next + i] == static_cast<Stored>(wanted) ? 1 : 0;
            }
            if (matches != 0) {
                return;
            }
        }
    });
    return std::find(x.begin() + first, x.end(), wanted) - x.begin();
}

} // namespace

template <ComputeType T>
Index find(const Grouped<T>& x, Index line, T wanted) {
    if constexpr (std::floating_point<T>) {
        if (x.source.data != nullptr) {
            return findIn(x.source.line(line, x.lineLength), wanted);
        }
    }
    return findIn(x.line(line), wanted);
}

template <std::floating_point T>
void multiplyGroups(const Grouped<T>& x, Block<T> totals) {
    x.source.data != nullptr ? multiplyGroupsFrom(x, x.source, totals)
                             : multiplyGroupsFrom(x, Lines<T>{x.data, x.lineLength}, totals);
}

template <std::floating_point T>
void rescale(const Grouped<T>& x, Operand<T> shift, Operand<T> scale, Operand<T> bias, Lines<float> target) {
    kernelsFor<T>().grouped.rescale(x, shift, scale, bias, target);
}

template <std::floating_point T>
void expOfExcess(const Grouped<T>& x, Operand<T> shift) {
    kernelsFor<T>().grouped.expOfExcess(x, shift);
}

template <ComputeType T>
void accumulate(Reduction reduction, const Grouped<T>& x, Block<T> totals) {
    if constexpr (std::is_floating_point_v<T>) {
        kernelsFor<T>().grouped.accumulate(reduction, x, totals);
    } else {
        for (Index line = 0; line < x.lineCount; ++line) {
            if (x.linesAreGroups) {
                combine(joinOf(reduction), totals.part(line, 1), reduce(reduction, x.line(line)));
            } else {
                combine(joinOf(reduction), totals, x.line(line));
            }
        }
    }
}

template <std::floating_point T>
void accumulateSquares(const Grouped<T>& x, Operand<T> shift, Block<T> totals) {
    kernelsFor<T>().grouped.accumulateSquares(x, shift, totals);
}

template void rescale(const Grouped<double>&, Operand<double>, Operand<double>, Operand<double>, Lines<float>);
template void rescale(const Grouped<float>&, Operand<float>, Operand<float>, Operand<float>, Lines<float>);
template void expOfExcess(const Grouped<double>&, Operand<double>);
template void expOfExcess(const Grouped<float>&, Operand<float>);
template void accumulate(Reduction, const Grouped<double>&, Block<double>);
template void accumulate(Reduction, const Grouped<float>&, Block<float>);
template void accumulate(Reduction, const Grouped<std::int64_t>&, Block<std::int64_t>);
template void accumulate(Reduction, const Grouped<std::uint64_t>&, Block<std::uint64_t>);
template void multiplyGroups(const Grouped<double>&, Block<double>);
template void multiplyGroups(const Grouped<float>&, Block<float>);
template Index find(const Grouped<double>&, Index, double);
template Index find(const Grouped<std::int64_t>&, Index, std::int64_t);
template Index find(const Grouped<std::uint64_t>&, Index, std::uint64_t);
template void accumulateSquares(const Grouped<double>&, Operand<double>, Block<double>);
template void accumulateSquares(const Grouped<float>&, Operand<float>, Block<float>);

} // namespace dmlref::simd
