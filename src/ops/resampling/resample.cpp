// UPSAMPLE_2D, RESAMPLE and RESAMPLE_GRAD in all versions. Each target element is a weighted sum over a box of source
// elements. A gradient gathers like the forward direction, so its sums have a fixed order.
#include "core/parallel.h"
#include "ops/registry.h"
#include "ops/resampling/sampling.h"
#include "ops/rules.h"
#include "simd/transfer.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

using simd::Block;
using simd::Scratch;

/// One task computes this many rows of this many elements. It lists the terms along a row once, for all its rows.
constexpr Index rowsPerTask = 64;
constexpr Index columnsPerTask = 512;
/// Limits both the terms listed at a time and the distance between their sources.
constexpr Index mostTerms = 2048;

/// Calls `visit(source, weight)` for each source position that adds to `target`, in ascending order.
template <typename Visit>
void forEachTerm(const AxisSampling& axis, bool isGradient, Index target, const Visit& visit) {
    if (!isGradient) {
        const Taps taps = axis.taps(target);
        for (Index source = taps.first(); source <= taps.last(); ++source) {
            visit(source, taps.weight(source));
        }
        return;
    }
    const Index first = firstWhere(axis.outputSize, [&](Index output) { return axis.taps(output).last() >= target; });
    for (Index source = first; source < axis.outputSize; ++source) {
        const Taps taps = axis.taps(source);
        if (taps.first() > target) {
            break;
        }
        visit(source, taps.weight(target));
    }
}

/// Some columns of some rows of the target. A row runs along the last axis.
template <std::floating_point Real>
class Task {
public:
    Task(const Resampling& op, Index firstRow, Index firstColumn)
        : op_(op), rowAxis_(op.target.rank() - 1), rowSizes_(op.target.sizes.first(rowAxis_)), firstRow_(firstRow),
          firstColumn_(firstColumn), rows_(std::min(rowsPerTask, rowSizes_.product() - firstRow)),
          columns_(std::min(columnsPerTask, op.target.size(-1) - firstColumn)), sums_(rows_ * columns_),
          sourceRow_(std::min(mostTerms, op.source.size(-1))), blend_(sourceRow_.size()) {}

    void run() {
        // Adding to -0 changes no value, so an element that is merely copied keeps its sign.
        simd::assign(sums_, op_.isGradient ? Real{0} : -Real{0});
        for (Index column = 0; column < columns_; ++column) {
            forEachTerm(op_.axes[rowAxis_], op_.isGradient, firstColumn_ + column, [&](Index source, double weight) {
                list({column, source, static_cast<Real>(weight)});
            });
        }
        addListedTerms();
        if (!isFloat(op_.target.type)) {
            simd::apply(simd::Unary::RoundToEven, sums_);
        }
        for (Index row = 0; row < rows_; ++row) {
            simd::write(op_.target, (firstRow_ + row) * op_.target.size(-1) + firstColumn_, sumsOf(row));
        }
    }

private:
    struct Term {
        Index column;
        Index source;
        Real weight;
    };

    Block<Real> sumsOf(Index row) const { return sums_.part(row * columns_, columns_); }

    void list(const Term& term) {
        if (!terms_.empty() && (std::ssize(terms_) == mostTerms || term.source < terms_[0].source ||
                                term.source >= terms_[0].source + mostTerms)) {
            addListedTerms();
        }
        terms_.push_back(term);
        span_ = std::max(span_, term.source - terms_[0].source + 1);
    }

    void addListedTerms() {
        if (terms_.empty()) {
            return;
        }
        const Index firstSource = terms_[0].source;
        Dims coordinates = coordinatesOf(firstRow_, rowSizes_);
        for (Index row = 0; row < rows_; ++row, advance(coordinates, rowSizes_)) {
            simd::assign(blend_.first(span_), -Real{0});
            blendRows(coordinates, 0, 0, 1);
            const Block<Real> sums = sumsOf(row);
            for (const Term& term : terms_) {
                sums[term.column] += term.weight * blend_[term.source - firstSource];
            }
        }
        terms_.clear();
        span_ = 0;
    }

