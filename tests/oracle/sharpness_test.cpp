// The smallest faults that fail at the sizes of real models. `test_oracle --no-skip --test-suite=resolution` measures
// the manual's table.
#include "checks.h"

#include <doctest/doctest.h>

namespace dmlref::test {
namespace {

using enum DataType;

/// On normal data.
format::Case filled(std::string name, std::string_view type, const std::string& desc,
                    const std::map<std::string, Index>& counts) {
    std::map<std::string, Values> inputs;
    for (const auto& [field, count] : counts) {
        inputs[field] = normalValues(count, static_cast<unsigned>(inputs.size()) + 1);
    }
    format::Case testCase = caseOf(type, desc, inputs);
    testCase.name = std::move(name);
    return testCase;
}

/// The products come first.
std::vector<format::Case> modelSizedCases(DataType type) {
    const auto of = [&](std::vector<Index> sizes) { return tensor(type, sizes); };
    std::vector<format::Case> cases;
    for (const Index inner : {4096, 14336}) {
        cases.push_back(product(20, normalValues(20 * inner, 1), normalValues(20 * inner, 2), type));
        cases.back().name = fmt::format("GEMM, K = {}", inner);
    }
    cases.push_back(
        filled("3x3 convolution, 256 channels", "CONVOLUTION",
               fmt::format(R"("InputTensor": {}, "FilterTensor": {}, "OutputTensor": {}, "Mode": "CROSS_CORRELATION",
                                          "Direction": "FORWARD", "Strides": [1, 1], "Dilations": [1, 1], "GroupCount": 1,
                                          "StartPadding": [1, 1], "EndPadding": [1, 1], "OutputPadding": [0, 0])",
                           of({1, 256, 12, 12}), of({16, 256, 3, 3}), of({1, 16, 12, 12})),
               {{"InputTensor", 256 * 144}, {"FilterTensor", 16 * 2304}}));
    cases.push_back(rowSums(type, 16, normalValues(16 * 65536, 3)));
    cases.back().name = "sums of 65,536";
    const auto rows = [&](Index length, const char* fields) {
        return fmt::format(R"("InputTensor": {0}, "OutputTensor": {0}, "Axes": [1], {1})", of({2, length}), fields);
    };
    cases.push_back(filled("softmax over 32,000", "ACTIVATION_SOFTMAX1", rows(32000, ""), {{"InputTensor", 64000}}));
    cases.push_back(filled("layer normalization of 4,096", "MEAN_VARIANCE_NORMALIZATION1",
                           rows(4096, R"("NormalizeVariance": true, "Epsilon": 1e-5)"), {{"InputTensor", 8192}}));
    cases.push_back(filled("attention over 2,048 keys", "MULTIHEAD_ATTENTION",
                           fmt::format(R"("QueryTensor": {0}, "KeyTensor": {1}, "ValueTensor": {1}, "OutputTensor": {0},
                                          "Scale": 0.125, "MaskFilterValue": -10000, "HeadCount": 1, "MaskType": "NONE")",
                                       of({1, 8, 64}), of({1, 2048, 64})),
                           {{"QueryTensor", 512}, {"KeyTensor", 2048 * 64}, {"ValueTensor", 2048 * 64}}));
    return cases;
}

/// Faults as shares of the output's root mean square.
class Faults {
public:
    Faults(const format::Case& testCase, const char* profile)
        : case_(testCase), profile_(Profile::parse(profile)), right_(valuesOf(outputsOf(testCase).begin()->second)),
          noise_(normalValues(std::ssize(right_), 9)) {
        for (const double value : right_) {
            size_ += value * value / static_cast<double>(right_.size());
        }
        size_ = std::sqrt(size_);
    }

    bool failsOneInHundred(double share) const {
        return fails([&](Index i) { return i % 100 == 7 ? share : 0; });
    }
    bool failsNoise(double share) const {
        return fails([&](Index i) { return share * noise_[i]; });
    }

private:
    bool fails(FunctionRef<double(Index)> change) const {
        const Values wrong = tabulate(std::ssize(right_), [&](Index i) { return right_[i] + size_ * change(i); });
        return verdictOn(case_, wrong, profile_).status() == Status::Fail;
    }

    const format::Case& case_;
    Profile profile_;
    Values right_;
    Values noise_;
    double size_ = 0;
};

} // namespace

TEST_CASE("small faults fail at the sizes of real models" * doctest::test_suite("sizes") * doctest::skip()) {
    for (const DataType type : {Float32, Float16}) {
        Index index = 0;
        for (const format::Case& testCase : modelSizedCases(type)) {
            INFO(testCase.name, " in ", toString(type));
            const bool isProduct = index++ < 3;
            const double noise = type == Float16 ? 1e-3 : isProduct ? 1e-5 : 1e-4;
            const Faults faults(testCase, "default");
            CHECK(!faults.failsNoise(0));
            CHECK(faults.failsOneInHundred(10 * noise));
            CHECK(faults.failsNoise(noise));
            if (type == Float16 && isProduct) {
                CHECK(Faults(testCase, "half").failsNoise(0.1));
            }
        }
    }
}

// A measurement, not a check.
TEST_CASE("the smallest faults that fail" * doctest::test_suite("resolution") * doctest::skip()) {
    const auto least = [](FunctionRef<bool(double)> fails) {
        double low = 1e-8;
        double high = 2;
        while (high > 1.05 * low) {
            (fails(std::sqrt(low * high)) ? high : low) = std::sqrt(low * high);
        }
        return high;
    };
    for (const auto& [type, profile] : {std::pair(Float32, "default"), {Float16, "default"}, {Float16, "half"}}) {
        for (const format::Case& testCase : modelSizedCases(type)) {
            const Faults faults(testCase, profile);
            fmt::print("{} {:8} {:32} one in 100: {:.1e}  noise: {:.1e}\n", type, profile, testCase.name,
                       least([&](double share) { return faults.failsOneInHundred(share); }),
                       least([&](double share) { return faults.failsNoise(share); }));
        }
    }
}

} // namespace dmlref::test
