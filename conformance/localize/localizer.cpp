#include "localize/localizer.h"

#include "command/terminal.h"
#include "core/number_format.h"
#include "format/graph_json.h"
#include "localize/bisect.h"
#include "localize/node_verdicts.h"
#include "localize/part_judge.h"
#include "simd/transfer.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dmlref::conformance {
namespace {

using format::Case;
using format::Result;
using Method = Localization::Method;

/// Runs of this many nodes, each starting in the middle of the last, hold every fusion of half as many.
constexpr Index nodesInRun = 16;
/// With more nodes between the values that a result shows, the limits say little.
constexpr Index mostHiddenNodes = 32;
constexpr Index mostNodesAtOnce = 128;
constexpr Index mostBisections = 400;

constexpr std::string_view onlyTogether =
    "is right alone, and wrong in a graph, as with fusion or memory reuse; the smallest that fails is";

bool agree(const Values& some, const Values& all) {
    return std::all_of(some.begin(), some.end(), [&](const auto& value) {
        return all.contains(value.first) && all.at(value.first) == value.second;
    });
}

constexpr auto everything = [](GraphSource) { return true; };

/// Whether nothing but the oracle's limits can count against a result.
bool hasOnlyValuesToJudge(const Case& testCase, const Result& result) {
    const auto isWritten = [&](const GraphOutput& output) {
        return result.outputs.contains(output.name) && result.outputs.at(output.name).ignored.empty();
    };
    return testCase.expected.empty() && result.error.empty() && result.unsupported.empty() && result.overruns.empty() &&
           std::all_of(testCase.graph->outputs.begin(), testCase.graph->outputs.end(), isWritten);
}

/// How much of its type's range the largest float takes. Infinite for a NaN.
double shareOfRange(const Values& values) {
    double share = 0;
    for (const auto& value : values) {
        if (const format::Buffer& buffer = value.second; isFloat(buffer.type)) {
            const auto sizes = simd::readAll<double>(Tensor::over(buffer.bytes.data(), buffer.type, {buffer.count}));
            simd::apply(simd::Unary::Abs, sizes);
            const double largest = std::isnan(simd::sum(sizes)) ? INFINITY : simd::maximum(sizes);
            share = std::max(share, largest / formatOf(buffer.type).largest);
        }
    }
    return share;
}

class GraphSearch {
public:
    /// Without `whole`, the graph is judged from end to end only if its nodes leave the verdict open.
    GraphSearch(const Case& testCase, const Result& result, std::optional<Outcome> whole, Judge& judge,
                Backend* backend)
        : case_(testCase), result_(result), isWholeJudged_(whole.has_value()),
          whole_(whole ? std::move(*whole) : Outcome::of(testCase)), parts_(testCase),
          judge_(parts_, judge, backend, whole_), hasBackend_(backend != nullptr), verdicts_(parts_, whole_) {}

    Finding run() {
        readOwnValues();
        const bool isExposed = own_ && expose();
        // The limits from end to end cost the most, and say the least. They do name an overflow in the model.
        if (!isWholeJudged_ && overflowsInReference()) {
            judgeWhole();
        }
        if (isExposed) {
            judgeInGraph();
        } else if (hasBackend_) {
            judgeAlone();
        } else {
            judgeWhole();
            return {whole_};
        }
        const bool isShownRun = own_ && agree(*own_, shown_);
        if (!verdicts_.hasBlamed() && own_ && hasBackend_ && !isShownRun) {
            judgeFusions();
        }
        const bool nodesPass = !verdicts_.hasBlamed() && isShownRun && verdicts_.allPass();
        if (!verdicts_.hasBlamed() && (!nodesPass || verdicts_.anyEstimated())) {
            judgeWhole();
        }
        if (nodesPass && whole_.status == Status::Pass) {
            verdicts_.passByNodes(false);
        }
        if (!verdicts_.hasBlamed() && verdicts_.isAmiss()) {
            settleWhole();
        }
        if (verdicts_.isAmiss()) {
            verdicts_.trace(fusedValues_                 ? *fusedValues_
                            : method_ == Method::InGraph ? shown_
                                                         : aloneValues_,
                            reference());
        }
        return {verdicts_.finish(method_), std::move(culprits_)};
    }

private:
    void judgeWhole() {
        if (!std::exchange(isWholeJudged_, true)) {
            whole_ = judge_.judge(parts_.whole(), result_);
            verdicts_.adoptWhole();
        }
    }

