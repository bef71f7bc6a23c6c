// Results that others computed: a real GPU's, and the expected values of the shared cases.
#include "checks.h"
#include "format/case_file.h"
#include "format/result_file.h"

#include <doctest/doctest.h>

namespace dmlref::test {
namespace {

namespace fs = std::filesystem;

/// ORACLE_GPU_RESULTS may name another folder like shared/gpu.
fs::path gpuFolder() {
    const std::string other = environmentVariable("ORACLE_GPU_RESULTS");
    return other.empty() ? fs::path(SHARED_DIR) / "gpu" : fs::path(other);
}

std::vector<fs::path> jsonFilesIn(const fs::path& folder) {
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
        if (entry.path().extension() == ".json") {
            files.push_back(entry.path());
        }
    }
    std::sort(files.begin(), files.end());
    return files;
}

/// The result nearest to its limit, from either side.
struct Nearest {
    Index count = 0;
    double ratio = NAN;
    std::string name;

    void add(const Verdict& verdict, const std::string& caseName) {
        ++count;
        if (!(std::abs(std::log(verdict.errorOverBound())) >= std::abs(std::log(ratio)))) {
            ratio = verdict.errorOverBound();
            name = caseName;
        }
    }
};

} // namespace

TEST_CASE("real GPU results: no false alarm and no miss" * doctest::test_suite("shared") * doctest::skip()) {
    const std::vector<format::Case> cases = format::readCases(gpuFolder() / "cases.json");
    for (const fs::path& path : jsonFilesIn(gpuFolder() / "results")) {
        const format::ResultFile file(path);
        const std::string kind = path.stem().string();
        Nearest nearest;
        for (const format::Case& testCase : cases) {
            const std::optional<format::Result> result = file.load(testCase);
            if (!result) {
                continue;
            }
            // The hardest way for each: a sound result without shortcuts, and a fault with them.
            const bool isSound = kind.starts_with("sound");
            const Verdict verdict =
                verdictOn(testCase, result->outputs, {}, isSound ? Effort::Thorough : Effort::Least);
            INFO(kind, " ", testCase.name, ": ", toString(verdict));
            CHECK(verdict.passed() == isSound);
            if (kind == "faulty-tf32") {
                CHECK(verdict.passesUnder == "operands=tf32");
                CHECK(verdictOn(testCase, result->outputs, Profile::parse("tf32")).passed());
            } else if (kind.starts_with("faulty-half")) {
                CHECK(verdictOn(testCase, result->outputs, Profile::parse("half")).passed());
            }
            nearest.add(verdict, testCase.name);
        }
        CHECK(nearest.count > 0);
        fmt::print("{:28} {:3} results, nearest to the limit {:8.3g}  {}\n", kind, nearest.count, nearest.ratio,
                   nearest.name);
    }
}

TEST_CASE("the expected values of the shared cases pass" * doctest::test_suite("shared") * doctest::skip()) {
    Index judged = 0;
    for (const fs::path& path : jsonFilesIn(fs::path(SHARED_DIR) / "cases")) {
        for (const format::Case& testCase : format::readCases(path)) {
            // ONNX gives the values of these two to four digits only.
            if (testCase.expected.empty() || testCase.name.ends_with("averagepool_2d_ceil_last_window_starts_on_pad") ||
                testCase.name.ends_with("roialign_aligned_true")) {
                continue;
            }
            format::Buffers outputs = outputsOf(testCase);
            for (const auto& [name, expected] : testCase.expected) {
                for (Index offset = 0; offset < expected.count; ++offset) {
                    outputs.at(name).set(offset, expected.isIgnored(offset) ? outputs.at(name).at(offset)
                                                                            : expected.at(offset));
                }
            }
            const Verdict verdict = verdictOn(testCase, outputs);
            INFO(testCase.name, ": ", toString(verdict));
            CHECK(verdict.passed());
            ++judged;
        }
    }
    fmt::print("{} cases\n", judged);
    CHECK(judged > 0);
}

// A measurement, not a check: test_oracle --no-skip --test-suite=cost
TEST_CASE("what judging a float32 result costs" * doctest::test_suite("cost") * doctest::skip()) {
    const auto leastMilliseconds = [](FunctionRef<void()> work) {
        double least = INFINITY;
        for (int run = 0; run < 3; ++run) {
            const std::clock_t start = std::clock();
            work();
            least = std::min(least, 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
        }
        return least;
    };
    const format::Buffer pool = bufferOf(DataType::Float32, normalValues(100'003, 1));
    for (format::Case& testCase : format::readCases(fs::path(SHARED_DIR) / "bench/workloads.json")) {
        for (const Slot& slot : testCase.inputSlots()) {
            if (slot.tensor != nullptr) {
                format::Buffer& input = testCase.inputs[slot.name] = format::Buffer::of(*slot.tensor);
                const bool isWeight = slot.name == "WeightTensor" || slot.name == "RecurrenceTensor";
                for (Index i = 0; i < input.count; ++i) {
                    const auto value =
                        loadElement<float>(pool.type, pool.bytes.data(), (i * (slot.field + 1)) % pool.count);
                    storeElement(input.type, input.bytes.data(), i,
                                 slot.name == "VarianceTensor" ? std::abs(value)
                                 : isWeight                    ? value / 16
                                                               : value);
                }
            }
        }
        const format::Buffers result = outputsOf(testCase, Precision::Fast);
        const double reference = leastMilliseconds([&] { outputsOf(testCase); });
        const double judging = leastMilliseconds([&] { CHECK(verdictOn(testCase, result).passed()); });
        fmt::print("{:18} reference {:6.1f} ms, judging {:6.1f} ms of CPU: {:.1f} runs\n", testCase.name, reference,
                   judging, judging / reference);
    }
}

} // namespace dmlref::test
