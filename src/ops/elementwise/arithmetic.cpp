// Arithmetic on floats and integers. Integers wrap.
#include "ops/activation/activate.h"
#include "ops/elementwise/formulas.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace dmlref::ops {
namespace {

using simd::Binary;
using simd::Block;

/// One IEEE operation on floats, rounded to FLOAT32 or narrower, gives the same bits in float as in double.
template <typename Body>
void withNarrowestComputeType(const Tensor& output, const Body& body) {
    if (output.storage == DataType::Float64) {
        body(double{});
    } else {
        withComputeType<float>(output.type, body);
    }
}

template <Binary operation>
void combine(const Tensor& a, const Tensor& b, const Tensor& output) {
    if constexpr (operation != Binary::Divide) {
        const auto formula = [](auto x, auto y) {
            return operation == Binary::Add ? x + y : operation == Binary::Subtract ? x - y : 1U * x * y;
        };
        if (!isFloat(output.type) && bitsOf(output.type) <= 32) {
            return mapWrapping(output, formula, a, b);
        }
    }
    withNarrowestComputeType(output, [&]<typename T>(T) { simd::mapOperation<T>(operation, a, b, output); });
}

template <typename Desc, Binary operation>
void extreme(const Desc& op) {
    const auto choose = [&]<typename T>(T) {
        if constexpr (ComputeType<T>) {
            simd::mapOperation<T>(operation, op.ATensor, op.BTensor, op.OutputTensor);
        } else {
            const auto formula = [](T a, T b) { return (operation == Binary::Maximum ? a > b : a < b) ? a : b; };
            simd::mapAs<T, T, T>(op.OutputTensor, formula, op.ATensor, op.BTensor);
        }
    };
    withLaneType(choose, op.ATensor, op.BTensor);
}

template <typename Desc, Binary operation>
void basic(const Desc& op) {
    combine<operation>(op.ATensor, op.BTensor, op.OutputTensor);
}

template <typename Real>
void addAndActivate(const ElementWiseAdd1& op) {
    // Rounding a sum to float first cannot change its sign, so RELU may follow that.
    const bool onlyChooses =
        op.FusedActivation == nullptr || op.FusedActivation->type() == OperatorType::ActivationRelu;
    if (onlyChooses && op.OutputTensor.storage == DataType::Float32 && fitsFloat(op.ATensor) && fitsFloat(op.BTensor)) {
        const auto rectified = [](float a, float b) { return a + b > 0 ? a + b : 0; };
        return op.FusedActivation == nullptr
                   ? combine<Binary::Add>(op.ATensor, op.BTensor, op.OutputTensor)
                   : simd::mapLanes<float>(op.OutputTensor, rectified, op.ATensor, op.BTensor);
    }
    mapBinary<Real>(op.ATensor, op.BTensor, op.OutputTensor, [&](Block<Real> a, Block<Real> b) {
        a += b;
        activate(op.FusedActivation, op.OutputTensor.type, a);
    });
}

template <typename Real>
void differenceSquare(const ElementWiseDifferenceSquare& op) {
    const auto formula = [](auto a, auto b) { return 1U * (a - b) * (a - b); };
    isFloat(op.OutputTensor.type) ? simd::mapLanes<Real>(op.OutputTensor, formula, op.ATensor, op.BTensor)
                                  : mapWrapping(op.OutputTensor, formula, op.ATensor, op.BTensor);
}

template <typename Real>
void mean(const ElementWiseMean& op) {
    const auto formula = [](auto a, auto b) { return (a + b) / 2; };
    if (op.OutputTensor.type == DataType::Int32) {
        const auto inDouble = [=](double a, double b) { return formula(a, b); };
        return simd::mapAs<std::int32_t, std::int32_t, std::int32_t>(op.OutputTensor, inDouble, op.ATensor, op.BTensor);
    }
    withComputeType<Real>(op.OutputTensor.type,
                          [&]<typename T>(T) { simd::mapLanes<T>(op.OutputTensor, formula, op.ATensor, op.BTensor); });
}

template <typename T>
T negated(T x) {
    if constexpr (std::is_integral_v<T>) {
        return static_cast<T>(0 - static_cast<std::uint64_t>(x));
    } else {
        return -x;
    }
}

template <typename T>
bool isNegative(T x) {
    return std::is_signed_v<T> && x < T{0};
}

// An integer divisor of 0 gives 0. Dividing by -1 is done apart, because the processor traps when that overflows.
template <typename T>
T quotient(T a, T b) {
    return b == 0 ? 0 : isNegative(b) && b == static_cast<T>(-1) ? negated(a) : a / b;
}

/// The same by way of Real, as vectors divide only floats. The quotient of two integers that it holds with a bit to
/// spare never rounds up to a whole number.
template <typename Real>
std::int32_t quotientIn(std::int32_t a, std::int32_t b) {
    const bool isApart = b == 0 || b == -1;
    const auto usual = static_cast<std::int32_t>(static_cast<Real>(a) / static_cast<Real>(isApart ? 1 : b));
    return isApart ? static_cast<std::int32_t>(static_cast<std::uint32_t>(a) * static_cast<std::uint32_t>(b)) : usual;
}

template <typename T>
T truncatedRemainder(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
        return b == 0 || (isNegative(b) && b == static_cast<T>(-1)) ? 0 : a % b;
    } else {
        return std::fmod(a, b);
    }
}

