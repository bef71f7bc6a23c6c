// What the ROI operators compute, and what a GPU may return for them. It rounds the samples' coordinates, which moves
// weights and can decide ties.
#include "ops/definition.h"

#include "model/stop.h"
#include "ops/resampling/doubtful_taps.h"
#include "ops/roi/regions.h"

#include <numeric>

namespace dmlref::ops {
namespace {

using model::Arithmetic;

void roiPooling(const RoiPooling& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    output.forEachWanted(128, [&](Index i, const Dims& at) {
        const Input box = on.input(op.ROITensor.at({0, 0, at[0]}));
        Error error = box[{0}].isExact() ? Error{} : Error::unbounded();
        for (Index column = 1; column <= 4; ++column) {
            const Estimate scaled = box[{column}] * op.SpatialScale;
            if (std::abs(scaled.value - std::floor(scaled.value) - 0.5) <= scaled.limit()) {
                error = Error::unbounded();
            }
        }
        output.set(i, error);
    });
}

/// One sample's place along one axis.
struct Sample {
    /// Empty when it is surely out of bounds.
    std::vector<Tap> taps;
    bool isInBounds;
    /// Whether a backend may see that differently.
    bool isNearEdge;
    /// Whether it may lie on a pixel's centre, where the slope jumps.
    bool isNearKink;
    double fraction;
};

/// The samples of a region along one axis.
class AxisSamples {
public:
    /// `axis` is 0 for x and 1 for y.
    template <typename Desc>
    AxisSamples(const Desc& op, const Bounding& on, const RegionAxis& geometry, Index region, Index axis,
                Index imageSize, Index outputSize)
        : geometry_(geometry), imageSize_(imageSize), arithmetic_(on.arithmetic()),
          filter_(op.InterpolationMode == InterpolationMode::Linear ? Filter::Linear : Filter::Nearest) {
        const Tensor boxes = op.ROITensor.withRank(2);
        const double scale = axis == 0 ? op.SpatialScaleX : op.SpatialScaleY;
        first_ = on.given(boxes.get<double>({region, axis})) * scale;
        length_ = on.given(boxes.get<double>({region, axis + 2})) * scale - first_;
        const Estimate perOutput = abs(length_) / static_cast<double>(outputSize);
        const auto countFor = [&](double x) {
            return std::clamp(std::ceil(x), static_cast<double>(op.MinimumSamplesPerOutput),
                              static_cast<double>(op.MaximumSamplesPerOutput));
        };
        const bool isWhole = length_.limit() == 0 && perOutput.value == std::round(perOutput.value);
        isCountOpen_ = !isWhole && countFor(perOutput.value - perOutput.limit()) != countFor(perOutput.reach());
    }

    /// Whether rounding can change the number of samples, or makes neighbouring ones fall together.
    bool isOpen() const { return isCountOpen_ || count() > 1 << 12; }
    Index count() const { return geometry_.samplesPerOutput(); }

    std::vector<Sample> of(Index output) const {
        std::vector<Sample> samples;
        for (Index k = 0; k < count(); ++k) {
            samples.push_back(sampleAt(geometry_.coordinate(output, k), geometry_.fraction(output, k)));
        }
        return samples;
    }

private:
    Sample sampleAt(double x, double fraction) const {
        // A division and four roundings, of numbers no larger than these.
        const double size = first_.reach() + length_.reach() * std::abs(fraction) + std::abs(x) + 1;
        const double doubt =
            first_.limit() + length_.limit() * std::abs(fraction) + 4.5 * arithmetic_.steps.epsilon * size;
        // Out of bounds begins 1 past the outer pixels' centres.
        const double beyond = std::max(-x, x - static_cast<double>(imageSize_ - 1));
        Sample sample{.isInBounds = beyond <= 1,
                      .isNearEdge = std::abs(beyond - 1) <= doubt,
                      .isNearKink = std::abs(x - std::round(x)) <= doubt,
                      .fraction = fraction};
        if (sample.isInBounds || sample.isNearEdge) {
            sample.taps = tapsAround(filter_, x, doubt, imageSize_, arithmetic_);
        }
        return sample;
    }

