// What REDUCE, the scans and the softmaxes compute, and what a GPU may return for them.
#include "ops/definition.h"

#include "ops/reduction/exponentials.h"
#include "ops/reduction/groups.h"

namespace dmlref::ops {
namespace {

/// Multiplies in any order, so a partial product can be that of all factors above 1, or of all below.
class Product {
public:
    explicit Product(const model::Arithmetic& arithmetic)
        : arithmetic_(arithmetic), format_(model::coarserOf(arithmetic.steps, arithmetic.accumulator)) {}

    void multiply(const Estimate& factor) {
        const double size = std::abs(factor.value);
        value_ *= factor.value;
        if (std::isfinite(size) && size != 0) {
            (size > 1 ? largest_ : smallest_) *= size;
            // In any order, a power of two rounds nothing.
            if (!factor.isExact() || !model::isPowerOfTwo(size)) {
                const double rounding = arithmetic_.truncatesSteps() ? format_.epsilon : format_.unit();
                growth_ *= (1 + rounding) * factor.reach() / size;
            }
        } else if (!factor.isExact()) {
            growth_ = INFINITY;
        }
    }

    Estimate result() const {
        const bool mayUnderflow = smallest_ < growth_ * format_.smallestNormal;
        if (!(largest_ * growth_ <= format_.largest) || (mayUnderflow && std::isinf(value_))) {
            return {value_, Error::unbounded(), &arithmetic_};
        }
        const double underflow = mayUnderflow && value_ != 0 ? 2 * format_.smallestNormal * largest_ : 0;
        return {value_, Error::upTo(std::isfinite(value_) ? (growth_ - 1) * std::abs(value_) + underflow : 0),
                &arithmetic_};
    }

private:
    const model::Arithmetic& arithmetic_;
    NumberFormat format_;
    double value_ = 1;
    double largest_ = 1;
    double smallest_ = 1;
    double growth_ = 1;
};

Estimate reduceGroup(ReduceFunction function, const Input& group, const Bounding& on) {
    const auto sumOf = [&](Estimate (*term)(const Estimate&)) {
        model::Sum sum = on.sum(group.tensor.sizes);
        group.forEach([&](const Estimate& x) { sum.add(term(x)); });
        return sum;
    };
    const auto itself = [](const Estimate& x) { return x; };
    const auto square = [](const Estimate& x) { return x * x; };
    Estimate extreme = on.given(function == ReduceFunction::Max ? -INFINITY : INFINITY);
    Product product(on.arithmetic());
    switch (function) {
    case ReduceFunction::Sum:
        return sumOf(itself).total();
    case ReduceFunction::Average:
        return sumOf(itself).dividedBy(static_cast<double>(group.tensor.count()));
    case ReduceFunction::L1:
        return sumOf(model::abs).total();
    case ReduceFunction::SumSquare:
        return sumOf(square).total();
    case ReduceFunction::L2:
        return sqrtOfNonNegative(sumOf(square).total());
    case ReduceFunction::LogSum:
        return log(sumOf(itself).total());
    case ReduceFunction::LogSumExp:
        return Exponentials(group.all(), group.tensor.sizes, on).logSumExp();
    case ReduceFunction::Multiply:
        group.forEach([&](const Estimate& x) { product.multiply(x); });
        return product.result();
    case ReduceFunction::Max:
        group.forEach([&](const Estimate& x) { extreme = max(extreme, x); });
        return extreme;
    default:
        group.forEach([&](const Estimate& x) { extreme = min(extreme, x); });
        return extreme;
    }
}

void reduce(const Reduce& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    if (!isFloat(output.type())) {
        return;
    }
    const Input input = on.input(op.InputTensor);
    const Groups groups(op.InputTensor.sizes, op.Axes, Passes::One);
    output.forEachWanted(16 * groups.length(), [&](Index group, const Dims&) {
        output.set(group, reduceGroup(op.Function, input.viewed(groups.membersOf(input.tensor, group)), on));
    });
}

/// Calls `body(elements, their place in the output)` for each group that has a wanted element.
void forEachGroup(const Tensor& input, const Tensor& output, const Dims& axes, const Bounding& on,
                  FunctionRef<void(const Input&, const Tensor&)> body) {
    const Input x = on.input(input);
    const Groups groups(input.sizes, axes, Passes::One);
    parallelForEach(groups.count(), 16 * groups.length(), [&](Index group) {
        if (const Tensor part = groups.membersOf(output, group); on.limitsOf(output).wantsAnyOf(part)) {
            body(x.viewed(groups.membersOf(input, group)), part);
        }
    });
}

using Prefix = FunctionRef<void(Index count, const Estimate&)>;

/// `scan(terms, prefix)` gives the result for each count of terms from 1 on.
template <typename Desc>
void scanLines(const Desc& op, bool isExclusive, const Bounding& on,
               FunctionRef<void(std::span<const Estimate>, Prefix)> scan) {
    Limits& output = on.limitsOf(op.OutputTensor);
    if (!isFloat(output.type())) {
        return;
    }
    const auto inOrder = [&](const Tensor& tensor) {
        return op.AxisDirection == AxisDirection::Decreasing ? tensor.reversed(op.Axis) : tensor;
    };
    const Index skipped = isExclusive ? 1 : 0;
    forEachGroup(inOrder(op.InputTensor), inOrder(op.OutputTensor), {op.Axis}, on,
                 [&](const Input& x, const Tensor& y) {
                     const std::vector<Estimate> terms = x.all();
                     // Each result has the errors of those before it.
                     scan(std::span(terms).first(terms.size() - skipped), [&](Index count, const Estimate& result) {
                         output.set(y.offset + (count - 1 + skipped) * y.stride(op.Axis), result.shared());
                     });
                 });
}

void cumulativeSum(const CumulativeSummation& op, const Bounding& on) {
    scanLines(op, op.HasExclusiveSum, on,
              [](std::span<const Estimate> terms, Prefix prefix) { model::forEachPrefixSum(terms, prefix); });
}

void cumulativeProduct(const CumulativeProduct& op, const Bounding& on) {
    scanLines(op, op.HasExclusiveProduct, on, [&](std::span<const Estimate> factors, Prefix prefix) {
        Product product(on.arithmetic());
        for (Index count = 1; count <= std::ssize(factors); ++count) {
            product.multiply(factors[count - 1]);
            prefix(count, product.result());
        }
    });
}

template <typename Desc, void (Exponentials::*define)(Limits&, const Tensor&) const>
void softmaxBy(const Desc& op, const Bounding& on) {
    Dims axes{op.InputTensor.rank() - 1};
    if constexpr (requires { op.Axes; }) {
        axes = op.Axes;
    }
    forEachGroup(op.InputTensor, op.OutputTensor, axes, on, [&](const Input& x, const Tensor& y) {
        (Exponentials(x.all(), y.sizes, on).*define)(on.limitsOf(y), y);
    });
}

template <typename Desc, typename LogDesc>
void defineSoftmax(Definitions& definitions) {
    definitions.add<Desc>(Work::Sums,
                          "Relative: the errors of exp(x - maximum), of their sum, and of a division or of subtracting "
                          "the sum's logarithm.",
                          softmaxBy<Desc, &Exponentials::defineSoftmax>);
    definitions.add<LogDesc>(
        Work::Sums,
        "Absolute: the relative error of the sum of exp(x - maximum), and those of a log and two subtractions.",
        softmaxBy<LogDesc, &Exponentials::defineLogSoftmax>);
}

} // namespace

void defineReductions(Definitions& definitions) {
    definitions.add<Reduce>(Work::Sums,
                            "Exact for integers, extremes and indices. Sums and products may go in any order that does "
                            "not look at the values; a sum that is exact in every order must be exact.",
                            reduce);
    definitions.add<CumulativeSummation>(
        Work::Sums, "Exact for integers. Each float is a sum, taken serially, in blocks or in a tree.", cumulativeSum);
    definitions.add<CumulativeProduct>(Work::Sums,
                                       "Exact for integers. For floats, relative 2^-24 for each factor but powers of "
                                       "two; any result where some order overflows.",
                                       cumulativeProduct);
    defineSoftmax<ActivationSoftmax, ActivationLogSoftmax>(definitions);
    defineSoftmax<ActivationSoftmax1, ActivationLogSoftmax1>(definitions);
}

} // namespace dmlref::ops
