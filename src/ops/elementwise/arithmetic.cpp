// Arithmetic on floats and integers. Integers are computed in 64 bits, and wrap when they are stored.
#include "ops/activation/activate.h"
#include "ops/elementwise/formulas.h"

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

void combine(Binary operation, const Tensor& a, const Tensor& b, const Tensor& output) {
    withNarrowestComputeType(output, [&]<typename T>(T) { simd::mapOperation<T>(operation, a, b, output); });
}

template <typename Desc, Binary operation>
void basic(const Desc& op) {
    combine(operation, op.ATensor, op.BTensor, op.OutputTensor);
}

template <typename Real>
void addAndActivate(const ElementWiseAdd1& op) {
    mapBinary<Real>(op.ATensor, op.BTensor, op.OutputTensor, [&](Block<Real> a, Block<Real> b) {
        a += b;
        activate(op.FusedActivation, op.OutputTensor.type, a);
    });
}

template <typename Real>
void differenceSquare(const ElementWiseDifferenceSquare& op) {
    withComputeType<Real>(op.OutputTensor.type, [&]<typename T>(T) {
        mapBinary<T>(op.ATensor, op.BTensor, op.OutputTensor, [](Block<T> a, Block<T> b) {
            a -= b;
            a *= a;
        });
    });
}

template <typename Real>
void mean(const ElementWiseMean& op) {
    withComputeType<Real>(op.OutputTensor.type, [&]<typename T>(T) {
        const auto formula = [](T a, T b) { return (a + b) / 2; };
        simd::mapEach<T>(op.OutputTensor, formula, op.ATensor, op.BTensor);
    });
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

template <typename T>
T truncatedRemainder(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
        return b == 0 || (isNegative(b) && b == static_cast<T>(-1)) ? 0 : a % b;
    } else {
        return std::fmod(a, b);
    }
}

template <typename T>
T flooredRemainder(T a, T b) {
    const T remainder = truncatedRemainder(a, b);
    return remainder != 0 && isNegative(remainder) != isNegative(b) ? remainder + b : remainder;
}

template <typename T, T (*formula)(T, T), typename Desc>
void mapDivision(const Desc& op) {
    if constexpr (std::is_integral_v<T>) {
        const auto lowest = static_cast<T>(lowestOf(op.ATensor.type));
        const auto isUndefined = [&](T a, T b) {
            return b == 0 || (isNegative(b) && b == static_cast<T>(-1) && a == lowest);
        };
        markUndefinedWhere<T>(op.OutputTensor, isUndefined, op.ATensor, op.BTensor);
    }
    const auto each = [](T a, T b) { return formula(a, b); };
    simd::mapEach<T>(op.OutputTensor, each, op.ATensor, op.BTensor);
}

void divide(const ElementWiseDivide& op) {
    if (isFloat(op.OutputTensor.type)) {
        combine(Binary::Divide, op.ATensor, op.BTensor, op.OutputTensor);
    } else if (isSignedInteger(op.OutputTensor.type)) {
        mapDivision<std::int64_t, quotient>(op);
    } else {
        mapDivision<std::uint64_t, quotient>(op);
    }
}

void modulusTruncate(const ElementWiseModulusTruncate& op) {
    withComputeType<double>(op.OutputTensor.type, [&]<typename T>(T) { mapDivision<T, truncatedRemainder>(op); });
}

void modulusFloor(const ElementWiseModulusFloor& op) {
    withComputeType<double>(op.OutputTensor.type, [&]<typename T>(T) { mapDivision<T, flooredRemainder>(op); });
}

template <typename Real>
void abs(const ElementWiseAbs& op) {
    withScaledComputeType<Real>(op, [&]<typename T>(T) {
        mapUnary<T>(op.InputTensor, op.OutputTensor, op.ScaleBias, [](Block<T> x) {
            if constexpr (std::is_floating_point_v<T>) {
                simd::apply(simd::Unary::Abs, x);
            } else {
                for (T& value : x) {
                    value = isNegative(value) ? negated(value) : value;
                }
            }
        });
    });
}

void negate(const ElementWiseNegate& op) {
    withComputeType<float>(op.InputTensor.type, [&]<typename T>(T) {
        mapUnary<T>(op.InputTensor, op.OutputTensor, {}, [](Block<T> x) { x *= static_cast<T>(-1); });
    });
}

void sign(const ElementWiseSign& op) {
    withComputeType<float>(op.InputTensor.type, [&]<typename T>(T) {
        const auto formula = [](T x) { return int{x > 0} - int{isNegative(x)}; };
        simd::mapEach<T>(op.OutputTensor, formula, op.InputTensor);
    });
}

} // namespace

void addArithmeticOperators(Registry& registry) {
    registry.add<ElementWiseAdd>(tableRulesOnly, basic<ElementWiseAdd, Binary::Add>);
    registry.add<ElementWiseSubtract>(tableRulesOnly, basic<ElementWiseSubtract, Binary::Subtract>);
    registry.add<ElementWiseMultiply>(tableRulesOnly, basic<ElementWiseMultiply, Binary::Multiply>);
    registry.add<ElementWiseMax>(tableRulesOnly, basic<ElementWiseMax, Binary::Maximum>);
    registry.add<ElementWiseMin>(tableRulesOnly, basic<ElementWiseMin, Binary::Minimum>);
    registry.add<ElementWiseAdd1>(tableRulesOnly, addAndActivate<double>, addAndActivate<float>);
    registry.add<ElementWiseDifferenceSquare>(tableRulesOnly, differenceSquare<double>, differenceSquare<float>);
    registry.add<ElementWiseMean>(tableRulesOnly, mean<double>, mean<float>);
    registry.add<ElementWiseDivide>(tableRulesOnly, divide);
    registry.add<ElementWiseModulusTruncate>(tableRulesOnly, modulusTruncate);
    registry.add<ElementWiseModulusFloor>(tableRulesOnly, modulusFloor);
    registry.add<ElementWiseAbs>(tableRulesOnly, abs<double>, abs<float>);
    registry.add<ElementWiseNegate>(tableRulesOnly, negate);
    registry.add<ElementWiseSign>(tableRulesOnly, sign);
}

} // namespace dmlref::ops