    /// Adds up the source rows that the target row at `coordinates` takes. The axes before `axis` are already chosen.
    void blendRows(const Dims& coordinates, Index axis, Index sourceRow, double weight) {
        if (axis == rowAxis_) {
            simd::read(op_.source, sourceRow * op_.source.size(-1) + terms_[0].source, sourceRow_.first(span_));
            simd::addProduct(blend_.first(span_), sourceRow_.first(span_), static_cast<Real>(weight));
            return;
        }
        forEachTerm(op_.axes[axis], op_.isGradient, coordinates[axis], [&](Index source, double factor) {
            blendRows(coordinates, axis + 1, sourceRow * op_.source.size(axis) + source, weight * factor);
        });
    }

    const Resampling& op_;
    Index rowAxis_;
    Dims rowSizes_;
    Index firstRow_;
    Index firstColumn_;
    Index rows_;
    Index columns_;
    Scratch<Real> sums_;
    Scratch<Real> sourceRow_;
    Scratch<Real> blend_;
    std::vector<Term> terms_;
    /// The number of source positions from the first term's to the furthest.
    Index span_ = 0;
};

/// Rows as short as the channels of an NHWC image would cost more to start than to compute.
Resampling withLongRows(Resampling op) {
    constexpr Index shortestRow = 16;
    const Dims& sizes = op.target.sizes;
    if (sizes.back() < shortestRow) {
        const Index longest = std::max_element(sizes.begin(), sizes.end()) - sizes.begin();
        std::swap(op.axes[longest], op.axes.back());
        op.source = op.source.transposed(longest, -1);
        op.target = op.target.transposed(longest, -1);
    }
    return op;
}

template <std::floating_point Real>
void resample(const Resampling& op) {
    const Index columns = op.target.size(-1);
    const Dims tasks = {ceilDivide(op.target.count() / columns, rowsPerTask), ceilDivide(columns, columnsPerTask)};
    parallelForEach(tasks, (op.source.count() + 4 * op.target.count()) / tasks.product(),
                    [&](const Dims& task) { Task<Real>(op, task[0] * rowsPerTask, task[1] * columnsPerTask).run(); });
}

void requireScales(std::string_view countField, std::span<const float> scales, const Tensor& tensor) {
    require(std::ssize(scales) == tensor.rank(), countField, scales.size(), "it must be the rank of {}, which is {}",
            tensor.name, tensor.rank());
    for (std::size_t axis = 0; axis < scales.size(); ++axis) {
        if (!(scales[axis] > 0)) {
            refuse(fmt::format("Scales[{}]", axis), scales[axis], "it must be above 0");
        }
    }
}

void check(const Upsample2d& op) {
    require(op.ScaleSize.width >= 1, "ScaleSize.Width", op.ScaleSize.width, "it must be at least 1");
    require(op.ScaleSize.height >= 1, "ScaleSize.Height", op.ScaleSize.height, "it must be at least 1");
    const Tensor& input = op.InputTensor;
    const Dims image = {checkedMultiply(input.size(-2), op.ScaleSize.height),
                        checkedMultiply(input.size(-1), op.ScaleSize.width)};
    requireSizes(op.OutputTensor, input.sizes.first(input.rank() - 2).followedBy(image),
                 "InputTensor.Sizes with the last two times ScaleSize.Height and ScaleSize.Width");
}

void check(const Resample& op) {
    requireScales("ScaleCount", op.Scales, op.InputTensor);
}

template <typename Desc>
void check(const Desc& op) {
    if constexpr (requires { op.InputGradientTensor; }) {
        requireScales("DimensionCount", op.Scales, op.InputGradientTensor);
    } else {
        requireScales("DimensionCount", op.Scales, op.InputTensor);
    }
}

template <std::floating_point Real, typename Desc>
void kernel(const Desc& op) {
    resample<Real>(withLongRows(resamplingOf(op)));
}

template <typename... Descs>
void addAll(Registry& registry) {
    (registry.add<Descs>(check, kernel<double>, kernel<float>), ...);
}

} // namespace

void addResamplingOperators(Registry& registry) {
    addAll<Upsample2d, Resample, Resample1, Resample2, Resample3, ResampleGrad, ResampleGrad1>(registry);
}

} // namespace dmlref::ops
