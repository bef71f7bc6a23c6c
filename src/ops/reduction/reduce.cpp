// REDUCE, ARGMIN and ARGMAX.
#include "ops/exact_type.h"
#include "ops/reduction/extremes.h"
#include "ops/reduction/family.h"
#include "ops/reduction/integer_rows.h"
#include "ops/rules.h"

namespace dmlref::ops {
namespace {

using simd::Binary;
using simd::Unary;

template <typename Desc>
void check(const Desc& op) {
    // ONNX Runtime passes REDUCE no axes to make each element a group.
    if (!op.Axes.empty() || !std::is_same_v<Desc, Reduce>) {
        requireAxes("Axes", op.Axes, op.InputTensor);
    }
    Dims sizes = op.InputTensor.sizes;
    for (const Index axis : op.Axes) {
        sizes[axis] = 1;
    }
    requireSizes(op.OutputTensor, sizes, "InputTensor.Sizes with 1 on each of Axes");
}

/// Stores what `formula(Batch<T>&)` gives for each group.
template <ComputeType T, typename Formula>
void reduceIn(const Groups& groups, const Reduce& op, const Formula& formula) {
    const Arranged source = groups.arranged(op.InputTensor);
    Batch<T>::forEach(groups, [&](Batch<T>& x) {
        x.load(source);
        x.storePerGroup(op.OutputTensor, formula(x));
    });
}

template <ComputeType T, typename Formula>
void reduceWith(const Reduce& op, Passes passes, const Formula& formula) {
    reduceIn<T>(Groups(op.InputTensor, op.Axes, passes), op, formula);
}

template <ComputeType T>
PerGroup<T> extreme(const Reduce& op, Batch<T>& x) {
    markUndefinedForNan(x, op.OutputTensor);
    return op.Function == ReduceFunction::Max || op.Function == ReduceFunction::Argmax ? maximum(x) : minimum(x);
}

void findExtremes(const Reduce& op, AxisDirection direction) {
    withComputeType<double>(op.InputTensor.type, [&]<typename T>(T) {
        reduceWith<T>(op, Passes::Several, [&](Batch<T>& x) { return positionOf(x, extreme(op, x), direction); });
    });
}

template <typename Desc, ReduceFunction function>
void findExtremes(const Desc& op) {
    findExtremes({function, op.InputTensor, op.OutputTensor, op.AxisCount, op.Axes}, op.AxisDirection);
}

template <ComputeType T>
PerGroup<T> product(Batch<T>& x) {
    return x.fold(1, Binary::Multiply, [](GroupTile<T>& tile, PerGroup<T> products) {
        if constexpr (std::floating_point<T>) {
            simd::multiplyGroups(tile.grouped(), products);
        } else {
            tile.carry(products, [](T before, T value, Index, Index) { return before * value; });
        }
    });
}

template <std::floating_point Real>
PerGroup<Real> logSumExp(Batch<Real>& x) {
    const PerGroup<Real> shift = maximum(x);
    // An infinite maximum is the result, which inf - inf would turn into NaN.
    std::replace_if(
        shift.begin(), shift.end(), [](Real peak) { return std::isinf(peak); }, Real{0});
    expOfExcess(x, shift);
    const PerGroup<Real> result = logarithm(sum(x));
    result += shift;
    return result;
}

template <std::floating_point Real>
PerGroup<Real> reduceFloats(const Reduce& op, Batch<Real>& x) {
    using enum ReduceFunction;
    switch (op.Function) {
    case Sum:
        return sum(x);
    case Average:
        return mean(x);
    case L1:
        apply(Unary::Abs, x);
        return sum(x);
    case SumSquare:
        return sumOfSquares(x);
    case L2:
        return squareRoot(sumOfSquares(x));
    case LogSum:
        return logarithm(sum(x));
    default:
        return logSumExp(x);
    }
}

template <std::integral T>
PerGroup<T> reduceIntegers(const Reduce& op, Batch<T>& x) {
    using enum ReduceFunction;
    switch (op.Function) {
    case Sum:
        return sum(x);
    case L1:
        if constexpr (std::is_signed_v<T>) {
            x.transform([](GroupTile<T>& tile) {
                simd::assign(tile.spare(), T{0});
                tile.spare() -= tile.values();
                atLeast(tile.values(), tile.spare());
            });
        }
        return sum(x);
    default:
        x.transform([](GroupTile<T>& tile) { tile.values() *= tile.values(); });
        return sum(x);
    }
}

template <std::floating_point Real>
void reduce(const Reduce& op) {
    const DataType type = op.InputTensor.type;
    if (op.Function == ReduceFunction::Argmax || op.Function == ReduceFunction::Argmin) {
        findExtremes(op, AxisDirection::Increasing);
    } else if (!isFloat(type) && reduceIntegerRows(op)) {
        return;
    } else if (op.Function == ReduceFunction::Multiply && isFloat(type)) {
        // The order of the factors follows the lines of a tile, so those must not follow the strides.
        reduceIn<Real>(Groups(op.InputTensor.sizes, op.Axes, Passes::One), op, product<Real>);
    } else if (op.Function == ReduceFunction::Multiply) {
        // The low bits of a product are the same whether its factors are signed or not.
        reduceWith<std::uint64_t>(op, Passes::One, product<std::uint64_t>);
    } else if (op.Function == ReduceFunction::Max || op.Function == ReduceFunction::Min) {
        const auto findAs = [&]<typename T>(T) {
            reduceWith<T>(op, Passes::One, [&](Batch<T>& x) { return extreme(op, x); });
        };
        // Doubles hold 32-bit integers, and are quicker to compare than 64-bit ones.
        !isFloat(type) && bitsOf(type) == 32 ? findAs(double{}) : withExactType(findAs, op.InputTensor);
    } else if (isFloat(type)) {
        const Passes passes = op.Function == ReduceFunction::LogSumExp ? Passes::Several : Passes::One;
        reduceWith<Real>(op, passes, [&](Batch<Real>& x) { return reduceFloats(op, x); });
    } else if (isSignedInteger(type)) {
        reduceWith<std::int64_t>(op, Passes::One, [&](auto& x) { return reduceIntegers(op, x); });
    } else {
        reduceWith<std::uint64_t>(op, Passes::One, [&](auto& x) { return reduceIntegers(op, x); });
    }
}

} // namespace

void addReductionOperators(Registry& registry) {
    registry.add<Reduce>(check, reduce<double>, reduce<float>);
    registry.add<Argmin>(check, findExtremes<Argmin, ReduceFunction::Argmin>);
    registry.add<Argmax>(check, findExtremes<Argmax, ReduceFunction::Argmax>);
    addScanOperators(registry);
    addSoftmaxOperators(registry);
}

} // namespace dmlref::ops