    const Values& reference() {
        if (!reference_) {
            reference_ = referenceValues(case_);
        }
        return *reference_;
    }

    /// The reference runs only if the backend's values leave that open. One that saturates shows the largest number.
    bool overflowsInReference() {
        return !(holdsAll(shown_) && shareOfRange(shown_) < 1) && shareOfRange(reference()) > 1;
    }

    /// What the parts are fed.
    const Values& inputs() { return method_ == Method::InGraph ? shown_ : reference(); }

    void readOwnValues() {
        if (whole_.status == Status::Skip || !result_.error.empty()) {
            return;
        }
        own_.emplace();
        for (const auto& [name, source] : parts_.graph().outputs) {
            own_->emplace(*source, result_.outputs.at(name));
        }
        for (const auto& [name, source] : format::intermediatesOf(parts_.graph())) {
            if (result_.outputs.contains(name)) {
                own_->emplace(source, result_.outputs.at(name));
            }
        }
    }

    bool holdsAll(const Values& held) const {
        return std::all_of(parts_.operators().begin(), parts_.operators().end(), [&](Index node) {
            const std::vector<GraphSource> values = parts_.outputsOf(node);
            return std::all_of(values.begin(), values.end(), [&](GraphSource value) { return held.contains(value); });
        });
    }

    /// Gets intermediate values that the backend computed within the graph.
    bool expose() {
        const bool hasAll = holdsAll(*own_);
        if (hasAll || !hasBackend_) {
            shown_ = *own_;
            const auto isRead = [&](const auto& value) { return parts_.isRead(value.first); };
            return hasAll || std::any_of(shown_.begin(), shown_.end(), isRead);
        }
        const Part exposed = parts_.exposed();
        Result result = judge_.run(exposed);
        const std::vector<std::string> overruns = result.overruns;
        std::optional<Values> values = exposed.valuesIn(std::move(result));
        if (!values) {
            return false;
        }
        shown_ = std::move(*values);
        for (const std::string& name : overruns) {
            if (exposed.outputs.contains(name)) {
                overrunning_.insert(exposed.outputs.at(name).node);
            }
        }
        return true;
    }

    /// The node with the hidden ones before it, if its value is shown and they can be judged together.
    Nodes coneOf(Index node) const {
        const auto isHidden = [&](GraphSource value) { return !shown_.contains(value); };
        const auto hidesCache = [&](Index member) {
            const std::vector<GraphSource> values = parts_.outputsOf(member);
            return std::any_of(values.begin(), values.end(),
                               [&](GraphSource value) { return isHidden(value) && parts_.isCache(value); });
        };
        const std::vector<GraphSource> values = parts_.outputsOf(node);
        if (std::all_of(values.begin(), values.end(), isHidden)) {
            return {};
        }
        Nodes cone = parts_.coneOf(node, isHidden, mostHiddenNodes);
        return std::any_of(cone.begin(), cone.end(), hidesCache) ? Nodes() : cone;
    }

    /// Batches grow, so that little is judged in vain after a fault.
    void judgeInGraph() {
        const Nodes& all = parts_.operators();
        for (Index first = 0; first < std::ssize(all) && !verdicts_.hasBlamed();) {
            const Index count = std::min({1 + first / 2, mostNodesAtOnce, std::ssize(all) - first});
            std::vector<Nodes> cones;
            for (const Index node : std::span(all).subspan(first, count)) {
                if (Nodes cone = coneOf(node); !cone.empty()) {
                    cones.push_back(std::move(cone));
                }
            }
            std::vector<std::optional<Outcome>> outcomes = judgePlainly(cones);
            for (std::size_t index = 0; index < cones.size() && !verdicts_.hasBlamed(); ++index) {
                settleCone(cones[index], std::move(outcomes[index]));
            }
            first += count;
        }
    }