    const RegionAxis& geometry_;
    Index imageSize_;
    const Arithmetic& arithmetic_;
    Filter filter_;
    Estimate first_;
    Estimate length_;
    bool isCountOpen_;
};

/// The samples of one output position of a region, in row-major order.
class Bin {
public:
    Bin(std::vector<Sample> rows, std::vector<Sample> columns) : rows_(std::move(rows)), columns_(std::move(columns)) {}

    Index count() const { return std::ssize(rows_) * std::ssize(columns_); }
    const Sample& y(Index k) const { return rows_[k / std::ssize(columns_)]; }
    const Sample& x(Index k) const { return columns_[k % std::ssize(columns_)]; }
    bool isInBounds(Index k) const { return y(k).isInBounds && x(k).isInBounds; }
    bool isNearEdge(Index k) const { return y(k).isNearEdge || x(k).isNearEdge; }

    /// Calls `visit(row, column, weight, most)` for the pixels that a sample may read.
    void forEachPixel(Index k, FunctionRef<void(Index, Index, double, double)> visit) const {
        for (const Tap& row : y(k).taps) {
            for (const Tap& column : x(k).taps) {
                visit(row.position, column.position, isNearEdge(k) ? 0 : row.weight * column.weight,
                      row.most * column.most);
            }
        }
    }

    std::vector<Estimate> read(const Tensor& plane, double outside, const Arithmetic& arithmetic) const {
        std::vector<Estimate> values;
        for (Index k = 0; k < count(); ++k) {
            double value = 0;
            double magnitude = 0;
            double mostMagnitude = 0;
            forEachPixel(k, [&](Index row, Index column, double weight, double most) {
                const double pixel = plane.get<double>({row, column});
                value += weight * pixel;
                magnitude += weight * std::abs(pixel);
                mostMagnitude += most * std::abs(pixel);
            });
            const Error ofOutside =
                isInBounds(k) && !isNearEdge(k)
                    ? Error{}
                    : conversionError(Estimate(outside), formatOf(plane.type)) + given(outside, arithmetic).error;
            const Error ofEdge = Error::upTo(isNearEdge(k) ? std::abs(outside) : 0);
            values.emplace_back(isInBounds(k) || isNearEdge(k) ? value : outside,
                                errorOfBlend(4, magnitude, mostMagnitude, arithmetic) + ofOutside + ofEdge * 2,
                                &arithmetic);
        }
        return values;
    }

private:
    std::vector<Sample> rows_;
    std::vector<Sample> columns_;
};

/// Calls `body(bin, row, column)` for each output position of a region. Returns false when its samples are open.
template <typename Desc>
bool forEachBin(const Desc& op, const Bounding& on, const Region& region, Index index, const Dims& imageSizes,
                const Dims& pooledSizes, FunctionRef<void(const Bin&, Index, Index)> body) {
    const AxisSamples x(op, on, region.x, index, 0, imageSizes[3], pooledSizes[3]);
    const AxisSamples y(op, on, region.y, index, 1, imageSizes[2], pooledSizes[2]);
    if (!region.isDefined() || x.isOpen() || y.isOpen() || x.count() * y.count() > 1 << 16) {
        return false;
    }
    for (Index row = 0; row < pooledSizes[2]; ++row) {
        for (Index column = 0; column < pooledSizes[3]; ++column) {
            model::throwIfStopped();
            body(Bin(y.of(row), x.of(column)), row, column);
        }
    }
    return true;
}

void leaveOpen(Limits& output, Index outermost) {
    const Index count = output.count() / output.sizes()[0];
    for (Index i = outermost * count; i < (outermost + 1) * count; ++i) {
        output.set(i, Error::unbounded());
    }
}

void roiAlign(const RoiAlign1& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const AlignedRegions regions(op);
    const Dims strides = packedStrides(output.sizes());
    parallelForEach(regions.count(), 256 * strides[0], [&](Index index) {
        if (!output.wantsAny(index * strides[0], strides[0])) {
            return;
        }
        const Region region = regions[index];
        const auto boundBin = [&](const Bin& bin, Index row, Index column) {
            for (Index channel = 0; channel < output.sizes()[1]; ++channel) {
                const Index i = dot({index, channel, row, column}, strides);
                if (!output.isWanted(i)) {
                    continue;
                }
                model::Sum sum = on.sum();
                Estimate greatest = on.given(-INFINITY);
                for (const Estimate& sample :
                     bin.read(op.InputTensor.at({region.batch, channel}), op.OutOfBoundsInputValue, on.arithmetic())) {
                    sum.add(sample);
                    greatest = max(greatest, sample);
                }
                if (op.ReductionFunction == ReduceFunction::Average) {
                    output.set(i, sum.dividedBy(static_cast<double>(bin.count())).shared());
                    continue;
                }
                output.set(i, greatest);
                if (greatest.value < 0) {
                    output.allow(i, {0, 0}); // the documented pseudo-code starts the maximum at 0
                }
            }
        };
        if (!forEachBin(op, on, region, index, op.InputTensor.sizes, output.sizes(), boundBin)) {
            leaveOpen(output, index);
        }
    });
}

/// The terms that reach one element of a gradient.
struct Contributions {
    Index count = 0;
    double magnitude = 0;
    double mostMagnitude = 0;
    double sum = 0;
    /// Whether a tie or an edge decides one of the terms, which the sum then lacks.
    bool isInDoubt = false;

