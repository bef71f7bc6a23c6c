#include "reports/html/parts.h"

#include <algorithm>

namespace dmlref::conformance::html {

std::string errorTrace(const Localization& localization) {
    const std::vector<NodeError>& trace = localization.trace;
    if (trace.empty()) {
        return "";
    }
    constexpr Index mostBars = 96;
    constexpr Index height = 120;
    const Index count = std::ssize(trace);
    const Index bars = std::min(count, mostBars);
    std::string shapes;
    for (Index bar = 0; bar < bars; ++bar) {
        const NodeError& node = *std::max_element(
            trace.begin() + bar * count / bars, trace.begin() + (bar + 1) * count / bars, [](auto& a, auto& b) {
                return std::pair(a.isFirstFailing, a.error) < std::pair(b.isFirstFailing, b.error);
            });
        const double top = std::min<double>(height - 2, height * (1 - chartHeightOf(node.error)));
        shapes += fmt::format(R"(<path fill="{}" d="M{} {:.0f}h.9V{}h-.9"><title>{} ({}): {:.1e}</title></path>)",
                              node.isFirstFailing ? "#cf2e24" : "#a9c7e8", bar, top, height, escapedMarkup(node.name),
                              node.operatorName, node.error);
    }
    return fmt::format(
        R"(<figure><div class="map"><div class="down"><span>1</span><span>1e-4</span><span>1e-8</span></div>)"
        R"(<svg role="img" aria-label="error along the graph" width="{0}" height="{1}" viewBox="0 0 {2} {1}" )"
        R"(preserveAspectRatio="none">{3}</svg><div class="across"><span>{4}</span><span>{5}</span></div></div>)"
        "<figcaption>Relative error along the graph, in order of execution{6}.{7}</figcaption></figure>",
        std::clamp<Index>(bars * 24, 240, 768), height, bars, shapes, escapedMarkup(trace.front().name),
        escapedMarkup(trace.back().name), bars < count ? "; a bar has the worst of its nodes" : "",
        localization.firstFailingNode
            ? R"(<i style="background:#cf2e24"></i>)" + escapedMarkup(*localization.firstFailingNode)
            : "");
}

} // namespace dmlref::conformance::html
