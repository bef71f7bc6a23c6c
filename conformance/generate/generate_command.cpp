#include "command/command.h"
#include "command/terminal.h"
#include "format/case_file.h"
#include "format/names.h"
#include "generate/suite.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

constexpr Index mostCases = 100000;
constexpr Index mostElements = Index{1} << 22;
/// Smaller tensors stay in the case file, where people can read them.
constexpr Index npyFromElements = 1 << 14;

class GenerateCommand : public Command {
public:
    std::string summary() const override { return "Write a seeded suite that covers the operator table."; }

    Options options() override {
        return {
            {"--out", &folder_, "Gets a file for each operator, such as GEMM-seed1.json.", "FOLDER", true},
            {"--seed", &suite_.seed, "The same seed gives the same files on every platform.", "N"},
            {"--operator", &names_, "Only this operator, or family such as pooling. May be repeated.", "NAME"},
            {"--count", &suite_.count, "Valid cases per operator, or more where its coverage needs them.", "N"},
            {"--elements", &elements_, "Roughly the most elements that a tensor has.", "N"},
        };
    }

    int run() override {
        require(!folder_.empty(), "--out", "empty", "it must name a folder");
        require(suite_.count >= 0 && suite_.count <= mostCases, "--count", suite_.count, "it must be from 0 to {}",
                mostCases);
        require(elements_ >= 256 && elements_ <= mostElements, "--elements", elements_, "it must be from 256 to {}",
                mostElements);
        suite_.elements = generate::elementsUpTo(elements_);
        const std::vector<const OperatorSchema*> chosen = chosenOperators();

        generate::Coverage coverage;
        Index caseCount = 0;
        ProgressBar progress(std::ssize(chosen));
        for (const OperatorSchema* schema : chosen) {
            throwIfInterrupted();
            progress.begin(schema->name);
            const std::vector<format::Case> cases = generate::generateCases(*schema, suite_, coverage);
            const std::string file = fmt::format("{}-seed{}.json", schema->name, suite_.seed);
            format::writeCases(format::Path(folder_) / file, cases, npyFromElements);
            caseCount += std::ssize(cases);
        }
        print(fmt::format("Wrote {} cases of {} operator{} to {}. They reach:\n{}", caseCount, chosen.size(),
                          chosen.size() == 1 ? "" : "s", printable(folder_), coverage.report()));
        return exitSuccess;
    }

private:
    std::vector<const OperatorSchema*> chosenOperators() const {
        const auto isNamed = [](const OperatorSchema& schema, const std::string& name) {
            return format::operatorNamed(name) == &schema ||
                   format::upperCase(name) == format::upperCase(schema.family);
        };
        for (const std::string& name : names_) {
            const bool isKnown = std::any_of(allOperators().begin(), allOperators().end(),
                                             [&](const OperatorSchema& schema) { return isNamed(schema, name); });
            require(isKnown, "--operator", name, "there is no such operator or family{}",
                    format::didYouMeanOperator(name));
        }
        std::vector<const OperatorSchema*> chosen;
        for (const OperatorSchema& schema : allOperators()) {
            const auto isThis = [&](const std::string& name) { return isNamed(schema, name); };
            if (names_.empty() || std::any_of(names_.begin(), names_.end(), isThis)) {
                chosen.push_back(&schema);
            }
        }
        return chosen;
    }

    generate::Options suite_;
    std::string folder_;
    std::vector<std::string> names_;
    Index elements_ = suite_.elements.back();
};

} // namespace

std::unique_ptr<Command> generateCommand() {
    return std::make_unique<GenerateCommand>();
}

} // namespace dmlref::conformance
