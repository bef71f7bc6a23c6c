// Which input elements a resampled element reads, and with what weights. The kernels and the error bounds share this.
// Coordinates are doubles in every mode, and whole numbers are the centres of input elements.
#pragma once

#include "ops/descs.h"

namespace dmlref::ops {

enum class Filter { Nearest, Floor, Ceiling, Linear, Antialiased };

/// The adjacent elements of one axis that are blended for a coordinate. There is at least one, and all lie inside the
/// axis whatever the coordinate, NaN included. On an element's centre, Linear reads that element alone.
class Taps {
public:
    /// Only Antialiased uses `scale`, as the inverse of its triangle's radius.
    Taps(Filter filter, double x, Index size, double scale = 1);

    Index first() const { return first_; }
    Index last() const { return last_; }
    /// For an element from first to last. The weights add up to 1.
    double weight(Index element) const;

private:
    double triangleSum(double from, double to) const;

    Filter filter_;
    double x_;
    Index size_;
    double scale_;
    double total_ = 1;
    Index first_;
    Index last_;
};

/// One axis of a resampling.
struct AxisSampling {
    Filter filter;
    Index inputSize;
    Index outputSize;
    double scale;
    double inputOffset;
    double outputOffset;

    /// Not clamped. It never decreases as `output` grows.
    double coordinate(Index output) const { return (static_cast<double>(output) - outputOffset) / scale - inputOffset; }
    Taps taps(Index output) const { return {filter, coordinate(output), inputSize, scale}; }
};

/// Any of the resampling operators, as one linear map per axis.
struct Resampling {
    /// The operator's input and output. Of a gradient, they have the sizes of the forward output and input.
    Tensor source;
    Tensor target;
    /// Those of the forward direction, also for a gradient, which applies their transpose.
    std::vector<AxisSampling> axes;
    bool isGradient;
};

// These take valid descs.
Resampling resamplingOf(const Upsample2d& op);
Resampling resamplingOf(const Resample& op);
Resampling resamplingOf(const Resample1& op);
Resampling resamplingOf(const Resample2& op);
Resampling resamplingOf(const Resample3& op);
Resampling resamplingOf(const ResampleGrad& op);
Resampling resamplingOf(const ResampleGrad1& op);

/// The first index in [0, count) where `holds` is true, or count. Once true, it must stay so.
template <typename Predicate>
Index firstWhere(Index count, const Predicate& holds) {
    Index low = 0;
    while (low < count) {
        const Index middle = low + (count - low) / 2;
        if (holds(middle)) {
            count = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

} // namespace dmlref::ops
