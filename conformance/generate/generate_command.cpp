#include "command/command.h"
#include "command/terminal.h"
#include "format/names.h"
#include "format/suite_file.h"
#include "generate/graphs/graphs.h"
#include "generate/sized.h"
#include "generate/suite.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

constexpr Index mostCases = 100000;
constexpr Index mostElements = Index{1} << 22;
/// Smaller tensors stay in the case file, where people can read them.
constexpr Index npyFromElements = 1 << 14;
/// A whole suite has so many middling tensors that their text would double its size.
constexpr Index npyFromElementsWithSizes = 1 << 11;
constexpr Index usualElements = 1024;

DataType typeNamed(const std::string& name) {
    std::vector<std::string> names;
    for (auto type = DataType::Float32; bitsOf(type) != 0; type = static_cast<DataType>(static_cast<int>(type) + 1)) {
        if (format::upperCase(name) == toString(type)) {
            return type;
        }
        names.push_back(toString(type));
    }
    refuse("--type", '"' + name + '"', "it must be one of {}", format::joined(names));
}

class GenerateCommand : public Command {
public:
    std::string summary() const override {
        return "Write a seeded suite that covers the operator table, at small and large sizes.";
    }

    Options options() override {
        return {
            {"--out", &folder_, "Gets a file for each operator, such as GEMM-seed1.json.", "FOLDER", true},
            {"--seed", &suite_.seed, "The same seed gives the same files on every platform.", "N"},
            {"--operator", &names_, "Only this operator, a family such as pooling, or GRAPH. May be repeated.", "NAME"},
            {"--quick", &isQuick_,
             "Only the small random cases: no long dimensions, no shapes of real models, no graphs."},
            {"--count", &suite_.count, "Random cases per operator, or more where its coverage needs them.", "N"},
            {"--elements", &elements_,
             "Roughly the most elements that a tensor has. Without it, random cases have 1024.", "N"},
            {"--type", &typeNames_,
             "Only cases whose tensors all have these types: FLOAT32,UINT32. BFLOAT16 and the FLOAT8 types come only "
             "on request. May be repeated.",
             "TYPES"},
            {"--mixed-types", &suite_.scope.mixesTypes, "Products whose tensors differ in type. Float8 implies it."},
            {"--min-rank", &suite_.scope.minRank, "Only tensors of at least this rank.", "N"},
            {"--max-rank", &suite_.scope.maxRank, "Only tensors of at most this rank.", "N"},
            {"--no-strides", &lacks_.strides, "Only packed tensors."},
            {"--no-fusion", &lacks_.fusion, "No FusedActivation and no ScaleBias."},
            {"--no-bindings", &lacks_.bindings, "No binding offsets, in-place bindings or OWNED_BY_DML inputs."},
            {"--no-invalid", &lacks_.invalidDescs, "No invalid descs."},
        };
    }

    int run() override {
        require(!folder_.empty(), "--out", "empty", "it must name a folder");
        require(suite_.count >= 0 && suite_.count <= mostCases, "--count", suite_.count, "it must be from 0 to {}",
                mostCases);
        require(elements_ == 0 || (elements_ >= 256 && elements_ <= mostElements), "--elements", elements_,
                "it must be from 256 to {}", mostElements);
        suite_.elements = generate::elementsUpTo(elements_ == 0 ? usualElements : elements_);
        readScope();
        const std::vector<const OperatorSchema*> chosen = chosenOperators();

        generate::Coverage coverage;
        Index caseCount = 0;
        std::vector<std::string> leftOut;
        ProgressBar progress(std::ssize(chosen));
        for (const OperatorSchema* schema : chosen) {
            throwIfInterrupted();
            progress.begin(schema->name);
            const std::vector<format::Case> cases = casesOf(*schema, coverage);
            if (cases.empty()) {
                leftOut.emplace_back(schema->name);
                continue;
            }
            write(schema->name, cases);
            caseCount += std::ssize(cases);
        }
        const std::size_t operatorCount = chosen.size() - leftOut.size();
        const Index graphCount = wantsGraphs() ? writeGraphs() : 0;
        if (wantsGraphs() && graphCount == 0) {
            leftOut.emplace_back("GRAPH");
        }
        if (!leftOut.empty()) {
            warn("these types and ranks leave no case of " + format::joined(leftOut));
        }
        if (graphCount > 0) {
            print(fmt::format("Wrote {} graphs to {}.\n", graphCount, printable(folder_)));
        }
        if (caseCount == 0) {
            return graphCount > 0 ? exitSuccess : exitTrouble;
        }
        print(fmt::format("Wrote {} cases of {} operator{} to {}. They reach:\n{}", caseCount, operatorCount,
                          operatorCount == 1 ? "" : "s", printable(folder_), coverage.report()));
        return exitSuccess;
    }

private:
    static bool meansGraphs(const std::string& name) { return format::upperCase(name) == "GRAPH"; }

