// Declared arithmetic: its text, and that each shortcut, emulated here, needs its allowance and is named by a failure.
#include "checks.h"

#include <doctest/doctest.h>

namespace dmlref::test {
namespace {

using enum DataType;

void checkNeeds(const format::Case& testCase, const Values& result, const std::string& allowance) {
    const Verdict plain = verdictOn(testCase, result);
    INFO(allowance, ": ", toString(plain));
    CHECK(plain.status() == Status::Fail);
    CHECK(plain.passesUnder == allowance);
    CHECK(verdictOn(testCase, result, Profile::parse(allowance)).passed());
}

/// Of the rows of a and b, with `add(sum, k, a[k] * b[k])` as the kernel's step.
Values multiply(Index size, const Values& a, const Values& b, FunctionRef<double(double, Index, double)> add) {
    const Index inner = std::ssize(a) / size;
    return tabulate(size * size, [&](Index i) {
        double sum = 0;
        for (Index k = 0; k < inner; ++k) {
            sum = add(sum, k, a[i / size * inner + k] * b[i % size * inner + k]);
        }
        return sum;
    });
}

Values roundedTo(const NumberFormat& format, const Values& values) {
    return tabulate(std::ssize(values), [&](Index i) { return format.rounded(values[i]); });
}

double inFloat8Unit(double sum, double term) {
    const double grid = float32.ulp(std::max(std::abs(sum), std::abs(term))) * 0x1p10;
    return std::trunc(sum / grid) * grid + std::trunc(term / grid) * grid;
}

std::string refusalOf(std::string_view text) {
    try {
        Profile::parse(text);
        return "";
    } catch (const InvalidArgument& refusal) {
        return refusal.what();
    }
}

} // namespace

TEST_CASE("a profile's text selects by operator and by type, however it is saved") {
    const Profile profile =
        Profile::parse("\xEF\xBB\xBF# mine\r\nFFT\r\ngemm Float16: accumulator = float16; tf32\r\n");
    CHECK(profile.text() == "operands=tf32,fft; GEMM FLOAT16: accumulator=float16");
    CHECK(Profile::parse(profile.text()).text() == profile.text());
    CHECK(profile.inForce(*product(1, {1}, {1}, Float16).desc).text() == "operands=tf32,accumulator=float16,fft");
    CHECK(profile.inForce(*product(1, {1}, {1}, Float32).desc).text() == "operands=tf32,fft");
    CHECK(Profile::parse("tf32 # mine\rfft\r").text() == "operands=tf32,fft");
    CHECK(Profile::parse("HALF").text() == "half");
    CHECK(Profile::parse("directml").text().starts_with("BATCH_NORMALIZATION FLOAT16: steps=float16"));
    CHECK(refusalOf("fft\nwinograd=3").starts_with(R"(A word in line 2 of the profile is "winograd=3")"));
    CHECK(refusalOf("GEM: fft").find("before a colon") != std::string::npos);
}

TEST_CASE("shortcuts in products") {
    constexpr Index size = 12;
    constexpr Index inner = 1024;
    const Values a = normalValues(size * inner, 1);
    const Values b = normalValues(size * inner, 2);
    const auto exactly = [](double sum, Index, double term) { return sum + term; };
    checkNeeds(product(size, a, b), multiply(size, roundedTo(bfloat16, a), roundedTo(bfloat16, b), exactly),
               "operands=bfloat16");

    const Values a16 = roundedTo(float16, a);
    const Values b16 = roundedTo(float16, b);
    const auto inFloat16 = [](double sum, Index, double term) { return float16.rounded(sum + term); };
    checkNeeds(product(size, a16, b16, Float16), multiply(size, a16, b16, inFloat16), "accumulator=float16");

    // A lost block of terms is no shortcut, although a wide enough declaration would pass it.
    const auto skipping = [](double sum, Index k, double term) { return k < inner - 32 ? sum + term : sum; };
    const Verdict lost = verdictOn(product(size, a16, b16, Float16), multiply(size, a16, b16, skipping));
    CHECK(lost.passesUnder.empty());
    CHECK(blames(lost, "terms around 992 to 1023 are missing"));
    const auto doubling = [](double sum, Index k, double term) { return sum + (k == 77 ? 2 : 1) * term; };
    CHECK(
        blames(verdictOn(product(size, a, b), multiply(size, a, b, doubling)), "77 to 77 are counted more than once"));
    CHECK(!blames(verdictOn(product(size, a, b), Values(size * size)), "terms"));
    CHECK(toString(lost).find("No known shortcut explains the error") != std::string::npos);
}

TEST_CASE("float8 matrix units cut each product to the accumulator's 13 bits") {
    constexpr Index size = 12;
    const Values a = roundedTo(float8E4m3, normalValues(size * 4096, 1));
    const Values b = roundedTo(float8E4m3, normalValues(size * 4096, 2));
    format::Case testCase = product(size, a, b, Float8E4m3fn);
    (*testCase.desc)["OutputTensor"].tensors = {TensorDesc::of(Float32, {size, size})};
    const auto unit = [](double sum, Index, double term) { return inFloat8Unit(sum, term); };
    // Where signs alternate, that is as good as short runs.
    checkNeeds(testCase, multiply(size, a, b, unit), "accumulator=float8-runs");
    CHECK(verdictOn(testCase, multiply(size, a, b, unit), Profile::parse("accumulator=float8-unit")).passed());
    const Values lost =
        multiply(size, a, b, [&](double sum, Index k, double term) { return k < 32 ? 0 : unit(sum, k, term); });
    CHECK(verdictOn(testCase, lost, Profile::parse("accumulator=float8-unit")).status() == Status::Fail);
}

TEST_CASE("float8 sums that move to float32 after each run are held to that") {
    constexpr Index size = 6;
    constexpr Index inner = 8192;
    const Profile inRuns = Profile::parse("accumulator=float8-runs");
    // Normal, positive, and with signs that change once, or with each half of a run.
    for (const Index period : {Index{0}, 2 * inner, inner, Index{128}}) {
        Values a = roundedTo(float8E4m3, normalValues(size * inner, 1));
        Values b = roundedTo(float8E4m3, normalValues(size * inner, 2));
        for (Index i = 0; period > 0 && i < size * inner; ++i) {
            a[i] = std::abs(a[i]) * (i % inner % period < period / 2 ? 1 : -1);
            b[i] = std::abs(b[i]);
        }
        format::Case testCase = product(size, a, b, Float8E4m3fn);
        (*testCase.desc)["OutputTensor"].tensors = {TensorDesc::of(Float32, {size, size})};
        const auto without = [&](Index lost) {
            double run = 0;
            return multiply(size, a, b, [&](double sum, Index k, double term) {
                run = inFloat8Unit(k % 128 == 0 ? 0 : run, k < lost ? 0 : term);
                return k % 128 == 127 ? float32.rounded(sum + run) : sum;
            });
        };
        INFO("period ", period);
        CHECK(verdictOn(testCase, without(0), inRuns).passed());
        CHECK(verdictOn(testCase, without(128), inRuns).status() == Status::Fail);
    }
}

TEST_CASE("a scan in its own narrow type is named, and a lost term in it is not") {
    constexpr Index length = 4097;
    const auto scanOf = [](const std::string& kind, const char* flag, const Values& x) {
        const std::string desc = fmt::format(
            R"("InputTensor": {0}, "OutputTensor": {0}, "Axis": 0, "AxisDirection": "INCREASING", "{1}": 0)",
            tensor(Float16, {length}), flag);
        return caseOf("CUMULATIVE_" + kind, desc, {{"InputTensor", x}});
    };
    const Values terms = roundedTo(float16, normalValues(length, 1, 0.1));
    const format::Case sums = scanOf("SUMMATION", "HasExclusiveSum", terms);
    double running = 0;
    const Values narrow = tabulate(length, [&](Index i) { return running = float16.rounded(running + terms[i]); });
    checkNeeds(sums, narrow, "accumulator=float16");
    CHECK(verdictOn(sums, narrow, Profile::parse("GEMM: tf32")).passesUnder == "accumulator=float16");

    Values heavy = terms;
    heavy[3000] = 8;
    running = 0;
    const Values lost = tabulate(length, [&](Index i) { return float16.rounded(running += i == 3000 ? 0 : terms[i]); });
    const Verdict verdict = verdictOn(scanOf("SUMMATION", "HasExclusiveSum", heavy), lost);
    CHECK((verdict.status() == Status::Fail && verdict.passesUnder.empty()));

    // Factors of 1 round nothing, so they leave no room for a lost one.
    const Values factors = tabulate(length, [](Index i) { return i == 4000 ? 1.0625 : 1; });
    CHECK(verdictOn(scanOf("PRODUCT", "HasExclusiveProduct", factors), Values(length, 1), Profile::parse("half"))
              .status() == Status::Fail);
}

TEST_CASE("shortcuts in single functions and in statistics") {
    const Values x = normalValues(512, 3);
    checkNeeds(unary("ACTIVATION_GELU", Float32, x),
               tabulate(512,
                        [&](Index i) {
                            return x[i] / 2 * (1 + std::tanh(0.7978845608 * (x[i] + 0.044715 * std::pow(x[i], 3))));
                        }),
               "tanh-gelu");
    const auto coarse = [&](double (*function)(double)) {
        return tabulate(512, [&](Index i) { return function(x[i]) * (1 + 0x1p-12 * std::sin(1000 * x[i])); });
    };
    checkNeeds(unary("ACTIVATION_TANH", Float32, x), coarse(std::tanh), "approximate-tanh");
    checkNeeds(unary("ELEMENT_WISE_EXP", Float32, x), coarse(std::exp), "approximate-exp");
    checkNeeds(unary("ELEMENT_WISE_RECIP", Float32, x), coarse([](double v) { return 1 / v; }), "approximate-division");

    constexpr Index rows = 16;
    constexpr Index length = 256;
    const Values offset = normalValues(rows * length, 4, 100);
    Values normalized;
    for (Index row = 0; row < rows; ++row) {
        const std::span<const double> values = std::span(offset).subspan(row * length, length);
        float sum = 0;
        float squares = 0;
        for (const double value : values) {
            sum += static_cast<float>(value);
            squares += static_cast<float>(value * value);
        }
        const float mean = sum / length;
        for (const double value : values) {
            normalized.push_back((value - mean) / std::sqrt(squares / length - mean * mean));
        }
    }
    const std::string desc =
        fmt::format(R"("InputTensor": {0}, "OutputTensor": {0}, "Axes": [1], "NormalizeVariance": true, "Epsilon": 0)",
                    tensor(Float32, {rows, length}));
    checkNeeds(caseOf("MEAN_VARIANCE_NORMALIZATION1", desc, {{"InputTensor", offset}}), normalized,
               "one-pass-variance");
}

TEST_CASE("sampling with fixed-point weights") {
    const Values x = normalValues(100, 5);
    const std::string desc =
        fmt::format(R"("InputTensor": {}, "OutputTensor": {}, "Scales": [1.7], "InterpolationMode": "LINEAR")",
                    tensor(Float32, {100}), tensor(Float32, {170}));
    const Values result = tabulate(170, [&](Index i) {
        const double at = std::clamp((static_cast<double>(i) + 0.5) / 1.7F - 0.5, 0.0, 98.999999);
        const double weight = std::round((at - std::floor(at)) * 256) / 256;
        return x[static_cast<Index>(at)] * (1 - weight) + x[static_cast<Index>(at) + 1] * weight;
    });
    checkNeeds(caseOf("RESAMPLE", desc, {{"InputTensor", x}}), result, "fixed-point-weights");
}

} // namespace dmlref::test
