#include "reports/html/parts.h"

#include <algorithm>
#include <cmath>

namespace dmlref::conformance::html {
namespace {

struct Shade {
    float upTo;
    const char* colour;
    const char* label;
};

/// Cool within the bound, warm past it.
constexpr Shade shades[] = {{0.1F, "#f4f7fb", "to 0.1"}, {1, "#a9c7e8", "to 1"},     {2, "#f7c548", "to 2"},
                            {10, "#ee8434", "to 10"},    {100, "#cf2e24", "to 100"}, {INFINITY, "#5c0f24", "more"}};

/// At the start, the middle and the end of some axes, whose coordinates they give.
std::string ticks(const std::vector<Index>& sizes, Index room) {
    const Dims dims(sizes);
    const Index count = dims.product();
    std::string html;
    for (const Index position : count == 1     ? std::vector<Index>{0}
                                : count < room ? std::vector<Index>{0, count - 1}
                                               : std::vector<Index>{0, (count - 1) / 2, count - 1}) {
        html += fmt::format("<span>{}</span>",
                            sizes.size() > 1 ? toString(coordinatesOf(position, dims)) : std::to_string(position));
    }
    return html;
}

} // namespace

std::string heatMap(const HeatMap& map, const oracle::TensorVerdict& tensor) {
    if (map.cells.empty()) {
        return "";
    }
    const auto shadeAt = [&](Index row, Index column) {
        const float value = map.cells[row * map.columns + column];
        return std::find_if(shades, std::end(shades) - 1, [&](const Shade& shade) { return value <= shade.upTo; }) -
               shades;
    };
    // One path per shade, and one stroke per run of it, keep a page with thousands of failures small.
    std::string paths[std::size(shades)];
    for (Index row = 0; row < map.rows; ++row) {
        for (Index column = 0, end = 0; column < map.columns; column = end) {
            while (end < map.columns && shadeAt(row, end) == shadeAt(row, column)) {
                ++end;
            }
            paths[shadeAt(row, column)] += fmt::format("M{} {}.5H{}", column, row, end);
        }
    }
    std::string strokes;
    std::string legend;
    for (std::size_t index = 0; index < std::size(shades); ++index) {
        if (!paths[index].empty()) {
            strokes += fmt::format(R"(<path stroke="{}" d="{}"/>)", shades[index].colour, paths[index]);
        }
        legend += fmt::format(R"(<i style="background:{}"></i>{})", shades[index].colour, shades[index].label);
    }
    constexpr Index leastForMiddleTick = 7;
    const std::vector<Index> down(tensor.sizes.begin(), tensor.sizes.begin() + map.axis);
    const std::string rows = map.rows == 1   ? ""
                             : map.axis == 1 ? ", axis 0 down"
                                             : fmt::format(", axes 0 to {} down", map.axis - 1);
    return fmt::format(
        R"(<figure><div class="map"><div class="down">{}</div><svg role="img" aria-label="heat map" width="{}" )"
        R"(height="{}" viewBox="0 0 {} {}" preserveAspectRatio="none">{}</svg><div class="across">{}</div></div>)"
        "<figcaption>{} {}: axis {} across{}{}. Error over bound:{}</figcaption></figure>",
        map.rows == 1 ? "" : ticks(down, leastForMiddleTick), map.columns * std::clamp<Index>(768 / map.columns, 8, 24),
        map.rows * std::clamp<Index>(240 / map.rows, 5, 24), map.columns, map.rows, strokes,
        ticks({tensor.sizes[map.axis]}, leastForMiddleTick), escapedMarkup(tensor.name), toString(tensor.sizes),
        map.axis, rows, std::ssize(map.cells) < tensor.elements ? "; a cell has the worst of its block" : "", legend);
}

} // namespace dmlref::conformance::html
