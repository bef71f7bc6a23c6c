#include "ops/linear/transforms.h"

#include "simd/transfer.h"

namespace dmlref::ops {
namespace {

/// The usual interpolation points, in the order in which tiles use them. One more is at infinity.
constexpr double points[] = {0, 1, -1, 2, -2, 0.5, -0.5, 3, -3, 1.0 / 3, -1.0 / 3};

/// The sum of the squares of the coefficients of the product of (x - point), over the first `count` but `skipped`.
double squaredNormOfProduct(Index count, Index skipped) {
    std::vector<double> coefficients{1};
    for (Index j = 0; j < count; ++j) {
        if (j != skipped) {
            coefficients.push_back(0);
            for (std::size_t k = coefficients.size() - 1; k > 0; --k) {
                coefficients[k] -= points[j] * coefficients[k - 1];
            }
        }
    }
    double squares = 0;
    for (const double coefficient : coefficients) {
        squares += coefficient * coefficient;
    }
    return squares;
}

/// Winograd's F(tile, taps) gives output i as the sum over points j of A[i, j] (G[j] . filter) (B[j] . input). This is
/// how many times larger the variance of those products is than that of a direct sum, for the worst output.
double winogradGrowth(Index tile, Index taps) {
    const Index count = tile + taps - 2;
    double largest = 0;
    for (Index i = 0; i < tile; ++i) {
        double growth = i == tile - 1 ? squaredNormOfProduct(count, -1) / static_cast<double>(taps) : 0;
        for (Index j = 0; j < count; ++j) {
            double ofFilter = 0;
            for (Index k = 0; k < taps; ++k) {
                ofFilter += std::pow(points[j], 2 * k) / static_cast<double>(taps);
            }
            for (Index other = 0; other < count; ++other) {
                ofFilter /= other == j ? 1 : std::pow(points[j] - points[other], 2);
            }
            growth += std::pow(points[j], 2 * i) * ofFilter * squaredNormOfProduct(count, j);
        }
        largest = std::max(largest, growth);
    }
    return largest;
}

/// The variance of an output's error, in squared unit roundoffs and for products whose squares add up to 1.
double varianceOf(const Convolution& op, const model::Arithmetic& arithmetic) {
    // The sum over channels is taken between the transforms.
    const double overChannels = static_cast<double>(op.InputTensor.size(1)) / static_cast<double>(op.GroupCount) / 2;
    const Index tile = arithmetic.allows(Allowance::Winograd6)   ? 6
                       : arithmetic.allows(Allowance::Winograd4) ? 4
                       : arithmetic.allows(Allowance::Winograd2) ? 2
                                                                 : 0;
    double growth = tile > 0 && op.FilterTensor.sizes.from(2).product() > 1 ? 1 : 0;
    double additions = 0;
    double butterflies = 0;
    for (Index axis = 2; axis < op.InputTensor.rank(); ++axis) {
        const Index taps = op.FilterTensor.size(axis);
        const bool hasPoints = tile + taps - 2 <= std::ssize(points);
        growth *= !hasPoints || op.Strides[axis - 2] > 1 ? 0 : taps > 1 && tile > 0 ? winogradGrowth(tile, taps) : 1;
        additions += static_cast<double>(tile + taps - 1);
        butterflies += std::log2(static_cast<double>(2 * (op.InputTensor.size(axis) + taps)));
    }
    const double ofWinograd = growth * (overChannels + additions);
    // Three transforms, with a multiplication and an addition in each stage.
    const double ofFourier = arithmetic.allows(Allowance::Fft) ? overChannels + 6 * butterflies : 0;
    return std::max(ofWinograd, ofFourier) / 3;
}

} // namespace

TransformErrors::TransformErrors(const Convolution& op, const model::Arithmetic& arithmetic)
    : channels_(op.OutputTensor.size(1)) {
    const double variance = varianceOf(op, arithmetic);
    if (variance == 0) {
        return;
    }
    const double unit = std::max(arithmetic.operands.value_or(float32).unit(), arithmetic.productAccumulator.unit());
    // [group, output channel, input channel, taps...]
    Tensor weights = op.FilterTensor.split(0, op.FilterTensor.size(0) / op.GroupCount);
    weights = op.Direction == ConvolutionDirection::Backward ? weights.transposed(1, 2) : weights;
    const Index inputs = weights.size(2);
    const Index taps = weights.sizes.from(3).product();

    // No tile of a plane has a larger mean square than its largest element.
    std::vector<double> peaks(op.InputTensor.sizes.first(2).product());
    parallelForEach(std::ssize(peaks), op.InputTensor.sizes.from(2).product(), [&](Index plane) {
        const auto values =
            simd::readAll<double>(op.InputTensor.at(coordinatesOf(plane, op.InputTensor.sizes.first(2))));
        peaks[plane] = std::pow(std::max(simd::maximum(values), -simd::minimum(values)), 2);
    });
    deviations_.resize(op.OutputTensor.size(0) * channels_);
    parallelForEach(std::ssize(deviations_), inputs * taps, [&](Index index) {
        const Dims channel = coordinatesOf(index % channels_, weights.sizes.first(2));
        const auto filter = simd::readAll<double>(weights.at(channel));
        const double* peak = &peaks[(index / channels_ * op.GroupCount + channel[0]) * inputs];
        double squares = 0;
        for (Index c = 0; c < inputs; ++c) {
            squares += simd::dot(filter.part(c * taps, taps), filter.part(c * taps, taps)) * peak[c];
        }
        deviations_[index] = unit * std::sqrt(variance * squares);
    });
}

Error TransformErrors::at(Index entry, Index channel) const {
    const double deviation = deviations_.empty() ? 0 : deviations_[entry * channels_ + channel];
    return {model::deviationsAllowed * deviation, 0, deviation};
}

} // namespace dmlref::ops