    /// `size` and `most` are those of the numbers that the term is made of: with true weights, and with the largest.
    void add(std::optional<double> term, double size, double most) {
        ++count;
        magnitude += term ? size : 0;
        mostMagnitude += most;
        sum += term.value_or(0);
        isInDoubt = isInDoubt || !term;
    }
};

constexpr Contributions anything{.count = 1, .mostMagnitude = INFINITY, .isInDoubt = true};

class RoiGradient {
public:
    RoiGradient(const RoiAlignGrad& op, const Bounding& on)
        : op_(op), on_(on), imageSizes_(imageOf(op_).sizes), pixels_(imageSizes_.product()),
          corners_(4 * op_.InputGradientTensor.size(0)) {}

    void bound() {
        const AlignedRegions regions(op_);
        const Index perImage = imageSizes_.from(1).product();
        for (Index index = 0; index < regions.count(); ++index) {
            const Region region = regions[index];
            const auto addBin = [&](const Bin& bin, Index row, Index column) {
                for (Index channel = 0; channel < imageSizes_[1]; ++channel) {
                    add(bin, region.batch, {index, channel, row, column});
                }
            };
            if (!forEachBin(op_, on_, region, index, imageSizes_, op_.InputGradientTensor.sizes, addBin) &&
                region.isDefined()) {
                std::fill_n(&pixels_[region.batch * perImage], perImage, anything);
                std::fill_n(&corners_[4 * index], 4, anything);
            }
        }
        bound(op_.OutputGradientTensor, pixels_);
        bound(op_.OutputROIGradientTensor, corners_);
    }

private:
    void bound(const std::optional<Tensor>& tensor, std::span<const Contributions> terms) const {
        Limits* output = tensor ? &on_.limitsOf(*tensor) : nullptr;
        for (Index i = 0; output != nullptr && i < output->count(); ++i) {
            const Contributions& all = terms[i];
            const Error error = errorOfBlend(all.count, all.magnitude, all.mostMagnitude, on_.arithmetic());
            output->set(i, Estimate(all.isInDoubt ? output->exactAt(i) : all.sum, error, &on_.arithmetic()));
        }
    }

    /// The samples that may get a bin's gradient.
    std::vector<Index> receivers(const Bin& bin, Index batch, Index channel) const {
        std::vector<Index> all(bin.count());
        std::iota(all.begin(), all.end(), 0);
        if (op_.ReductionFunction == ReduceFunction::Max) {
            const std::vector<Estimate> values = bin.read(op_.InputTensor->at({batch, channel}), 0, on_.arithmetic());
            double toBeat = -INFINITY;
            for (const Estimate& value : values) {
                toBeat = std::max(toBeat, value.value - value.limit());
            }
            std::erase_if(all, [&](Index k) { return values[k].value + values[k].limit() < toBeat; });
        }
        return all;
    }