/// From a truncated remainder to a floored one.
template <typename T>
T withSignOf(T remainder, T b) {
    return remainder != 0 && isNegative(remainder) != isNegative(b) ? remainder + b : remainder;
}

template <typename T>
T flooredRemainder(T a, T b) {
    return withSignOf(truncatedRemainder(a, b), b);
}

/// Where both are floats and the quotient is short, double holds that and its product with b exactly.
void takeRemainders(Block<double> a, Block<double> b, bool floors) {
    double storage[simd::blockLength];
    const Block<double> quick(storage, a.size());
    simd::forEachLane(a.size(), [=](Index i) {
        const double x = a[i];
        const double y = b[i];
        const bool isShort = std::abs(x) < std::abs(y) * 0x1p28 && std::abs(y) < HUGE_VAL;
        const double whole = static_cast<int>(isShort ? x / y : 0);
        quick[i] = isShort ? std::copysign(x - whole * y, x) : NAN;
    });
    for (Index i = std::isnan(simd::sum(quick)) ? 0 : a.size(); i < a.size(); ++i) {
        quick[i] = std::isnan(quick[i]) ? std::fmod(a[i], b[i]) : quick[i];
    }
    floors ? simd::forEachLane(a.size(), [=](Index i) { a[i] = withSignOf(quick[i], b[i]); }) : simd::assign(a, quick);
}

template <std::integral T, typename Desc>
void markUndefinedQuotients(const Desc& op) {
    const auto lowest = static_cast<T>(lowestOf(op.ATensor.type));
    const auto isUndefined = [&](T a, T b) {
        return b == 0 || (isNegative(b) && b == static_cast<T>(-1) && a == lowest);
    };
    markUndefinedWhere<T>(op.OutputTensor, isUndefined, op.ATensor, op.BTensor);
}

/// result = formula(a, b) on doubles, in which integers of 50 bits divide exactly. Returns false if any has more.
template <std::integral T, typename Formula>
bool dividesAsDoubles(Block<T> result, Block<T> a, Block<T> b, Formula formula) {
    // Vectors do not convert 64-bit integers, but next to this number a double's low bits are one.
    constexpr double anchor = 0x1.8p52;
    constexpr auto anchorBits = std::bit_cast<std::uint64_t>(anchor);
    constexpr std::uint64_t shift = std::is_signed_v<T> ? std::uint64_t{1} << 49 : 0;
    const auto step = [=](std::uint64_t used, Index i) {
        const auto x = static_cast<std::uint64_t>(a[i]);
        const auto y = static_cast<std::uint64_t>(b[i]);
        const double value =
            formula(std::bit_cast<double>(x + anchorBits) - anchor, std::bit_cast<double>(y + anchorBits) - anchor);
        result[i] = static_cast<T>(std::bit_cast<std::uint64_t>(value + anchor) - anchorBits);
        return used | (x + shift) | (y + shift);
    };
    std::array<std::uint64_t, 8> used{};
    simd::vectorized([&] { used = simd::foldLanesHere<8>(a.size(), std::uint64_t{0}, step); });
    return *std::max_element(used.begin(), used.end()) >> 50 == 0;
}

/// `onDoubles` is the same formula, for vectors.
template <typename T, T (*formula)(T, T), typename Desc, typename OnDoubles>
void mapDivision(const Desc& op, OnDoubles onDoubles) {
    if constexpr (std::is_integral_v<T>) {
        markUndefinedQuotients<T>(op);
    }
    constexpr DataType type = dataTypeOf<T>;
    const simd::RunOperand operands[] = {{op.OutputTensor, type}, {op.ATensor, type}, {op.BTensor, type}};
    simd::forEachRun(operands, [=](std::byte* const* runs, Index count) {
        // Apart from the output, which may be an input that is needed again.
        T storage[simd::blockLength / 4];
        for (Index first = 0; first < count; first += std::ssize(storage)) {
            const Block<T> result(storage, std::min<Index>(std::ssize(storage), count - first));
            const auto blockOf = [&](std::byte* run) {
                return Block<T>(reinterpret_cast<T*>(run) + first, result.size());
            };
            const Block<T> a = blockOf(runs[1]);
            const Block<T> b = blockOf(runs[2]);
            bool isDone = false;
            if constexpr (std::is_integral_v<T>) {
                isDone = dividesAsDoubles(result, a, b, onDoubles);
            }
            if (!isDone) {
                std::transform(a.begin(), a.end(), b.begin(), result.begin(), [](T x, T y) { return formula(x, y); });
            }
            simd::assign(blockOf(runs[0]), result);
        }
    });
}

template <typename Real>
void divideSmallIntegers(const ElementWiseDivide& op) {
    using T = std::int32_t;
    markUndefinedQuotients<Index>(op);
    simd::mapAs<T, T, T>(
        op.OutputTensor, [](T a, T b) { return quotientIn<Real>(a, b); }, op.ATensor, op.BTensor);
}

