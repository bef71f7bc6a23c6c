#include "ops/roi/regions.h"

#include "core/rounding.h"

#include <algorithm>
#include <cmath>

namespace dmlref::ops {

RegionAxis::RegionAxis(const AxisAlignment& alignment, double from, double to)
    : alignment_(alignment), first_(from * alignment.scale), length_(to * alignment.scale - first_) {
    const auto outputSize = static_cast<double>(alignment.outputSize);
    const double onePerPixel = isFinite() ? std::ceil(std::abs(length_) / outputSize) : 0;
    const double samples = std::clamp(onePerPixel, static_cast<double>(alignment.leastSamples),
                                      static_cast<double>(alignment.mostSamples));
    samples_ = static_cast<Index>(samples);
    steps_ = outputSize * samples - (alignment.alignsCorners ? 1 : 0);
}

bool RegionAxis::isFinite() const {
    return std::isfinite(length_);
}

double RegionAxis::position(Index output, Index sample) const {
    return static_cast<double>(output) * static_cast<double>(samples_) + static_cast<double>(sample) -
           alignment_.outputOffset;
}

double RegionAxis::fraction(Index output, Index sample) const {
    return steps_ == 0 ? 0.5 : position(output, sample) / steps_;
}

double RegionAxis::coordinate(Index output, Index sample) const {
    // Dividing last puts a sample that belongs on a pixel's centre, or on the image's edge, exactly there.
    const double distance = steps_ == 0 ? length_ / 2 : position(output, sample) * length_ / steps_;
    return distance + first_ - alignment_.inputOffset;
}

Extent RegionAxis::samplesInBounds(Index output) const {
    const auto size = static_cast<double>(alignment_.imageSize);
    const bool isMirrored = length_ < 0;
    const Index begin = firstWhere(samples_, [&](Index sample) {
        const double x = coordinate(output, sample);
        return isMirrored ? x <= size : x >= -1;
    });
    const Index end = firstWhere(samples_, [&](Index sample) {
        const double x = coordinate(output, sample);
        return isMirrored ? x < -1 : x > size;
    });
    // Samples beyond the least number are over half a pixel apart, unless huge offsets round their coordinates
    // together.
    const Index mostInBounds = std::max(alignment_.leastSamples, 2 * alignment_.imageSize + 4);
    return {begin, std::clamp(end, begin, begin + mostInBounds)};
}

template <typename Desc>
AlignedRegions::AlignedRegions(const Desc& op, const Dims& imageSizes, const Dims& pooledSizes)
    : boxes_(op.ROITensor.withRank(2)), batchIndices_(op.BatchIndicesTensor.withRank(1)), batchSize_(imageSizes[0]) {
    const auto alignmentOf = [&](Index axis, float scale) {
        return AxisAlignment{.filter =
                                 op.InterpolationMode == InterpolationMode::Linear ? Filter::Linear : Filter::Nearest,
                             .imageSize = imageSizes[axis],
                             .outputSize = pooledSizes[axis],
                             .scale = scale,
                             .inputOffset = op.InputPixelOffset,
                             .outputOffset = op.OutputPixelOffset,
                             .leastSamples = op.MinimumSamplesPerOutput,
                             .mostSamples = op.MaximumSamplesPerOutput,
                             .alignsCorners = op.AlignRegionsToCorners};
    };
    y_ = alignmentOf(2, op.SpatialScaleY);
    x_ = alignmentOf(3, op.SpatialScaleX);
}

AlignedRegions::AlignedRegions(const RoiAlign1& op) : AlignedRegions(op, op.InputTensor.sizes, op.OutputTensor.sizes) {}

AlignedRegions::AlignedRegions(const RoiAlignGrad& op)
    : AlignedRegions(op, imageOf(op).sizes, op.InputGradientTensor.sizes) {}

Region AlignedRegions::operator[](Index index) const {
    const auto box = [&](Index column) { return boxes_.get<double>({index, column}); };
    const RegionAxis y(y_, box(1), box(3));
    const RegionAxis x(x_, box(0), box(2));
    const auto batch = batchIndices_.get<std::uint64_t>({index});
    const bool isDefined = batch < static_cast<std::uint64_t>(batchSize_) && y.isFinite() && x.isFinite();
    return {isDefined ? static_cast<Index>(batch) : -1, y, x};
}

RoiAlign1 newestVersion(const RoiAlign& op) {
    return {.InputTensor = op.InputTensor,
            .ROITensor = op.ROITensor,
            .BatchIndicesTensor = op.BatchIndicesTensor,
            .OutputTensor = op.OutputTensor,
            .ReductionFunction = op.ReductionFunction,
            .InterpolationMode = op.InterpolationMode,
            .SpatialScaleX = op.SpatialScaleX,
            .SpatialScaleY = op.SpatialScaleY,
            .InputPixelOffset = 0.5F,
            .OutputPixelOffset = -0.5F,
            .OutOfBoundsInputValue = op.OutOfBoundsInputValue,
            .MinimumSamplesPerOutput = op.MinimumSamplesPerOutput,
            .MaximumSamplesPerOutput = op.MaximumSamplesPerOutput,
            .AlignRegionsToCorners = false};
}

const Tensor& imageOf(const RoiAlignGrad& op) {
    return op.InputTensor ? *op.InputTensor : *op.OutputGradientTensor;
}

PooledRegion::PooledRegion(const RoiPooling& op, Index index) {
    const auto row = [&](Index column) { return op.ROITensor.get<double>({0, 0, index, column}); };
    const auto scaled = [&](Index column) { return roundHalfAway(row(column) * op.SpatialScale); };
    isDefined_ = row(0) >= 0 && row(0) < static_cast<double>(op.InputTensor.size(0));
    batch_ = isDefined_ ? static_cast<Index>(row(0)) : 0;
    y_ = axisOf(scaled(2), scaled(4), op.PooledSize.height, op.InputTensor.size(2));
    x_ = axisOf(scaled(1), scaled(3), op.PooledSize.width, op.InputTensor.size(3));
}

PooledRegion::Axis PooledRegion::axisOf(double from, double to, Index bins, Index imageSize) {
    isDefined_ = isDefined_ && INT32_MIN <= from && from <= to && to <= INT32_MAX;
    const auto pixel = [](double x) { return static_cast<Index>(std::isnan(x) ? 0 : std::clamp(x, -0x1p40, 0x1p40)); };
    return {pixel(from), std::max<Index>(pixel(to) - pixel(from) + 1, 1), bins, imageSize};
}

Extent PooledRegion::Axis::bin(Index index) const {
    // first + (edge * length + rounding) / bins, in parts that fit 64 bits.
    const auto pixelAt = [&](Index edge, Index rounding) {
        const std::uint64_t rest = static_cast<std::uint64_t>(edge) * (length % bins) + rounding;
        return std::clamp<Index>(first + edge * (length / bins) + static_cast<Index>(rest / bins), 0, imageSize);
    };
    return {pixelAt(index, 0), pixelAt(index + 1, bins - 1)};
}

} // namespace dmlref::ops
