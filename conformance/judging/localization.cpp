#include "judging/localization.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace dmlref::conformance {
namespace {

constexpr std::size_t mostRows = 10;

/// The ends, the failing node with its neighbours, then those at which the error rises most.
std::set<Index> tellingRows(const std::vector<NodeError>& trace) {
    const Index last = std::ssize(trace) - 1;
    std::set<Index> rows = {0, last};
    std::vector<double> rises;
    for (Index row = 0; row <= last; ++row) {
        if (trace[row].isFirstFailing) {
            rows.insert({std::max<Index>(0, row - 1), row, std::min(last, row + 1)});
        }
        rises.push_back(chartHeightOf(trace[row].error) - (row == 0 ? 0 : chartHeightOf(trace[row - 1].error)));
    }
    std::vector<Index> byRise(trace.size());
    std::iota(byRise.begin(), byRise.end(), 0);
    std::stable_sort(byRise.begin(), byRise.end(), [&](Index a, Index b) { return rises[a] > rises[b]; });
    for (auto row = byRise.begin(); row != byRise.end() && rows.size() < mostRows; ++row) {
        rows.insert(*row);
    }
    return rows;
}

} // namespace

const char* nameOf(Localization::Method method) {
    return method == Localization::Method::InGraph ? "in-graph" : "alone";
}

double chartHeightOf(double error) {
    constexpr double decades = 8;
    return std::clamp(1 + std::log10(error) / decades, 0.0, 1.0);
}

std::string traceText(const Localization& localization) {
    const std::vector<NodeError>& trace = localization.trace;
    if (trace.empty()) {
        return "";
    }
    constexpr std::size_t barLength = 16;
    std::string text = fmt::format("Error along the graph ({}):\n  {:>5}  {:<{}}  {:>9}  node\n",
                                   localization.method == Localization::Method::InGraph
                                       ? "against the reference, and each node's own against its limit"
                                       : "of each node alone, on the reference's inputs",
                                   "step", "relative error", barLength + 9, "own/limit");
    for (const Index row : tellingRows(trace)) {
        const NodeError& node = trace[row];
        text += fmt::format("{} {:>5}  {:<8.1e} {:<{}}  {:>9}  {} ({})\n", node.isFirstFailing ? '>' : ' ', row + 1,
                            node.error, std::string(std::lround(chartHeightOf(node.error) * barLength), '#'), barLength,
                            node.errorOverBound ? fmt::format("{:.3g}", *node.errorOverBound) : "", node.name,
                            node.operatorName);
    }
    return text;
}

} // namespace dmlref::conformance
