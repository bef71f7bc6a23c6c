// The vector functions against the C library's in long double.
#include "simd/block.h"
#include "support/run_operator.h"
#include "support/targets.h"

#include <algorithm>
#include <cmath>
#include <tuple>

using namespace dmlref;
using namespace dmlref::simd;

namespace {

using Long = long double;

struct Function {
    Unary tuned;
    Long (*plain)(Long);
    /// Of the random inputs in float; double goes as far, or `doubleReach`.
    double reach;
    /// Relative error in epsilons, as in docs/numerics.md.
    double mostInDouble;
    double mostInFloat;
    double doubleReach = reach;
};

const Function functions[] = {
    {Unary::Reciprocal, [](Long x) { return 1 / x; }, 1e9, 0.5, 0.5},
    {Unary::Exp, std::exp, 87, 2, 2, 700},
    {Unary::Expm1, std::expm1, 80, 4, 4},
    {Unary::Sinh, std::sinh, 89, 4, 4, 710},
    {Unary::Cosh, std::cosh, 89, 4, 4, 710},
    {Unary::Tanh, std::tanh, 25, 4, 4},
    {Unary::Sigmoid, [](Long x) { return 1 / (1 + std::exp(-x)); }, 80, 4, 4},
    {Unary::Erf, std::erf, 7, 50, 4},
    {Unary::Gelu, [](Long x) { return x * std::erfc(-x / std::sqrt(2.0L)) / 2; }, 12, 200, 50, 15},
    {Unary::Log, std::log, 30, 2, 2},
    {Unary::Asinh, std::asinh, 30, 4, 4},
    {Unary::Acosh, std::acosh, 9, 4, 4},
    {Unary::Atanh, std::atanh, 1.01, 4, 4},
    {Unary::Softplus, [](Long x) { return x > 99 ? x : std::log1p(std::exp(x)); }, 80, 4, 4},
    {Unary::Sin, std::sin, 1e4, 4, 4, 3e6},
    {Unary::Cos, std::cos, 1e4, 4, 4, 3e6},
    {Unary::Tan, std::tan, 1e4, 4, 4, 3e6},
    {Unary::Asin, std::asin, 1.01, 4, 4},
    {Unary::Acos, std::acos, 1.01, 4, 4},
    {Unary::Atan, std::atan, 30, 4, 4},
};

/// Most of them small, all exact in float.
template <typename T>
std::vector<T> randomInputs(unsigned seed, double reach) {
    std::vector<T> inputs;
    for (const double value : test::randomValues(3001, seed)) {
        inputs.push_back(static_cast<float>(value * value * value * reach));
    }
    return inputs;
}

template <typename T>
std::vector<T> specialValues() {
    using Limits = std::numeric_limits<T>;
    std::vector<T> values = {Limits::quiet_NaN()};
    for (const T value : {T{0}, Limits::denorm_min(), Limits::min(), T{0.5}, T{1}, T{2}, T{3}, T{17}, T{1e30F},
                          Limits::max(), Limits::infinity()}) {
        values.insert(values.end(), {value, -value});
    }
    return values;
}

/// In epsilons. NaN, infinities and the sign must be right.
template <typename T>
Long errorOf(T result, Long exact) {
    using Limits = std::numeric_limits<T>;
    const T rounded = static_cast<T>(exact);
    if (std::isnan(rounded) || std::isnan(result)) {
        return std::isnan(rounded) == std::isnan(result) ? 0 : INFINITY;
    }
    if (std::signbit(rounded) != std::signbit(result) || std::isinf(rounded)) {
        return std::signbit(rounded) == std::signbit(result) && result == rounded ? 0 : INFINITY;
    }
    return std::abs(result - exact) / std::max<Long>(std::abs(exact), Limits::min()) / Limits::epsilon();
}

/// Random pairs, and every pair of special values.
template <typename T>
std::pair<std::vector<T>, std::vector<T>> pairs(double firstReach, double secondReach) {
    std::pair result = {randomInputs<T>(1, firstReach), randomInputs<T>(2, secondReach)};
    for (const T first : specialValues<T>()) {
        for (const T second : specialValues<T>()) {
            result.first.push_back(first);
            result.second.push_back(second);
        }
    }
    return result;
}

template <typename T>
Block<T> blockOf(std::vector<T>& values) {
    return {values.data(), std::ssize(values)};
}

} // namespace

TEST_CASE_TEMPLATE("vector functions are as accurate as the manual says", T, double, float) {
    constexpr bool isDouble = std::is_same_v<T, double>;
    for (const Function& function : functions) {
        std::vector<T> inputs = randomInputs<T>(5, isDouble ? function.doubleReach : function.reach);
        for (const T special : specialValues<T>()) {
            if (function.tuned != Unary::Gelu || special > -17 || std::isnan(special)) {
                inputs.push_back(special);
            }
        }
        std::vector<Long> exact(inputs.size());
        std::transform(inputs.begin(), inputs.end(), exact.begin(), function.plain);
        test::onEachTarget([&] {
            std::vector<T> results = inputs;
            apply(function.tuned, blockOf(results));
            std::pair<Long, T> worst;
            for (std::size_t i = 0; i < inputs.size(); ++i) {
                const Long error = errorOf(results[i], exact[i]);
                worst = error > worst.first ? std::pair(error, inputs[i]) : worst;
            }
            CHECK_MESSAGE(worst.first <= (isDouble ? function.mostInDouble : function.mostInFloat), "function ",
                          static_cast<int>(function.tuned), " of ", worst.second);
        });
    }
}

TEST_CASE_TEMPLATE("the cosine of 0 is 1, and no sine is larger", T, double, float) {
    test::onEachTarget([] {
        std::vector<T> x = {0};
        for (const double value : test::randomValues(2000, 1, -1e-3, 1e-3)) {
            x.push_back(static_cast<T>(std::is_same_v<T, float> ? value : value * 1e-4));
        }
        apply(Unary::Cos, blockOf(x));
        CHECK(x[0] == 1);
        CHECK(maximum(blockOf(x)) == 1);
    });
}

TEST_CASE_TEMPLATE("angles are as accurate as the manual says", T, double, float) {
    test::onEachTarget([] {
        std::vector<T> y;
        std::vector<T> x;
        std::tie(y, x) = pairs<T>(9, 9);
        std::vector<T> results = y;
        toAngle(blockOf(results), blockOf(x));
        for (std::size_t i = 0; i < x.size(); ++i) {
            REQUIRE_MESSAGE(errorOf(results[i], std::atan2(Long{y[i]}, Long{x[i]})) <= 4, y[i], ", ", x[i]);
        }
    });
}

TEST_CASE("powers are as accurate as the manual says, and do not depend on their neighbours") {
    test::onEachTarget([] {
        std::vector<double> x;
        std::vector<double> y;
        std::tie(x, y) = pairs<double>(9, 30);
        for (std::size_t i = 0; i < 3000; i += 2) {
            y[i] = std::round(2 * y[i]) / 2;
        }
        std::vector<double> results = x;
        raise(blockOf(results), blockOf(y));
        for (std::size_t i = 0; i < x.size(); ++i) {
            const Long exact = std::pow(Long{x[i]}, Long{y[i]});
            const Long logarithm = std::isnormal(exact) ? std::abs(std::log(std::abs(exact))) : 0;
            double alone = x[i];
            raise(Block<double>(&alone, 1), y[i]);
            REQUIRE_MESSAGE(errorOf(results[i], exact) <= 8 + 2 * logarithm, x[i], " to ", y[i]);
            REQUIRE((alone == results[i] || std::isnan(results[i])));
        }
    });
}