    /// A cone as a case, and what the backend made of it within the graph.
    std::pair<Part, Result> shownPart(const Nodes& cone) const {
        const Index node = cone.back();
        const auto isShown = [&](GraphSource value) { return shown_.contains(value); };
        const std::vector<GraphSource> values = parts_.outputsOf(node);
        Part part = cone.size() == 1 && std::all_of(values.begin(), values.end(), isShown)
                        ? parts_.loneOperator(node, shown_)
                        : parts_.subgraph(cone, shown_, isShown);
        Result result = part.resultFrom(shown_);
        if (overrunning_.contains(node)) {
            result.overruns.push_back("of " + parts_.graph().labelOf(node));
        }
        return {std::move(part), std::move(result)};
    }

    /// Where values are kept wider this would mostly fail, and a failure is slow to explain: then there are no
    /// outcomes.
    std::vector<std::optional<Outcome>> judgePlainly(const std::vector<Nodes>& cones) {
        std::vector<std::optional<Outcome>> outcomes(cones.size());
        judge_.forEachAtOnce(judge_.keepsValuesWider() ? std::span<const Nodes>() : cones, [&](Index index) {
            auto [part, result] = shownPart(cones[index]);
            outcomes[index] = judge_.judge(part, std::move(result));
        });
        return outcomes;
    }

    void settleCone(const Nodes& cone, std::optional<Outcome> plain) {
        if (plain && plain->status != Status::Fail) {
            return verdicts_.record(cone, *plain);
        }
        const Index node = cone.back();
        const auto [part, result] = shownPart(cone);
        Values alone;
        Outcome outcome = hasBackend_ ? judge_.checkAlone(node, shown_, alone) : Outcome{.status = Status::Skip};
        if (judge_.isFault(outcome)) {
            return blameNode(node, std::move(outcome));
        }
        const bool passesAlone = outcome.status == Status::Pass;
        if (!passesAlone || !agree(alone, shown_) || !result.overruns.empty()) {
            outcome = judge_.judgeWithWiderInputs(part, result, std::move(plain));
        }
        if (outcome.status != Status::Fail) {
            verdicts_.record(cone, outcome);
        } else if (passesAlone) {
            bisectExposed(node, std::move(outcome));
        } else if (cone.size() == 1) {
            blameNode(node, std::move(outcome));
        } else {
            verdicts_.blame(node, cone, "is the first with a wrong value, and the result shows no other within",
                            std::move(outcome));
        }
    }

    void judgeAlone() {
        method_ = Method::Alone;
        for (const Index node : parts_.operators()) {
            Outcome outcome = judge_.checkAlone(node, reference(), aloneValues_);
            if (judge_.isFault(outcome)) {
                return blameNode(node, std::move(outcome));
            }
            verdicts_.record({node}, outcome);
        }
    }

    /// Feeds each node alone with what the backend made of the earlier ones, which gives one sound run of the graph.
    bool chainAlone() {
        return std::all_of(parts_.operators().begin(), parts_.operators().end(),
                           [&](Index node) { return judge_.checkAlone(node, shown_, shown_).status == Status::Pass; });
    }

