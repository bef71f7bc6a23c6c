// Every unary operator and activation against MPFR: all FLOAT16 inputs, and FLOAT32 inputs of every exponent.
#include "accuracy/exact.h"
#include "core/number_format.h"
#include "support/run_operator.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <set>

using namespace dmlref;
using test::Exact;
using test::Values;

namespace {

struct Function {
    OperatorType type;
    std::function<Exact(const Exact&)> formula;
    std::map<std::string, float> fields = {};
};

std::function<Exact(const Exact&)> just(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t)) {
    return [function](const Exact& x) { return x.then(function); };
}

Exact clamped(const Exact& x, double low, double high) {
    return x.then(mpfr_min, high).then(mpfr_max, low);
}

Exact sigmoid(const Exact& x) {
    return 1 / (1 + (x * -1).then(mpfr_exp));
}

/// Above 1000 the two differ by less than e^-1000, and e^x would leave even MPFR's range.
Exact softplus(const Exact& x) {
    return 1000 < x ? x : x.then(mpfr_exp).then(mpfr_log1p);
}

std::vector<Function> functions() {
    using enum OperatorType;
    using X = const Exact&;
    constexpr float a = 0.3F;
    constexpr float b = 1.7F;
    return {
        {ElementWiseIdentity, [](X x) { return x; }},
        {ElementWiseAbs, just(mpfr_abs)},
        {ElementWiseAcos, just(mpfr_acos)},
        {ElementWiseAcosh, just(mpfr_acosh)},
        {ElementWiseAsin, just(mpfr_asin)},
        {ElementWiseAsinh, just(mpfr_asinh)},
        {ElementWiseAtan, just(mpfr_atan)},
        {ElementWiseAtanh, just(mpfr_atanh)},
        {ElementWiseCeil, just(mpfr_rint_ceil)},
        {ElementWiseCos, just(mpfr_cos)},
        {ElementWiseCosh, just(mpfr_cosh)},
        {ElementWiseErf, just(mpfr_erf)},
        {ElementWiseExp, just(mpfr_exp)},
        {ElementWiseFloor, just(mpfr_rint_floor)},
        {ElementWiseLog, just(mpfr_log)},
        {ElementWiseNegate, just(mpfr_neg)},
        {ElementWiseRecip, [](X x) { return 1 / x; }},
        {ElementWiseRound, just(mpfr_rint_roundeven), {{"RoundingMode", 0}}},
        {ElementWiseRound, just(mpfr_rint_trunc), {{"RoundingMode", 1}}},
        {ElementWiseRound, just(mpfr_rint_round), {{"RoundingMode", 2}}},
        {ElementWiseSign, [](X x) { return (0 < x) - (x < 0); }},
        {ElementWiseSin, just(mpfr_sin)},
        {ElementWiseSinh, just(mpfr_sinh)},
        {ElementWiseSqrt, just(mpfr_sqrt)},
        {ElementWiseTan, just(mpfr_tan)},
        {ElementWiseTanh, just(mpfr_tanh)},
        {ElementWiseClip, [](X x) { return clamped(x, -2, 0.5); }, {{"Min", -2}, {"Max", 0.5}}},
        {ElementWiseThreshold, [](X x) { return x.then(mpfr_max, 0.5); }, {{"Min", 0.5}}},
        {ElementWiseConstantPow, [=](X x) { return x.then(mpfr_pow, b); }, {{"Exponent", b}}},
        {ElementWiseConstantPow, just(mpfr_sqr), {{"Exponent", 2}}},
        {ActivationCelu, [=](X x) { return x < 0 ? a * (x / a).then(mpfr_expm1) : x; }, {{"Alpha", a}}},
        {ActivationElu, [=](X x) { return x < 0 ? a * x.then(mpfr_expm1) : x; }, {{"Alpha", a}}},
        {ActivationGelu, [](X x) { return x * (x * -1 / Exact(2).then(mpfr_sqrt)).then(mpfr_erfc) / 2; }},
        {ActivationHardSigmoid, [=](X x) { return clamped(a * x + b, 0, 1); }, {{"Alpha", a}, {"Beta", b}}},
        {ActivationHardSwish, [=](X x) { return x * clamped(a * x + b, 0, 1); }, {{"Alpha", a}, {"Beta", b}}},
        {ActivationIdentity, [](X x) { return x; }},
        {ActivationLeakyRelu, [=](X x) { return x < 0 ? b * x : x; }, {{"Alpha", b}}},
        {ActivationLinear, [=](X x) { return a * x + b; }, {{"Alpha", a}, {"Beta", b}}},
        {ActivationParametricSoftplus, [=](X x) { return a * softplus(b * x); }, {{"Alpha", a}, {"Beta", b}}},
        {ActivationRelu, [](X x) { return x.then(mpfr_max, 0); }},
        {ActivationScaledElu,
         [=](X x) { return b * (0 < x ? x : a * x.then(mpfr_expm1)); },
         {{"Alpha", a}, {"Gamma", b}}},
        {ActivationScaledTanh, [=](X x) { return a * (b * x).then(mpfr_tanh); }, {{"Alpha", a}, {"Beta", b}}},
        {ActivationShrink, [=](X x) { return b < x    ? x + -a
                                             : x < -b ? x + a
                                                      : 0; }, {{"Bias", a}, {"Threshold", b}}},
        {ActivationSigmoid, sigmoid},
        {ActivationSoftplus, [=](X x) { return softplus(b * x) / b; }, {{"Steepness", b}}},
        {ActivationSoftsign, [](X x) { return x / (1 + x.then(mpfr_abs)); }},
        {ActivationSwish, [=](X x) { return x * sigmoid(b * x); }, {{"SigmoidInputScale", b}}},
        {ActivationTanh, just(mpfr_tanh)},
        {ActivationThresholdedRelu, [=](X x) { return a < x ? x : 0; }, {{"Alpha", a}}},
    };
}

