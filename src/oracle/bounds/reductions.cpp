// REDUCE, the scans and the softmaxes.
#include "oracle/bounds/groups.h"
#include "oracle/bounds/rules.h"
#include "oracle/model/functions.h"
#include "simd/transfer.h"

namespace dmlref::oracle {
namespace {

using simd::Block;

std::vector<Estimate> allGiven(std::span<const double> values, const Arithmetic& arithmetic) {
    std::vector<Estimate> estimates;
    for (const double value : values) {
        estimates.push_back(given(value, arithmetic));
    }
    return estimates;
}

/// Multiplies in any order, so a partial product can be that of all factors above 1, or of all below.
class Product {
public:
    explicit Product(const Arithmetic& arithmetic) : arithmetic_(arithmetic) {}

    void multiply(double factor) {
        value_ *= factor;
        if (std::isfinite(factor) && factor != 0) {
            (std::abs(factor) > 1 ? largest_ : smallest_) *= std::abs(factor);
            growth_ *= (1 + arithmetic_.steps->unit()) * given(factor, arithmetic_).reach() / std::abs(factor);
        }
    }

    Estimate result() const {
        const Format& format = *arithmetic_.steps;
        const bool mayUnderflow = smallest_ < growth_ * format.smallestNormal;
        if (largest_ * growth_ > format.largest || (mayUnderflow && std::isinf(value_))) {
            return {value_, Error::unbounded(), &format};
        }
        const double underflow = mayUnderflow && value_ != 0 ? 2 * format.smallestNormal * largest_ : 0;
        return {value_, std::isfinite(value_) ? Error::upTo((growth_ - 1) * std::abs(value_) + underflow) : Error{},
                &format};
    }

private:
    const Arithmetic& arithmetic_;
    double value_ = 1;
    double largest_ = 1;
    double smallest_ = 1;
    double growth_ = 1;
};

Estimate reduce(ReduceFunction function, std::span<const double> values, const Arithmetic& arithmetic) {
    using enum ReduceFunction;
    if (function == Multiply) {
        Product product(arithmetic);
        std::for_each(values.begin(), values.end(), [&](double x) { product.multiply(x); });
        return product.result();
    }
    if (function == LogSumExp) {
        const Exponentials parts(allGiven(values, arithmetic), arithmetic);
        return parts.peak + log(parts.total);
    }
    oracle::Sum sum(arithmetic);
    for (const double x : values) {
        if (function == SumSquare || function == L2) {
            sum.add(given(x, arithmetic) * x);
        } else {
            sum.add(function == L1 ? std::abs(x) : x);
        }
    }
    const Estimate total = sum.total();
    return function == Average  ? total / static_cast<double>(values.size())
           : function == L2     ? sqrtOfNonNegative(total)
           : function == LogSum ? log(total)
                                : total;
}

void boundReduce(Trial& trial) {
    OutputCheck& output = trial.output();
    const auto function = static_cast<ReduceFunction>(trial.integer("Function"));
    if (!isFloat(output.type()) || function == ReduceFunction::Max || function == ReduceFunction::Min) {
        return;
    }
    const Tensor input = trial.input("InputTensor");
    const Groups groups(input.sizes, trial.integers("Axes"));
    output.forEachOpen(16 * groups.length(), [&](Index group, const Dims&) {
        output.bound(group, reduce(function, groups.read(input, group), trial.arithmetic()));
    });
}

void settleSums(Trial& trial) {
    const bool isAverage = trial.is("Function", ReduceFunction::Average);
    const bool isSigned = isAverage || trial.is("Function", ReduceFunction::Sum);
    const bool isPositive = trial.is("Function", ReduceFunction::L1) || trial.is("Function", ReduceFunction::SumSquare);
    OutputCheck& output = trial.output();
    if (!isFloat(output.type()) || !(isSigned || isPositive)) {
        return;
    }
    const Index length = trial.input("InputTensor").count() / output.count();
    settleTypicalSums(output, length, nullptr);
    if (isSigned && output.anyOpen()) {
        OperatorDesc l1 = trial.desc();
        l1["Function"].integers = {static_cast<Index>(ReduceFunction::L1)};
        const simd::Scratch<double> magnitudes = trial.resultOnMagnitudes(l1, {});
        magnitudes *= isAverage ? 1 / static_cast<double>(length) : 1;
        settleTypicalSums(output, length, magnitudes.data());
    }
}

/// Calls `scan(values, bound)` with each line in the order of the scan. `bound(n, estimate)` is for the element that
/// covers the first n values.
using BoundPrefix = FunctionRef<void(Index, const Estimate&)>;
void forEachScanLine(Trial& trial, bool isExclusive, FunctionRef<void(std::span<const double>, BoundPrefix)> scan) {
    OutputCheck& output = trial.output();
    const Tensor input = trial.input("InputTensor");
    const Groups lines(input.sizes, {trial.integer("Axis")});
    const bool isReversed = trial.is("AxisDirection", AxisDirection::Decreasing);
    output.sharing = lines.length();
    lines.forEach([&](Index line) {
        if (!isFloat(output.type()) || !lines.anyOpen(output, line)) {
            return;
        }
        std::vector<double> values = lines.read(input, line);
        if (isReversed) {
            std::reverse(values.begin(), values.end());
        }
        scan(std::span(values).first(values.size() - (isExclusive ? 1 : 0)),
             [&](Index covered, const Estimate& estimate) {
                 const Index step = covered - (isExclusive ? 0 : 1);
                 output.bound(lines.position(line, isReversed ? lines.length() - 1 - step : step), estimate);
             });
    });
}

/// Studying every prefix would take quadratic time. So each takes the error of one that is at most an eighth longer,
/// in proportion to the magnitudes of their terms.
void boundCumulativeSum(Trial& trial) {
    forEachScanLine(trial, trial.flag("HasExclusiveSum"), [&](std::span<const double> values, BoundPrefix bound) {
        Sum sum(trial.arithmetic());
        double total = 0;
        double magnitude = 0;
        for (std::size_t done = 0; done < values.size();) {
            std::size_t end = done + 1;
            double longerMagnitude = magnitude + std::abs(values[done]);
            // A much larger or special term starts a stretch of its own.
            while (end < std::min(values.size(), done + done / 8) &&
                   (std::abs(values[end]) <= longerMagnitude || std::isnan(longerMagnitude))) {
                longerMagnitude += std::abs(values[end++]);
            }
            const Estimate longer = sum.totalOf(values.first(end));
            while (done < end) {
                total += values[done];
                magnitude += std::abs(values[done++]);
                bound(static_cast<Index>(done), {total, longer.error * (magnitude / longerMagnitude), longer.format});
            }
        }
    });
}

void boundCumulativeProduct(Trial& trial) {
    forEachScanLine(trial, trial.flag("HasExclusiveProduct"), [&](std::span<const double> values, BoundPrefix bound) {
        Product product(trial.arithmetic());
        for (Index i = 0; i < std::ssize(values); ++i) {
            product.multiply(values[i]);
            bound(i + 1, product.result());
        }
    });
}

using SoftmaxFormula = FunctionRef<Estimate(const Estimate& x, Index member, const Exponentials&)>;

void boundSoftmaxBy(Trial& trial, SoftmaxFormula formula) {
    OutputCheck& output = trial.output();
    const Tensor input = trial.input("InputTensor");
    const Groups groups(input.sizes, softmaxAxes(trial.desc(), input.rank()));
    output.sharing = groups.length();
    groups.forEach([&](Index group) {
        if (groups.anyOpen(output, group)) {
            const std::vector<Estimate> x = allGiven(groups.read(input, group), trial.arithmetic());
            const Exponentials parts(x, trial.arithmetic());
            groups.bound(output, group, [&](Index k) { return formula(x[k], k, parts); });
        }
    });
}

void boundSoftmax(Trial& trial) {
    boundSoftmaxBy(trial, [](const Estimate&, Index member, const Exponentials& parts) { return parts.share(member); });
}

/// The deviation of the sum, and what the exps of an element and of the others bring.
void settleSoftmax(Trial& trial) {
    OutputCheck& output = trial.output();
    output.settleWithin([](Index, Block<double> y) {
        double memory[simd::blockLength];
        const Block<double> relative(memory, y.size());
        simd::assign(relative, y);
        simd::affine(relative, -2 * instructionEpsilons * float32.epsilon,
                     (2 * instructionEpsilons + 2) * float32.epsilon);
        y *= relative;
    });
    if (output.anyOpen()) {
        settleTypicalSums(output, Groups(output.sizes(), softmaxAxes(trial.desc(), output.sizes().size())).length(),
                          nullptr);
    }
}

void boundLogSoftmax(Trial& trial) {
    boundSoftmaxBy(trial, [&](const Estimate& x, Index, const Exponentials& parts) {
        const Estimate logarithm = narrowed(log(narrowed(parts.total, trial.arithmetic())), trial.arithmetic());
        const Estimate y = (x - parts.peak) - logarithm;
        return Estimate{y.value, eitherOf(y.error, (x - (parts.peak + logarithm)).error), y.format};
    });
}

} // namespace

const Rule reduceRule{Work::Computes,
                      "Exact for integers, extremes and indices. Sums and products may go in any order; the error of a "
                      "sum scales with the magnitudes of its terms.",
                      boundReduce, settleSums};
const Rule cumulativeSumRule{
    Work::Computes,
    "Exact for integers. Each float is a sum in any order, whose error scales with the magnitudes of its terms.",
    boundCumulativeSum};
const Rule cumulativeProductRule{
    Work::Computes,
    "Exact for integers. For floats, relative 2^-24 for each factor; any result where some order overflows.",
    boundCumulativeProduct};
const Rule softmaxRule{Work::Computes,
                       "Relative: the errors of exp(x - maximum), of their sum in any order, and of a division.",
                       boundSoftmax, settleSoftmax};
const Rule logSoftmaxRule{
    Work::Computes,
    "Absolute: the relative error of the sum of exp(x - maximum), and those of a log and two subtractions.",
    boundLogSoftmax};

} // namespace dmlref::oracle
