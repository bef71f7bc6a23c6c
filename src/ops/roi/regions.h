// Where the ROI operators read the image. The kernels and the error bounds share this. Coordinates are doubles in every
// mode, and no box, however large or NaN, yields a position outside the image or a long loop.
#pragma once

#include "ops/resampling/sampling.h"

namespace dmlref::ops {

/// From begin up to but excluding end.
struct Extent {
    Index begin = 0;
    Index end = 0;

    Index count() const { return end - begin; }
};

/// The fields of ROI_ALIGN1 and ROI_ALIGN_GRAD for one axis of the image.
struct AxisAlignment {
    Filter filter;
    Index imageSize;
    Index outputSize;
    double scale;
    double inputOffset;
    double outputOffset;
    Index leastSamples;
    Index mostSamples;
    bool alignsCorners;
};

/// The samples of one region along one axis. Each output position has samplesPerOutput() of them.
class RegionAxis {
public:
    /// `from` and `to` are the box's coordinates, not yet scaled.
    RegionAxis(const AxisAlignment& alignment, double from, double to);

    bool isFinite() const;
    /// Scaled, and negative for a mirrored region.
    double length() const { return length_; }
    Index samplesPerOutput() const { return samples_; }

    /// How far along the region a sample is: 0 at `from`, 1 at `to`.
    double fraction(Index output, Index sample) const;
    /// Whole numbers are pixel centres.
    double coordinate(Index output, Index sample) const;
    /// The samples of an output position whose coordinate is in [-1, imageSize].
    Extent samplesInBounds(Index output) const;
    Taps taps(Index output, Index sample) const {
        return {alignment_.filter, coordinate(output, sample), alignment_.imageSize};
    }

private:
    double position(Index output, Index sample) const;

    AxisAlignment alignment_;
    double first_;
    double length_;
    Index samples_;
    /// The number of steps that the length is divided into.
    double steps_;
};

/// A row of ROITensor, with its batch index.
struct Region {
    /// -1 where the index is out of range or the box is not finite: DirectML leaves the region's results undefined.
    Index batch;
    RegionAxis y;
    RegionAxis x;

    bool isDefined() const { return batch >= 0; }
};

/// The regions of ROI_ALIGN1 or ROI_ALIGN_GRAD.
class AlignedRegions {
public:
    explicit AlignedRegions(const RoiAlign1& op);
    explicit AlignedRegions(const RoiAlignGrad& op);

    Index count() const { return boxes_.size(0); }
    Region operator[](Index index) const;

private:
    template <typename Desc>
    AlignedRegions(const Desc& op, const Dims& imageSizes, const Dims& pooledSizes);

    Tensor boxes_;
    Tensor batchIndices_;
    Index batchSize_;
    AxisAlignment y_;
    AxisAlignment x_;
};

RoiAlign1 newestVersion(const RoiAlign& op);

/// [N, C, H, W]: of whichever tensor has them.
const Tensor& imageOf(const RoiAlignGrad& op);

/// A row of the ROITensor of ROI_POOLING.
class PooledRegion {
public:
    PooledRegion(const RoiPooling& op, Index index);

    /// False for a batch number out of range, and for a box that is inverted, NaN or beyond 32 bits.
    bool isDefined() const { return isDefined_; }
    /// 0 where the number is out of range.
    Index batch() const { return batch_; }
    /// The pixels of a bin that lie in the image; possibly none.
    Extent rows(Index outputRow) const { return y_.bin(outputRow); }
    Extent columns(Index outputColumn) const { return x_.bin(outputColumn); }

private:
    struct Axis {
        Index first;
        Index length;
        Index bins;
        Index imageSize;

        Extent bin(Index index) const;
    };

    Axis axisOf(double from, double to, Index bins, Index imageSize);

    bool isDefined_ = true;
    Index batch_ = 0;
    Axis y_;
    Axis x_;
};

} // namespace dmlref::ops
