// Results that others computed: a real GPU's, and the expected values of the shared cases.
#include "checks.h"
#include "format/case_file.h"
#include "format/result_file.h"

#include <doctest/doctest.h>

#include <fstream>

namespace dmlref::test {
namespace {

namespace fs = std::filesystem;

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

/// Calls `body(the file's name, case, outputs)` for each result in a folder of result files.
void forEachResult(const std::string& suite, const std::string& folder,
                   FunctionRef<void(const std::string&, const format::Case&, const format::Buffers&)> body) {
    const std::vector<format::Case> cases = format::readCases(fs::path(SHARED_DIR) / suite / "cases.json");
    for (const fs::path& path : jsonFilesIn(fs::path(SHARED_DIR) / suite / folder)) {
        const format::ResultFile file(path);
        for (const format::Case& testCase : cases) {
            if (const std::optional<format::Result> result = file.load(testCase)) {
                body(path.stem().string(), testCase, result->outputs);
            }
        }
    }
}

struct Share {
    Index part = 0;
    Index whole = 0;

    void add(bool counts) {
        part += counts ? 1 : 0;
        ++whole;
    }
    void print(const char* what) const { fmt::print("{:5} of {:4} {}\n", part, whole, what); }
};

bool isBfloat16(const format::Case& testCase) {
    return testCase.name.find("bfloat16") != std::string::npos;
}

/// Faults that lie in the arithmetic, where a declaration may rightly explain them.
bool isShortcut(std::string_view kind) {
    for (const char* word : {"rough", "tf32", "half-accumulator", "half-in", "partials", "bfloat16", "tanh-gelu",
                             "eight-bit", "half-coordinates", "narrow-range"}) {
        if (kind.find(word) != kind.npos) {
            return true;
        }
    }
    return false;
}

} // namespace

TEST_CASE("small GPU results: no false alarm and no miss" * doctest::test_suite("shared") * doctest::skip()) {
    Index judged = 0;
    forEachResult("gpu", "results",
                  [&](const std::string& kind, const format::Case& testCase, const format::Buffers& outputs) {
                      const Verdict verdict = verdictOn(testCase, outputs);
                      INFO(kind, " ", testCase.name, ": ", toString(verdict));
                      CHECK(verdict.status() == (kind.starts_with("sound") ? Status::Pass : Status::Fail));
                      if (kind == "faulty-tf32") {
                          CHECK(verdictOn(testCase, outputs, Profile::parse("tf32")).passed());
                      } else if (kind.starts_with("faulty-half")) {
                          CHECK(verdictOn(testCase, outputs, Profile::parse("half")).status() != Status::Fail);
                      }
                      ++judged;
                  });
    CHECK(judged == 258 + 165);
}

TEST_CASE("GPU results at the sizes of real models" * doctest::test_suite("shared") * doctest::skip()) {
    Share alarms;
    Share misses[2];
    Share explainedShortcuts;
    Share explainedBugs;
    Share faint[2];
    forEachResult("gpu-wide", "results",
                  [&](const std::string& kind, const format::Case& testCase, const format::Buffers& outputs) {
                      const Verdict verdict = verdictOn(testCase, outputs);
                      const bool fails = verdict.status() == Status::Fail;
                      INFO(kind, " ", testCase.name, ": ", toString(verdict));
                      if (kind.starts_with("faulty")) {
                          misses[isBfloat16(testCase) ? 1 : 0].add(!fails);
                      } else if (!kind.starts_with("sound-rough")) {
                          alarms.add(!verdict.passed());
                          CHECK(verdict.passed());
                      }
                      if (!verdict.passesUnder.empty()) {
                          CHECK(verdictOn(testCase, outputs, Profile::parse(verdict.passesUnder)).passed());
                      }
                      if (fails && (kind.starts_with("sound-rough") || kind.starts_with("faulty-tf32") ||
                                    kind == "faulty-half-accumulator")) {
                          explainedShortcuts.add(!verdict.passesUnder.empty());
                      } else if (fails && !isShortcut(kind)) {
                          explainedBugs.add(!verdict.passesUnder.empty());
                      }
                  });
    forEachResult("gpu-wide", "faint",
                  [&](const std::string&, const format::Case& testCase, const format::Buffers& outputs) {
                      faint[isBfloat16(testCase) ? 1 : 0].add(verdictOn(testCase, outputs).status() == Status::Fail);
                  });
    alarms.print("sound results do not pass");
    misses[0].print("float32 and float16 faults are missed");
    misses[1].print("bfloat16 faults are missed");
    faint[0].print("faint float32 and float16 faults fail");
    faint[1].print("faint bfloat16 faults fail");
    explainedShortcuts.print("failing shortcuts are explained");
    explainedBugs.print("failing logic bugs are taken for shortcuts");
    CHECK(alarms.whole == 468 + 162);
    CHECK(misses[0].part <= 3);
    CHECK(misses[1].part <= 1);
    CHECK(10 * explainedShortcuts.part >= 9 * explainedShortcuts.whole);
    CHECK(10 * explainedBugs.part <= explainedBugs.whole);
}

TEST_CASE("results shaped after bug reports get the verdicts that they deserve" * doctest::test_suite("shared") *
          doctest::skip()) {
    const fs::path folder = fs::path(SHARED_DIR) / "field";
    std::map<std::string, std::string> deserved;
    std::ifstream table(folder / "verdicts.tsv");
    for (std::string name, statuses; std::getline(table, name, '\t') && std::getline(table, statuses);) {
        deserved[name] = statuses;
    }
    const format::ResultFile results(folder / "results.json");
    for (const format::Case& testCase : format::readCases(folder / "cases.json")) {
        const bool allowsHalf = (testCase.executionFlags & format::allowHalfPrecisionFlag) != 0;
        const Verdict verdict =
            verdictOn(testCase, results.load(testCase)->outputs, Profile::parse(allowsHalf ? "half" : "default"));
        const char* status = verdict.passed() ? "pass" : verdict.status() == Status::Fail ? "fail" : "inconclusive";
        CHECK_MESSAGE(deserved.extract(testCase.name).mapped().find(status) != std::string::npos, testCase.name, ": ",
                      toString(verdict));
    }
    CHECK(deserved.empty());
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
            CHECK(verdict.status() != Status::Fail);
            ++judged;
        }
    }
    fmt::print("{} cases\n", judged);
    CHECK(judged > 0);
}

} // namespace dmlref::test