    bool wantsGraphs() const {
        return names_.empty() ? !isQuick_ : std::any_of(names_.begin(), names_.end(), meansGraphs);
    }

    void write(std::string_view subject, std::span<const format::Case> cases) const {
        const format::Path folder(folder_);
        format::writeSuiteFile(
            folder / fmt::format("{}-seed{}.json", subject, suite_.seed), cases,
            {folder / fmt::format("seed{}.json", suite_.seed), isQuick_ ? npyFromElements : npyFromElementsWithSizes});
    }

    Index writeGraphs() const {
        const std::vector<format::Case> graphs = generate::generateGraphs(suite_.seed, suite_.count, suite_.scope);
        if (!graphs.empty()) {
            write("GRAPH", graphs);
        }
        return std::ssize(graphs);
    }

    std::vector<format::Case> casesOf(const OperatorSchema& schema, generate::Coverage& coverage) const {
        std::vector<format::Case> cases = generate::generateCases(schema, suite_, coverage);
        if (!isQuick_) {
            generate::Scope scope = suite_.scope;
            scope.maxElements = elements_ == 0 ? scope.maxElements : 2 * elements_;
            for (format::Case& sized : generate::generateSizedCases(schema, suite_.seed, scope, coverage)) {
                cases.push_back(std::move(sized));
            }
        }
        return cases;
    }

    void readScope() {
        generate::Scope& scope = suite_.scope;
        const Index highest = generate::Scope().maxRank;
        require(scope.maxRank >= 1 && scope.maxRank <= highest, "--max-rank", scope.maxRank, "it must be from 1 to {}",
                highest);
        require(scope.minRank >= 1 && scope.minRank <= scope.maxRank, "--min-rank", scope.minRank,
                "it must be from 1 to {}", scope.maxRank);
        for (const std::string& list : typeNames_) {
            for (std::size_t start = 0; start <= list.size();) {
                const std::size_t end = std::min(list.find(',', start), list.size());
                scope.types |= typeSet({typeNamed(list.substr(start, end - start))});
                start = end + 1;
            }
        }
        scope.mixesTypes |= (scope.types & typeSet({DataType::Float8E4m3fn, DataType::Float8E5m2})) != 0;
        scope.strides = !lacks_.strides;
        scope.fusion = !lacks_.fusion;
        scope.bindings = !lacks_.bindings;
        scope.invalidDescs = !lacks_.invalidDescs;
    }

    std::vector<const OperatorSchema*> chosenOperators() const {
        const auto isNamed = [](const OperatorSchema& schema, const std::string& name) {
            return format::operatorNamed(name) == &schema ||
                   format::upperCase(name) == format::upperCase(schema.family);
        };
        for (const std::string& name : names_) {
            const bool isKnown = std::any_of(allOperators().begin(), allOperators().end(),
                                             [&](const OperatorSchema& schema) { return isNamed(schema, name); });
            require(isKnown || meansGraphs(name), "--operator", name, "there is no such operator or family{}",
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
    std::vector<std::string> typeNames_;
    /// 0 when not given.
    Index elements_ = 0;
    bool isQuick_ = false;
    struct {
        bool strides = false;
        bool fusion = false;
        bool bindings = false;
        bool invalidDescs = false;
    } lacks_;
};

} // namespace

std::unique_ptr<Command> generateCommand() {
    return std::make_unique<GenerateCommand>();
}

} // namespace dmlref::conformance
