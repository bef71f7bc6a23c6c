#include "localize/part_judge.h"

#include "command/terminal.h"
#include "core/parallel.h"
#include "judging/ask_oracle.h"
#include "oracle/threads.h"

#include <algorithm>
#include <cmath>

namespace dmlref::conformance {
namespace {

/// Each costs a restart, or the wait for a timeout. They are expected only in the search for one.
constexpr Index mostBreakdowns = 3;
constexpr Index mostBreakdownsInSearch = 30;

/// A larger part keeps all threads busy by itself, and several would take too much memory.
constexpr Index mostElementsOnOneThread = 1 << 20;

/// An infinity may stand for any number past the type's range.
bool readsInfinity(const Part& part) {
    for (const std::string& name : part.computedInputs) {
        const format::Buffer& input = part.testCase.inputs.at(name);
        for (Index offset = 0; offset < input.count; ++offset) {
            if (std::isinf(input.at(offset).as<double>())) {
                return true;
            }
        }
    }
    return false;
}

bool hasOnlyValues(const format::Result& result) {
    const auto isWritten = [](const auto& output) { return output.second.ignored.empty(); };
    return result.overruns.empty() && std::all_of(result.outputs.begin(), result.outputs.end(), isWritten);
}

} // namespace

PartJudge::PartJudge(const GraphParts& parts, Judge& judge, Backend* backend, const Outcome& whole)
    : parts_(parts), judge_(judge), backend_(backend), whole_(whole), isWholeSkipped_(whole.status == Status::Skip),
      takesGraphs_(!isWholeSkipped_),
      breakdownsLeft_(whole.failure == Failure::Crash ? mostBreakdownsInSearch : mostBreakdowns) {}

format::Result PartJudge::run(const Part& part) {
    throwIfInterrupted();
    if (backend_ == nullptr || breakdownsLeft_ == 0) {
        return {.unsupported = "not run"};
    }
    try {
        format::Result result = backend_->run(part.testCase);
        breakdownsLeft_ -= failureOf(result.error) == Failure::Wrong ? 0 : 1;
        return result;
    } catch (const format::FormatError& tooLarge) {
        return {.unsupported = tooLarge.what()};
    }
}

Outcome PartJudge::judge(const Part& part, format::Result result) {
    throwIfInterrupted();
    return judge_.judge(part.testCase, std::move(result), backend_ != nullptr && backend_->isReference());
}

void PartJudge::forEachAtOnce(std::span<const Nodes> groups, FunctionRef<void(Index)> body) const {
    std::vector<Index> small;
    for (Index index = 0; index < std::ssize(groups); ++index) {
        // Exact bits come from the one reference device.
        if (judge_.options().exact || parts_.elementsOf(groups[index]) > mostElementsOnOneThread) {
            body(index);
        } else {
            small.push_back(index);
        }
    }
    oracle::onOracleThreads([&] {
        parallelForEach(std::ssize(small), mostElementsOnOneThread, [&](Index position) { body(small[position]); });
    });
}

Outcome PartJudge::checkAlone(Index node, const Values& inputs, Values& outputs) {
    const Part lone = parts_.loneOperator(node, inputs);
    std::optional<Values> computed;
    format::Result result;
    if (takesGraphs_) {
        const Part graph = parts_.fusable({node}, inputs);
        const format::Result ofGraph = run(graph);
        if ((computed = graph.valuesIn(ofGraph))) {
            result = lone.resultFrom(*computed);
            result.overruns = ofGraph.overruns;
        }
    }
    if (!computed) {
        result = run(lone);
        computed = lone.valuesIn(result);
        takesGraphs_ = takesGraphs_ && !computed;
    }
    if (computed) {
        outputs.merge(*computed);
    }
    return judge(lone, std::move(result));
}

Outcome PartJudge::judgeWithWiderInputs(const Part& part, const format::Result& result, std::optional<Outcome> plain) {
    if (!judge_.options().exact && !part.computedInputs.empty() && hasOnlyValues(result)) {
        Outcome outcome = Outcome::of(part.testCase);
        outcome.record(askOracle(part.testCase, result.outputs, judge_.profile(), part.computedInputs), "");
        outcome.arithmetic = outcome.verdict.arithmetic;
        if (outcome.status == Status::Fail && !whole_.verdict.overflowingNode.empty() && readsInfinity(part)) {
            outcome.skip("an input has overflowed");
        }
        if (outcome.status != Status::Fail) {
            keepsValuesWider_ = true;
            return outcome;
        }
    }
    return plain ? std::move(*plain) : judge(part, result);
}

bool PartJudge::isFault(const Outcome& outcome) const {
    return outcome.status == Status::Fail && outcome.failure != Failure::NoResult &&
           (isWholeSkipped_ || outcome.backendError == whole_.backendError);
}

} // namespace dmlref::conformance
