// Results that only round differently must pass, and those just beyond must not. All are computed here, in plain loops.
#include "checks.h"

#include <doctest/doctest.h>

namespace dmlref::test {
namespace {

using enum DataType;

/// Adds each row in `lanes` interleaved partial sums, rounding every step to `accumulator`.
Values addRows(const format::Case& sums, Index lanes, DataType accumulator = Float32) {
    const Values values = valuesOf(sums.inputs.at("InputTensor"));
    const Index length = (*sums.desc)["InputTensor"].tensors[0].sizes[1];
    Values totals(values.size() / length);
    for (Index row = 0; row < std::ssize(totals); ++row) {
        for (Index lane = 0; lane < lanes; ++lane) {
            double partial = 0;
            for (Index k = lane; k < length; k += lanes) {
                partial = narrowedTo<double>(accumulator, partial + values[row * length + k]);
            }
            totals[row] = narrowedTo<double>(accumulator, totals[row] + partial);
        }
    }
    return totals;
}

Values multiplyInOrder(Index size, const Values& a, const Values& b) {
    const Index inner = std::ssize(a) / size;
    return tabulate(size * size, [&, x = a.data(), y = b.data()](Index i) {
        float sum = 0;
        for (Index k = 0; k < inner; ++k) {
            sum += static_cast<float>(x[i / size * inner + k] * y[i % size * inner + k]);
        }
        return sum;
    });
}

format::Case binary(std::string_view type, DataType dataType, double a, double b) {
    return caseOf(type, fmt::format(R"("ATensor": {0}, "BTensor": {0}, "OutputTensor": {0})", tensor(dataType, {1})),
                  {{"ATensor", {a}}, {"BTensor", {b}}});
}

/// Those of the candidates that pass as the only output element.
Values legalAmong(const format::Case& testCase, Values candidates, const Profile& profile = {}) {
    std::erase_if(candidates,
                  [&](double value) { return verdictOn(testCase, Values{value}, profile).status() == Status::Fail; });
    return candidates;
}

} // namespace

TEST_CASE("sums of constant or repeated data pass, although their roundings are not independent") {
    constexpr Index rows = 40;
    constexpr Index length = 1500;
    const Values noise = normalValues(rows * length, 1);
    const auto check = [&](const std::string& name, FunctionRef<double(Index row, Index k)> term) {
        const format::Case sums =
            rowSums(Float32, rows, tabulate(rows * length, [&](Index i) { return term(i / length, i % length); }));
        for (const Index lanes : {1, 2, 32}) {
            const Verdict verdict = verdictOn(sums, addRows(sums, lanes));
            CHECK_MESSAGE(verdict.passed(), name, " in ", lanes, " lanes: ", toString(verdict));
        }
        CHECK_MESSAGE(!verdictOn(sums, addRows(sums, 1, Float16)).passed(), name);
    };
    check("one constant", [](Index, Index) { return 0.3; });
    check("a constant for each row", [&](Index row, Index) { return noise[row]; });
    check("nearly constant", [&](Index row, Index k) { return noise[row] * (1 + 1e-6 * noise[k]); });
    check("a period of 3", [&](Index row, Index k) { return noise[3 * row + k % 3]; });
    check("a period of 50", [&](Index row, Index k) { return std::abs(noise[50 * row + k % 50]); });
    check("two halves", [&](Index row, Index k) { return noise[2 * row + 2 * k / length]; });
    check("equal rows", [&](Index, Index k) { return std::abs(noise[k]); });
    check("a ramp", [&](Index row, Index k) { return noise[row] + static_cast<double>(k) / 4; });
    check("small terms after a large one",
          [&](Index row, Index k) { return k == 0 ? 1e4 + noise[row] : 1e-4 * std::abs(noise[row * length + k]); });
}

TEST_CASE("Welford's update passes on a ramp, and a one-pass variance fails on a large mean") {
    constexpr Index length = 1500;
    const auto passes = [](const Values& x, float mean, float variance) {
        const format::Case normalization = unary("MEAN_VARIANCE_NORMALIZATION1", Float32, x,
                                                 R"("Axes": [0], "NormalizeVariance": true, "Epsilon": 0)");
        return verdictOn(normalization, tabulate(length, [&](Index i) { return (x[i] - mean) / std::sqrt(variance); }))
            .passed();
    };
    for (const double start : normalValues(8, 7)) {
        const Values ramp = tabulate(length, [&](Index i) { return start + 0.01 * static_cast<double>(i); });
        float mean = 0;
        float squares = 0;
        for (Index i = 0; i < length; ++i) {
            const float step = static_cast<float>(ramp[i]) - mean;
            mean += step / static_cast<float>(i + 1);
            squares += step * (static_cast<float>(ramp[i]) - mean);
        }
        CHECK(passes(ramp, mean, squares / length));
    }
    const Values offset = normalValues(length, 8, 1000);
    float sum = 0;
    float squares = 0;
    for (const double x : offset) {
        sum += static_cast<float>(x);
        squares += static_cast<float>(x * x);
    }
    CHECK(!passes(offset, sum / length, squares / length - (sum / length) * (sum / length)));
}

TEST_CASE("products of constant data pass") {
    for (const Index size : {8, 56}) {
        const Values factors = normalValues(2 * size, 2);
        const Values a = tabulate(size * 1000, [&](Index i) { return factors[i / 1000]; });
        const Values b = tabulate(size * 1000, [&](Index i) { return factors[size + i / 1000]; });
        Values result = multiplyInOrder(size, a, b);
        CHECK(verdictOn(product(size, a, b), result).passed());
        result[37] *= 1.001;
        CHECK(verdictOn(product(size, a, b), result).tensors[0].failing == 1);
    }
}

TEST_CASE("TF32 operands need their profile, whether rounded or truncated") {
    for (const Index size : {8, 96}) {
        const Values a = normalValues(size * 256, 3);
        const Values b = normalValues(size * 256, 4, 0.5);
        for (const bool truncates : {false, true}) {
            const auto cut = [&](const Values& x) {
                return tabulate(std::ssize(x), [&](Index i) {
                    return tf32.truncated(x[i] + (truncates ? 0 : std::copysign(tf32.ulp(x[i]) / 2, x[i])));
                });
            };
            const Values result = multiplyInOrder(size, cut(a), cut(b));
            CHECK(verdictOn(product(size, a, b), result).passesUnder == "operands=tf32");
            CHECK(verdictOn(product(size, a, b), result, Profile::parse("tf32")).passed());
        }
    }
}

TEST_CASE("the whole-tensor check finds lost precision that no single element shows") {
    const format::Case sums = rowSums(Float32, 200, normalValues(200 * 400, 5));
    Values result = valuesOf(outputsOf(sums).at("OutputTensor"));
    const Values limits = oracle::limitsOf(*sums.desc, inputsOf(sums))[0].limit;
    for (std::size_t row = 0; row < result.size(); ++row) {
        result[row] += 0.6 * limits[row];
    }
    const Verdict verdict = verdictOn(sums, result);
    CHECK(verdict.tensors[0].failing == 0);
    CHECK(blames(verdict, "lost precision"));
}

TEST_CASE("float16 accumulation needs the half profile") {
    const format::Case sums = rowSums(Float16, 8, normalValues(8 * 1000, 6));
    CHECK(verdictOn(sums, addRows(sums, 1)).passed());
    CHECK(!verdictOn(sums, addRows(sums, 1, Float16)).passesUnder.empty());
    CHECK(verdictOn(sums, addRows(sums, 1, Float16), Profile::parse("half")).passed());
}

TEST_CASE("single operations are held to their ULP") {
    constexpr double ulp = 0x1p-23;
    CHECK(legalAmong(binary("ELEMENT_WISE_ADD", Float32, 1, ulp / 4), {1 - ulp / 2, 1, 1 + ulp}) == Values{1});
    CHECK(legalAmong(binary("ELEMENT_WISE_DIVIDE", Float32, 3, 2), {1.5 + 6 * ulp, 1.5 + 7 * ulp}) ==
          Values{1.5 + 6 * ulp});
    CHECK(legalAmong(unary("ELEMENT_WISE_EXP", Float32, {0}), {1 + 4 * ulp, 1 + 5 * ulp}) == Values{1 + 4 * ulp});
    CHECK(legalAmong(unary("ELEMENT_WISE_ABS", Float32, {-1}), {1 - ulp / 2, 1, 1 + ulp}) == Values{1});
    const std::string pow = fmt::format(R"("InputTensor": {0}, "OutputTensor": {0}, "ExponentTensor": {1})",
                                        tensor(Float32, {1}), tensor(Uint32, {1}));
    CHECK(legalAmong(caseOf("ELEMENT_WISE_POW", pow, {{"InputTensor", {1.25}}, {"ExponentTensor", {2}}}),
                     {1.5625 + ulp, 1.5626}) == Values{1.5625 + ulp});
}

TEST_CASE("what Direct3D and WGSL allow passes, and no more") {
    const Profile half = Profile::parse("half");
    CHECK(legalAmong(unary("ELEMENT_WISE_RECIP", Float32, {1}), {1 + 0x1p-21, 1 + 0x1p-20}) == Values{1 + 0x1p-21});
    CHECK(legalAmong(unary("ACTIVATION_SIGMOID", Float32, {-20}), {0, 1e-6}) == Values{0});
    CHECK(legalAmong(unary("ELEMENT_WISE_ASIN", Float32, {0.5}), {0.5238, 0.524}) == Values{0.5238});
    const double far = std::cos(1e5);
    CHECK(legalAmong(unary("ELEMENT_WISE_COS", Float32, {1e5}), {far + 0.01, far + 0.03, 0}) == Values{far + 0.01});
    const format::Case tiny = binary("ELEMENT_WISE_MULTIPLY", Float16, 0x1p-8, 0x1p-8);
    CHECK(legalAmong(tiny, {0, 0x1p-16}) == Values{0x1p-16});
    CHECK(legalAmong(tiny, {0, 0x1p-16, 0x1p-14}, half) == Values{0, 0x1p-16});
}

TEST_CASE("bfloat16 and float8 results are narrowed as float16 ones are") {
    CHECK(legalAmong(binary("ELEMENT_WISE_ADD", Bfloat16, 1, 0x3p-9), {1 - 0x1p-8, 1, 1 + 0x1p-7, 1 + 0x1p-6}) ==
          Values{1, 1 + 0x1p-7});
    const format::Case overflow = binary("ELEMENT_WISE_ADD", Float8E4m3fn, 448, 448);
    CHECK(legalAmong(overflow, {416, 448, NAN}).size() == 2);
    CHECK(legalAmong(binary("ELEMENT_WISE_ADD", Float8E4m3fn, 1, 1), {2, 2.25, NAN}) == Values{2});
}

TEST_CASE("a sum of small whole numbers must be exact") {
    const Values whole = tabulate(4096, [](Index i) { return static_cast<double>(i * 7919 % 13 - 5); });
    double sum = 0;
    double squares = 0;
    for (const double value : whole) {
        sum += value;
        squares += value * value;
    }
    CHECK(legalAmong(rowSums(Float32, 1, whole), {sum, sum + float32.ulp(sum)}) == Values{sum});
    CHECK(legalAmong(product(1, whole, whole), {squares, squares + float32.ulp(squares)}) == Values{squares});
}

TEST_CASE("float16 results may be narrowed to nearest or toward zero") {
    constexpr double ulp = 0x1p-10;
    CHECK(legalAmong(binary("ELEMENT_WISE_ADD", Float16, 1, 0.75 * ulp), {1 - ulp / 2, 1, 1 + ulp, 1 + 2 * ulp}) ==
          Values{1, 1 + ulp});
    CHECK(legalAmong(binary("ELEMENT_WISE_ADD", Float16, 1, 0.25 * ulp), {1, 1 + ulp}) == Values{1});
    CHECK(legalAmong(binary("ELEMENT_WISE_ADD", Float16, 1, ulp), {1, 1 + ulp}) == Values{1 + ulp});
    CHECK(legalAmong(binary("ELEMENT_WISE_ADD", Float16, 6e4, 6e4), {65472, 65504, INFINITY, -INFINITY}) ==
          Values{65504, INFINITY});
}

TEST_CASE("float32 subnormals may be flushed by arithmetic, but not by moves") {
    constexpr double tiny = 0x1p-130;
    CHECK(legalAmong(binary("ELEMENT_WISE_MULTIPLY", Float32, tiny, 0x1p120), {0, 0x1p-11, 0x1p-10}) ==
          Values{0, 0x1p-10});
    CHECK(legalAmong(binary("ELEMENT_WISE_MULTIPLY", Float32, 0x1p-65, 0x1p-65), {0, tiny, 0x1p-120}) ==
          Values{0, tiny});
    CHECK(legalAmong(unary("ELEMENT_WISE_IDENTITY", Float32, {tiny}), {0, tiny}) == Values{tiny});
}

TEST_CASE("special values must follow IEEE 754, unless DirectML leaves them open") {
    CHECK(legalAmong(unary("ELEMENT_WISE_LOG", Float32, {-1}), {0, -INFINITY}).empty());
    CHECK(legalAmong(unary("ELEMENT_WISE_LOG", Float32, {0}), {NAN, -INFINITY, -3e38}) == Values{-INFINITY});
    CHECK(legalAmong(unary("ACTIVATION_TANH", Float32, {100}), {NAN, 1}) == Values{1});
    CHECK(legalAmong(unary("ACTIVATION_SOFTPLUS", Float32, {100}, R"("Steepness": 1)"), {INFINITY, 100}) ==
          Values{100});
    CHECK(legalAmong(rowSums(Float32, 1, {1, INFINITY, 2}), {3, NAN, INFINITY}) == Values{INFINITY});
    CHECK(legalAmong(rowSums(Float32, 1, {3e38, -3e38, 3e38, -3e38}), {0, NAN, INFINITY}).size() == 3);
    CHECK(legalAmong(binary("ELEMENT_WISE_MAX", Float32, NAN, 2), {2, NAN}).size() == 2);
    CHECK(legalAmong(unary("ACTIVATION_RELU", Float32, {NAN}), {0, NAN}).size() == 2);
    CHECK(legalAmong(binary("ELEMENT_WISE_DIVIDE", Int32, 1, 0), {0, -1}).size() == 2);
    CHECK(legalAmong(binary("ELEMENT_WISE_ADD", Uint8, 200, 100), {44, 45, 254, 255}) == Values{44, 255});
    CHECK(legalAmong(binary("ELEMENT_WISE_MEAN", Int32, -2, -1), {-3, -2, -1, 0}) == Values{-2, -1});
}

TEST_CASE("either side of a near tie is legal, and nothing else") {
    const auto quantize = [](double x) {
        const std::string desc = fmt::format(R"("InputTensor": {0}, "ScaleTensor": {0}, "OutputTensor": {1})",
                                             tensor(Float32, {1}), tensor(Uint8, {1}));
        return caseOf("ELEMENT_WISE_QUANTIZE_LINEAR", desc, {{"InputTensor", {x}}, {"ScaleTensor", {0.1}}});
    };
    CHECK(legalAmong(quantize(0.25), {1, 2, 3, 4}) == Values{2, 3});
    CHECK(legalAmong(quantize(0.251), {1, 2, 3, 4}) == Values{3});
    const std::string exact = fmt::format(R"("InputTensor": {0}, "ScaleTensor": {0}, "OutputTensor": {1})",
                                          tensor(Float32, {1}), tensor(Uint8, {1}));
    CHECK(legalAmong(caseOf("ELEMENT_WISE_QUANTIZE_LINEAR", exact, {{"InputTensor", {0.625}}, {"ScaleTensor", {0.25}}}),
                     {2, 3}) == Values{2});
    CHECK(legalAmong(binary("ELEMENT_WISE_MODULUS_FLOOR", Float32, 21, 7), {0, 1, 6, 7}) == Values{0, 7});

    const auto nearest = [](double scale) {
        const std::string desc = fmt::format(
            R"("InputTensor": {}, "OutputTensor": {}, "Scales": [{}], "InterpolationMode": "NEAREST_NEIGHBOR")",
            tensor(Float32, {5}), tensor(Float32, {1}), scale);
        return caseOf("RESAMPLE", desc, {{"InputTensor", {10, 20, 30, 40, 50}}});
    };
    CHECK(legalAmong(nearest(1.0 / 6), {20, 30, 35, 40, 50}) == Values{30, 40});
    CHECK(legalAmong(nearest(0.2), {20, 30, 40}) == Values{30});
}

} // namespace dmlref::test
