// The ROI kernels work on a few channels at a time: the channels of a pixel share all their geometry.
#pragma once

#include "ops/roi/regions.h"
#include "simd/tile.h"
#include "simd/transfer.h"

#include <algorithm>

namespace dmlref::ops {

inline constexpr Index channelsPerTask = 64;

/// The channels of one task.
inline Extent channelBlock(Index index, Index channelCount, Index blockSize = channelsPerTask) {
    return {index * blockSize, std::min((index + 1) * blockSize, channelCount)};
}

/// Some channels of one image of an [N, C, H, W] tensor.
template <std::floating_point Real>
class Pixels {
public:
    Pixels(const Tensor& tensor, Index image, Extent channels)
        : pixel_(tensor.select(0, image).slice(0, channels.begin, channels.count()).select(1, 0).select(1, 0)),
          origin_(pixel_.offset), rowStride_(tensor.stride(2)), columnStride_(tensor.stride(3)),
          values_(channels.count()) {}

    const Tensor& at(Index y, Index x) {
        pixel_.offset = origin_ + y * rowStride_ + x * columnStride_;
        return pixel_;
    }

    /// Reads some pixels at once, if they are few, with their channels adjacent.
    void preload(Extent rows, Extent columns) {
        if (rows.count() > 0 && columns.count() > 0 && rows.count() <= mostPreloaded / columns.count()) {
            Tensor band = at(rows.begin, columns.begin).repeated(0, columns.count()).repeated(0, rows.count());
            band.strides[0] = rowStride_;
            band.strides[1] = columnStride_;
            band_ = simd::Scratch<Real>(band.count());
            simd::copyTile(band, band_.shaped(band.sizes));
            rows_ = rows;
            columns_ = columns;
        }
    }

    /// Valid until the next call.
    simd::Block<Real> read(Index y, Index x) {
        if (y >= rows_.begin && y < rows_.end && x >= columns_.begin && x < columns_.end) {
            const Index pixel = (y - rows_.begin) * columns_.count() + x - columns_.begin;
            return band_.part(pixel * values_.size(), values_.size());
        }
        simd::read(at(y, x), 0, values_);
        return values_;
    }

    /// Adds the interpolated image to `sums`.
    void addSample(simd::Block<Real> sums, const Taps& rows, const Taps& columns) {
        for (Index y = rows.first(); y <= rows.last(); ++y) {
            for (Index x = columns.first(); x <= columns.last(); ++x) {
                simd::addProduct(sums, read(y, x), static_cast<Real>(rows.weight(y) * columns.weight(x)));
            }
        }
    }

private:
    static constexpr Index mostPreloaded = 256;

    Tensor pixel_;
    Index origin_;
    Index rowStride_;
    Index columnStride_;
    simd::Scratch<Real> values_;
    simd::Scratch<Real> band_{0};
    Extent rows_;
    Extent columns_;
};

struct Sample {
    /// Counts the samples in bounds of one bin.
    Index ordinal;
    Taps rows;
    Taps columns;
    /// As RegionAxis::fraction.
    double fractionY;
    double fractionX;
};

/// The samples of one output position of a region. A region that is not defined has none in bounds.
class Bin {
public:
    Bin(const Region& region, Index row, Index column) : region_(region), row_(row), column_(column) {
        if (region.isDefined()) {
            rows_ = region.y.samplesInBounds(row);
            columns_ = region.x.samplesInBounds(column);
        }
    }

    double sampleCount() const {
        return static_cast<double>(region_.y.samplesPerOutput()) * static_cast<double>(region_.x.samplesPerOutput());
    }
    double outOfBoundsCount() const {
        return sampleCount() - static_cast<double>(rows_.count()) * static_cast<double>(columns_.count());
    }

    /// Whether a sample in bounds comes before all that are not, in row-major order.
    bool precedesOutOfBounds(Index ordinal) const {
        const bool rowsAreWhole = columns_.count() == region_.x.samplesPerOutput();
        return rows_.begin == 0 && columns_.begin == 0 && (rowsAreWhole || ordinal < columns_.count());
    }

    /// `visit(const Sample&)`, in row-major order.
    template <typename Visit>
    void forEachSampleInBounds(const Visit& visit) const {
        Index ordinal = 0;
        for (Index i = rows_.begin; i < rows_.end && columns_.count() > 0; ++i) {
            const Taps rows = region_.y.taps(row_, i);
            for (Index j = columns_.begin; j < columns_.end; ++j) {
                visit(Sample{ordinal++, rows, region_.x.taps(column_, j), region_.y.fraction(row_, i),
                             region_.x.fraction(column_, j)});
            }
        }
    }

private:
    const Region& region_;
    Index row_;
    Index column_;
    Extent rows_;
    Extent columns_;
};

} // namespace dmlref::ops