    /// Showing a value keeps a backend from fusing across it, and the limits of a whole graph are too wide to show a
    /// small fault. So this runs each node with its producers, then longer runs of nodes, with nothing shown within.
    void judgeFusions() {
        const Nodes& all = parts_.operators();
        std::vector<Nodes> groups;
        for (const Index node : all) {
            groups.push_back(parts_.withProducers(node));
        }
        for (Index start = 0; start == 0 || start + nodesInRun / 2 < std::ssize(all); start += nodesInRun / 2) {
            groups.emplace_back(all.begin() + start, all.begin() + std::min(start + nodesInRun, std::ssize(all)));
        }
        for (const Nodes& group : groups) {
            if (group.size() == 1) {
                continue;
            }
            const Part part = parts_.fusable(group, inputs());
            Result result = judge_.run(part);
            const std::optional<Values> values = part.valuesIn(result);
            if (values && !agree(*values, shown_) && judge_.isFault(judge_.judge(part, std::move(result))) &&
                bisectFused(group)) {
                return;
            }
        }
    }

    /// For a graph that does not pass from end to end, although no fault has been found in it.
    void settleWhole() {
        if (own_ && verdicts_.allPass() && isVouchedFor()) {
            verdicts_.passByNodes(!agree(*own_, shown_));
        } else if (hasBackend_ && (whole_.status == Status::Fail || verdicts_.allPass()) &&
                   !(own_ && agree(*own_, shown_))) {
            bisectFused(parts_.operators());
        }
    }

    /// Whether the result is that of a run in which every node passed; or, where the limits from end to end prove
    /// nothing, about as near to the reference as such a run.
    bool isVouchedFor() {
        const bool isRigorous = whole_.status == Status::Fail && !whole_.verdict.estimated;
        if (!result_.overruns.empty() || !whole_.verdict.overflowingNode.empty() ||
            (isRigorous && verdicts_.anyEstimated()) ||
            (!case_.expected.empty() && judge_.judge(parts_.whole(), result_).status == Status::Pass) ||
            (method_ == Method::Alone && !chainAlone())) {
            return false;
        }
        return std::all_of(own_->begin(), own_->end(), [&](const auto& value) {
            constexpr double scatter = 3;
            constexpr double farOff = 0.5;
            const auto& [source, actual] = value;
            return actual == shown_.at(source) ||
                   (!isRigorous &&
                    relativeError(actual, reference().at(source)) <=
                        std::min(farOff, scatter * relativeError(shown_.at(source), reference().at(source))));
        });
    }

    /// Returns whether a part was found that fails.
    bool bisectFused(const Nodes& suspects) {
        const auto check = [&](const Nodes& nodes) { return judge_.check(parts_.fusable(nodes, inputs())); };
        // A fault can hide in limits that are too wide, until enough is cut away.
        const bool followsDoubt = whole_.status == Status::Inconclusive && suspects.size() == parts_.operators().size();
        std::optional<Outcome> failure;
        const auto stillFails = [&](const Nodes& nodes) {
            Outcome outcome = check(nodes);
            if (!judge_.isFault(outcome)) {
                return followsDoubt && !failure && outcome.status == Status::Inconclusive;
            }
            failure = std::move(outcome);
            return true;
        };
        const Nodes smallest = bisect(suspects, stillFails, mostBisections);
        if (!failure && (!stillFails(smallest) || !failure)) {
            return false;
        }
        culprits_.push_back(parts_.fusable(smallest, inputs()).testCase);
        verdicts_.blame(smallest.back(), smallest, onlyTogether, std::move(*failure));
        if (method_ == Method::InGraph) {
            rerunWithFused(smallest);
        }
        return true;
    }

    /// The values that are shown lack the fault. For the trace, runs the graph again with these nodes free to fuse.
    void rerunWithFused(const Nodes& fused) {
        std::set<GraphSource> ends;
        for (const auto& output : parts_.fusable(fused, shown_).outputs) {
            ends.insert(output.second);
        }
        const Part part = parts_.subgraph(parts_.operators(), shown_, [&](GraphSource value) {
            return ends.contains(value) || std::count(fused.begin(), fused.end(), value.node) == 0;
        });
        fusedValues_ = part.valuesIn(judge_.run(part));
    }