    /// `at` is the bin's place in InputGradientTensor.
    void add(const Bin& bin, Index batch, const Dims& at) {
        const std::vector<Index> samples = receivers(bin, batch, at[1]);
        const bool isAverage = op_.ReductionFunction == ReduceFunction::Average;
        const double share = op_.InputGradientTensor.get<double>(at) / static_cast<double>(isAverage ? bin.count() : 1);
        const Dims strides = packedStrides(imageSizes_);
        for (const Index k : samples) {
            const bool isSure = (isAverage || samples.size() == 1) && !bin.isNearEdge(k);
            bin.forEachPixel(k, [&](Index row, Index column, double weight, double most) {
                pixels_[dot({batch, at[1], row, column}, strides)].add(
                    termIf(isSure, share * weight), std::abs(share) * weight, std::abs(share) * most);
            });
            if (op_.OutputROIGradientTensor && op_.InterpolationMode == InterpolationMode::Linear) {
                const Tensor plane = op_.InputTensor->at({batch, at[1]});
                Contributions* box = &corners_[4 * at[0]];
                addSlope(box, bin.x(k), bin.y(k), plane, share * op_.SpatialScaleX, isSure);
                addSlope(box + 1, bin.y(k), bin.x(k), plane.transposed(), share * op_.SpatialScaleY, isSure);
            }
        }
    }

    /// A sample's slope along the last axis of `plane` is a difference of two pixels, blended across the other axis.
    /// It goes to `first[0]` and `first[2]`, the two ends of the box.
    static void addSlope(Contributions* first, const Sample& along, const Sample& across, const Tensor& plane,
                         double share, bool isSure) {
        const double lever = std::abs(along.fraction) + std::abs(1 - along.fraction);
        for (const Tap& row : across.taps) {
            for (const Tap& column : along.taps) {
                const double pixel = share * plane.get<double>({row.position, column.position});
                const double sign = along.taps.size() == 1 ? 0 : &column == &along.taps.front() ? -1 : 1;
                const double size = lever * std::abs(pixel);
                for (const auto& [end, part] : {std::pair{0, 1 - along.fraction}, {2, along.fraction}}) {
                    first[end].add(termIf(isSure && !along.isNearKink, part * sign * row.weight * pixel),
                                   row.weight * size, row.most * size);
                }
            }
        }
    }

    static std::optional<double> termIf(bool isSure, double term) {
        return isSure ? std::optional(term) : std::nullopt;
    }

    const RoiAlignGrad& op_;
    const Bounding& on_;
    Dims imageSizes_;
    std::vector<Contributions> pixels_;
    /// x1, y1, x2 and y2 of each region.
    std::vector<Contributions> corners_;
};

} // namespace

void defineRoi(Definitions& definitions) {
    constexpr const char* ofAligning =
        "The error of weighted sums whose weights move with the float32 coordinates. Either side is legal where those "
        "can reach a tie or the edge of the image, and any result where they can change the number of samples.";
    definitions.add<RoiPooling>(
        Work::Selects, "Exact. A region with a scaled coordinate halfway between two pixels may give anything.",
        roiPooling);
    definitions.add<RoiAlign1>(Work::Sums, ofAligning, roiAlign);
    definitions.add<RoiAlign>(Work::Sums, ofAligning,
                              [](const RoiAlign& op, const Bounding& on) { roiAlign(newestVersion(op), on); });
    definitions.add<RoiAlignGrad>(
        Work::Computes,
        "As for ROI_ALIGN1, in any order of accumulation. With MAX, any sample that may be the "
        "greatest may get the gradient.",
        [](const RoiAlignGrad& op, const Bounding& on) { RoiGradient(op, on).bound(); });
}

} // namespace dmlref::ops