Values inputsOf(DataType type) {
    Values inputs;
    if (type == DataType::Float16) {
        for (int bits = 0; bits < 65536; ++bits) {
            inputs.push_back(float16.decoded(bits));
        }
        return inputs;
    }
    std::mt19937 random(1);
    for (std::uint32_t signAndExponent = 0; signAndExponent < 512; ++signAndExponent) {
        const bool isModerate = signAndExponent % 256 > 120 && signAndExponent % 256 < 135;
        std::vector<std::uint32_t> fractions = {0, 1, 0x400000, 0x7fffff};
        std::generate_n(std::back_inserter(fractions), isModerate ? 200 : 8, [&] { return random() % 0x800000; });
        for (const std::uint32_t fraction : fractions) {
            inputs.push_back(std::bit_cast<float>(signAndExponent << 23 | fraction));
        }
    }
    return inputs;
}

bool isWithinHalfUlp(double result, double exact, DataType type) {
    const bool isHalf = type == DataType::Float16;
    const double overflow = isHalf ? 65520 : 0x1.ffffffp127;
    if (std::isnan(exact) || std::abs(exact) >= overflow) {
        return std::isnan(exact) ? std::isnan(result) : result == exact * INFINITY;
    }
    const int exponent = std::max(exact == 0 ? -200 : std::ilogb(exact), isHalf ? -14 : -126);
    return std::abs(result - exact) <= 0.501 * std::ldexp(1, exponent - (isHalf ? 10 : 23));
}

void checkFunction(const Function& function, DataType type, const Values& inputs) {
    test::Call call(function.type);
    call.input("InputTensor", type, {std::ssize(inputs)}, inputs).output("OutputTensor", type, {std::ssize(inputs)});
    for (const auto& [name, value] : function.fields) {
        name == "RoundingMode" ? call.set(name.c_str(), value) : call.setNumber(name.c_str(), value);
    }
    Values exact;
    for (const double x : inputs) {
        exact.push_back(function.formula(x).toDouble());
    }
    Values checked;
    for (const SimdLevel level : {SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx3}) {
        const Values results = call.run({.threads = 1, .simdCeiling = level}).values("OutputTensor");
        std::string firstMiss;
        for (std::size_t i = 0; i < inputs.size() && firstMiss.empty(); ++i) {
            if ((checked.empty() || results[i] != checked[i]) && !isWithinHalfUlp(results[i], exact[i], type)) {
                firstMiss = fmt::format("{} in {} on level {}: f({}) is {}, not {}", call.desc.schema->name, type,
                                        static_cast<int>(level), inputs[i], results[i], exact[i]);
            }
        }
        CHECK(firstMiss == "");
        checked = results;
    }
}

} // namespace

TEST_CASE("unary operators and activations are within 0.501 ULP") {
    for (const DataType type : {DataType::Float16, DataType::Float32}) {
        const Values inputs = inputsOf(type);
        for (const Function& function : functions()) {
            checkFunction(function, type, inputs);
        }
    }
}

TEST_CASE("no unary operator with a float result is left out") {
    // These two keep or clip values without arithmetic, and BIT_NOT has no numeric meaning.
    std::set<OperatorType> covered = {OperatorType::Cast, OperatorType::ElementWiseClip1,
                                      OperatorType::ElementWiseBitNot};
    for (const Function& function : functions()) {
        covered.insert(function.type);
    }
    for (const OperatorSchema& schema : allOperators()) {
        const std::string family = schema.family;
        if ((family == "elementwise" || family == "activation") && schema.indexOf("OutputTensor") == 1 &&
            contains(schema.fields[1].types, DataType::Float32) && schema.type != OperatorType::ValueScale2d) {
            CHECK_MESSAGE(covered.contains(schema.type), std::string(schema.name));
        }
    }
}