    /// For a node that is right alone, and wrong within the graph even where all values are shown.
    void bisectExposed(Index node, Outcome failure) {
        const auto stillFails = [&](const Nodes& nodes) {
            if (std::count(nodes.begin(), nodes.end(), node) == 0) {
                return false;
            }
            const Part part = parts_.subgraph(nodes, shown_, everything);
            std::optional<Values> values = part.valuesIn(judge_.run(part));
            if (!values) {
                return false;
            }
            for (const std::optional<GraphSource>& source : parts_.graph().nodes[node].inputs) {
                if (source && shown_.contains(*source)) {
                    values->emplace(*source, shown_.at(*source));
                }
            }
            const Part lone = parts_.loneOperator(node, *values);
            const Result result = lone.resultFrom(*values);
            Outcome plain = judge_.judge(lone, result);
            return judge_.isFault(plain) && judge_.isFault(judge_.judgeWithWiderInputs(lone, result, plain));
        };
        const Nodes smallest = bisect(parts_.operators(), stillFails, mostBisections);
        culprits_.push_back(parts_.subgraph(smallest, shown_, everything).testCase);
        verdicts_.blame(node, smallest, onlyTogether, std::move(failure));
    }

    void blameNode(Index node, Outcome failure) {
        if (hasBackend_) {
            culprits_ = {parts_.loneOperator(node, inputs()).testCase, parts_.fusable({node}, inputs()).testCase};
        }
        verdicts_.blame(node, std::move(failure));
    }

    const Case& case_;
    const Result& result_;
    bool isWholeJudged_;
    Outcome whole_;
    const GraphParts parts_;
    PartJudge judge_;
    const bool hasBackend_;
    NodeVerdicts verdicts_;

    /// In the result under test, if it has outputs.
    std::optional<Values> own_;
    /// Of one run in which each node read the values that are here.
    Values shown_;
    /// Of each node alone, on the reference's inputs.
    Values aloneValues_;
    std::optional<Values> fusedValues_;
    std::optional<Values> reference_;
    std::set<Index> overrunning_;

    Method method_ = Method::InGraph;
    std::vector<Case> culprits_;
};

} // namespace

Finding judgeAndLocalize(const Case& testCase, Result result, Judge& judge, Backend* backend) {
    const bool isFromReference = backend != nullptr && backend->isReference();
    if (!testCase.graph || !testCase.error.empty()) {
        return {judge.judge(testCase, std::move(result), isFromReference)};
    }
    if (hasOnlyValuesToJudge(testCase, result) && !judge.options().exact &&
        (backend != nullptr || result.outputs.size() > testCase.graph->outputs.size())) {
        requireValidGraph(testCase);
        return GraphSearch(testCase, result, std::nullopt, judge, backend).run();
    }
    const Outcome whole = judge.judge(testCase, result, isFromReference);
    if (whole.failure == Failure::NoResult) {
        return {whole};
    }
    const auto search = [&] {
        requireInputs(testCase);
        return GraphSearch(testCase, result, whole, judge, backend).run();
    };
    if (whole.status != Status::Skip && result.error.empty()) {
        return search();
    }
    // A graph that was refused or skipped may be invalid, or lack its data.
    try {
        return search();
    } catch (const InvalidArgument&) {
        return {whole};
    } catch (const format::FormatError&) {
        return {whole};
    }
}

Result runWithIntermediates(const Case& testCase, Backend& backend) {
    Result result = backend.run(testCase);
    if (!testCase.graph || result.outputs.empty()) {
        return result;
    }
    const GraphParts parts(testCase);
    const Part exposed = parts.exposed();
    Result all = backend.run(exposed.testCase);
    const std::optional<Values> values = exposed.valuesIn(all);
    if (!values) {
        warn(fmt::format("{}: no intermediates: {}{}", testCase.name, all.unsupported, describeError(all)));
        return result;
    }
    for (const auto& [name, source] : exposed.outputs) {
        if (!result.outputs.contains(name)) {
            all.outputs.erase(name);
            all.outputs.emplace(testCase.graph->nameOf(source), values->at(source));
        }
    }
    return all;
}

} // namespace dmlref::conformance