void divide(const ElementWiseDivide& op) {
    const DataType type = op.OutputTensor.type;
    const auto onDoubles = [](double a, double b) { return std::trunc(a / (b == 0 ? HUGE_VAL : b)); };
    if (isFloat(type)) {
        combine<Binary::Divide>(op.ATensor, op.BTensor, op.OutputTensor);
    } else if (bitsOf(type) <= 16) {
        divideSmallIntegers<float>(op);
    } else if (type == DataType::Int32) {
        divideSmallIntegers<double>(op);
    } else if (isSignedInteger(type)) {
        mapDivision<std::int64_t, quotient>(op, onDoubles);
    } else {
        mapDivision<std::uint64_t, quotient>(op, onDoubles);
    }
}

template <typename Desc>
void modulus(const Desc& op) {
    constexpr bool floors = std::is_same_v<Desc, ElementWiseModulusFloor>;
    if (isFloat(op.ATensor.type) && fitsFloat(op.ATensor) && fitsFloat(op.BTensor)) {
        return mapBinary<double>(op.ATensor, op.BTensor, op.OutputTensor,
                                 [](Block<double> a, Block<double> b) { takeRemainders(a, b, floors); });
    }
    const auto onDoubles = [](double a, double b) {
        const double divisor = b == 0 ? 1 : b;
        return a - (floors ? std::floor(a / divisor) : std::trunc(a / divisor)) * divisor;
    };
    withComputeType<double>(op.OutputTensor.type, [&]<typename T>(T) {
        mapDivision<T, floors ? flooredRemainder<T> : truncatedRemainder<T>>(op, onDoubles);
    });
}

template <typename Real>
void abs(const ElementWiseAbs& op) {
    if (!op.ScaleBias && isFloat(op.InputTensor.type)) {
        return (fitsFloat(op.InputTensor) ? simd::mapFunction<float> : simd::mapFunction<double>)(simd::Unary::Abs,
                                                                                                  op.InputTensor,
                                                                                                  op.OutputTensor);
    }
    if (!op.ScaleBias && isSignedInteger(op.InputTensor.type)) {
        return mapWrapping(
            op.OutputTensor, [](auto x) { return hasSignBit(x) ? 0U - x : x; }, op.InputTensor);
    }
    withScaledComputeType<Real>(op, [&]<typename T>(T) {
        mapUnary<T>(op.InputTensor, op.OutputTensor, op.ScaleBias, []([[maybe_unused]] Block<T> x) {
            if constexpr (std::is_floating_point_v<T>) {
                simd::apply(simd::Unary::Abs, x);
            }
        });
    });
}

void negate(const ElementWiseNegate& op) {
    const auto formula = [](auto x) { return negated(x); };
    const Tensor& input = op.InputTensor;
    (!isFloat(input.type) ? mapWrapping(op.OutputTensor, formula, input)
     : fitsFloat(input)   ? simd::mapAs<float, float>(op.OutputTensor, formula, input)
                          : simd::mapAs<double, double>(op.OutputTensor, formula, input));
}

void sign(const ElementWiseSign& op) {
    const auto formula = []<typename T>(T x) { return x > 0 ? T{1} : isNegative(x) ? static_cast<T>(-1) : T{0}; };
    withLaneType([&]<typename T>(T) { simd::mapAs<T, T>(op.OutputTensor, formula, op.InputTensor); }, op.InputTensor);
}

} // namespace

void addArithmeticOperators(Registry& registry) {
    registry.add<ElementWiseAdd>(tableRulesOnly, basic<ElementWiseAdd, Binary::Add>);
    registry.add<ElementWiseSubtract>(tableRulesOnly, basic<ElementWiseSubtract, Binary::Subtract>);
    registry.add<ElementWiseMultiply>(tableRulesOnly, basic<ElementWiseMultiply, Binary::Multiply>);
    registry.add<ElementWiseMax>(tableRulesOnly, extreme<ElementWiseMax, Binary::Maximum>);
    registry.add<ElementWiseMin>(tableRulesOnly, extreme<ElementWiseMin, Binary::Minimum>);
    registry.add<ElementWiseAdd1>(tableRulesOnly, addAndActivate<double>, addAndActivate<float>);
    registry.add<ElementWiseDifferenceSquare>(tableRulesOnly, differenceSquare<double>, differenceSquare<float>);
    registry.add<ElementWiseMean>(tableRulesOnly, mean<double>, mean<float>);
    registry.add<ElementWiseDivide>(tableRulesOnly, divide);
    registry.add<ElementWiseModulusTruncate>(tableRulesOnly, modulus);
    registry.add<ElementWiseModulusFloor>(tableRulesOnly, modulus);
    registry.add<ElementWiseAbs>(tableRulesOnly, abs<double>, abs<float>);
    registry.add<ElementWiseNegate>(tableRulesOnly, negate);
    registry.add<ElementWiseSign>(tableRulesOnly, sign);
}

} // namespace dmlref::ops
