#include "reports/report.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace dmlref::conformance {
namespace {

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 76rem; margin: 2rem auto;
       padding: 0 1rem; }
h1 { font-size: 1.5rem; margin: 0; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
h3 { font-size: 1rem; margin: 0; overflow-wrap: anywhere; }
.quiet, figcaption { color: #566072; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { border: 1px solid #e0e4ea; padding: 2px 8px; text-align: center; }
th { font-weight: 500; }
thead th { position: sticky; top: 0; background: #f2f4f7; }
tbody th, td.text { text-align: left; overflow-wrap: anywhere; }
td.pass { background: #e2f3e6; color: #17602b; }
td.skip { background: #eef0f3; color: #566072; }
td.fail { background: #b3261e; }
td.fail a { color: #fff; font-weight: 600; display: block; }
section { border: 1px solid #e0e4ea; border-left: 4px solid #b3261e; padding: .75rem 1rem; margin: .75rem 0; }
section.known { border-left-color: #8a93a3; }
section:target { background: #fff9e8; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; font-size: 13px; margin: .5rem 0; }
figure { margin: .5rem 0 0; }
figcaption { font-size: 13px; }
summary { cursor: pointer; margin: .75rem 0 .5rem; }
svg { display: block; max-width: 100%; outline: 1px solid #c9cfd9; margin-bottom: .35rem; shape-rendering: crispEdges; }
i { display: inline-block; width: .85em; height: .85em; margin: 0 .3em 0 .9em; outline: 1px solid #c9cfd9; }
</style>
)";

struct Shade {
    float upTo;
    const char* colour;
    const char* label;
};

/// Cool within the bound, warm past it.
constexpr Shade shades[] = {{0.1F, "#f4f7fb", "to 0.1"}, {1, "#a9c7e8", "to 1"},     {2, "#f7c548", "to 2"},
                            {10, "#ee8434", "to 10"},    {100, "#cf2e24", "to 100"}, {INFINITY, "#5c0f24", "more"}};

bool hasFailed(const Outcome& outcome) {
    return outcome.status == Status::Fail || outcome.isKnownFailure;
}

std::string heatMapHtml(const HeatMap& map, const oracle::TensorVerdict& tensor) {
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
    std::string html = fmt::format(R"(<figure><svg role="img" aria-label="heat map" width="{}" height="{}" )"
                                   R"(viewBox="0 0 {} {}" preserveAspectRatio="none">)",
                                   map.columns * std::clamp<Index>(768 / map.columns, 8, 24),
                                   map.rows * std::clamp<Index>(240 / map.rows, 5, 24), map.columns, map.rows);
    std::string legend;
    for (std::size_t index = 0; index < std::size(shades); ++index) {
        if (!paths[index].empty()) {
            html += fmt::format(R"(<path stroke="{}" d="{}"/>)", shades[index].colour, paths[index]);
        }
        legend += fmt::format(R"(<i style="background:{}"></i>{})", shades[index].colour, shades[index].label);
    }
    return html + fmt::format("</svg><figcaption>{}: the last axis across, the others down{}. Error over bound:{}"
                              "</figcaption></figure>",
                              escapedMarkup(tensor.name),
                              std::ssize(map.cells) < tensor.elements ? ", the worst of each block" : "", legend);
}

struct Cell {
    Tally tally;
    Index firstFailure = -1;
};
using Row = std::map<std::string, Cell>;

std::string cellHtml(const Cell& cell) {
    const Tally& tally = cell.tally;
    if (tally.failed > 0) {
        return fmt::format(R"(<td class="fail" title="{}"><a href="#case-{}">{} of {}</a></td>)", tally.text(),
                           cell.firstFailure, tally.failed, tally.passed + tally.failed);
    }
    const bool isSkipped = tally.passed == 0;
    return fmt::format(R"(<td class="{}" title="{}">{}</td>)", isSkipped ? "skip" : "pass", tally.text(),
                       isSkipped ? fmt::format("({})", tally.skipped) : std::to_string(tally.passed));
}

std::string tableHtml(const std::map<std::string, Row>& rows, const std::vector<std::string>& columns) {
    std::string html = "<table><thead><tr><th>operator</th>";
    for (const std::string& column : columns) {
        html += fmt::format("<th>{}</th>", column.empty() ? "other" : column);
    }
    html += "</tr></thead><tbody>\n";
    for (const auto& [name, row] : rows) {
        html += fmt::format("<tr><th>{}</th>", name.empty() ? "unknown" : name);
        for (const std::string& column : columns) {
            html += row.contains(column) ? cellHtml(row.at(column)) : "<td></td>";
        }
        html += "</tr>\n";
    }
    return html + "</tbody></table>\n";
}

std::string gridHtml(const Report& report) {
    std::map<std::string, Row> rows;
    std::set<std::string> types;
    std::set<std::string> failingOperators;
    for (Index index = 0; index < std::ssize(report.outcomes); ++index) {
        const Outcome& outcome = report.outcomes[index];
        Cell& cell = rows[outcome.operatorName][outcome.dataType];
        cell.tally.add(outcome);
        types.insert(outcome.dataType);
        if (outcome.status == Status::Fail && cell.firstFailure < 0) {
            cell.firstFailure = index;
            failingOperators.insert(outcome.operatorName);
        }
    }
    std::vector<std::string> columns;
    for (const char* type : {"FLOAT8_E4M3FN", "FLOAT8_E5M2", "BFLOAT16", "FLOAT16", "FLOAT32", "FLOAT64", "INT4",
                             "INT8", "INT16", "INT32", "INT64", "UINT4", "UINT8", "UINT16", "UINT32", "UINT64"}) {
        columns.insert(columns.end(), types.erase(type), type);
    }
    columns.insert(columns.end(), types.begin(), types.end());

    std::map<std::string, Row> failing;
    for (const std::string& name : failingOperators) {
        failing.insert(rows.extract(name));
    }
    std::string html = "<h2>Operators by type</h2>\n<p class=\"quiet\">By the type of the first input. Green: cases "
                       "passed. Red: cases failed, of those judged. In brackets: all skipped.</p>\n";
    if (failing.empty()) {
        return html + tableHtml(rows, columns);
    }
    html += tableHtml(failing, columns);
    return rows.empty()
               ? html
               : html + fmt::format("<details><summary>Operators without a failure: {}</summary>{}</details>\n",
                                    rows.size(), tableHtml(rows, columns));
}

std::string failuresHtml(const Report& report) {
    std::string html;
    for (const bool isKnown : {false, true}) {
        std::string sections;
        for (Index index = 0; index < std::ssize(report.outcomes); ++index) {
            const Outcome& outcome = report.outcomes[index];
            if (!hasFailed(outcome) || outcome.isKnownFailure != isKnown) {
                continue;
            }
            sections += fmt::format(R"(<section id="case-{}"{}><h3>{}</h3><pre>{}</pre>)", index,
                                    isKnown ? R"( class="known")" : "", escapedMarkup(outcome.name),
                                    escapedMarkup(explanationOf(outcome)));
            for (std::size_t tensor = 0; tensor < outcome.heatMaps.size(); ++tensor) {
                sections += heatMapHtml(outcome.heatMaps[tensor], outcome.verdict.tensors[tensor]);
            }
            sections += "</section>\n";
        }
        html +=
            sections.empty() ? "" : fmt::format("<h2>{}</h2>\n{}", isKnown ? "Known failures" : "Failures", sections);
    }
    return html;
}

std::string timesHtml(const Report& report) {
    std::string rows;
    for (const Outcome& outcome : report.outcomes) {
        if (outcome.medianSeconds) {
            rows += fmt::format("<tr><th>{}</th><td>{:.4g}</td><td>{:.4g}</td><td>{}</td></tr>\n",
                                escapedMarkup(outcome.name), *outcome.medianSeconds * 1e3, outcome.fastestSeconds * 1e3,
                                outcome.repeats);
        }
    }
    return rows.empty() ? ""
                        : "<h2>Times</h2>\n<table><thead><tr><th>case</th><th>median ms</th><th>fastest ms</th>"
                          "<th>repeats</th></tr></thead><tbody>\n" +
                              rows + "</tbody></table>\n";
}

std::string skippedHtml(const Report& report) {
    std::string rows;
    for (const Outcome& outcome : report.outcomes) {
        if (outcome.status == Status::Skip && !outcome.isKnownFailure) {
            rows += fmt::format("<tr><th>{}</th><td class=\"text\">{}</td></tr>\n", escapedMarkup(outcome.name),
                                escapedMarkup(outcome.message));
        }
    }
    return rows.empty() ? "" : "<details><summary>Skipped cases</summary><table>\n" + rows + "</table></details>\n";
}

} // namespace

std::string htmlReport(const Report& report) {
    std::string html(head);
    html += fmt::format("<title>dmlref: {0}</title>\n<h1>{0}</h1>\n<p class=\"quiet\">{1}{2}{3}</p>\n",
                        report.tally().text(), escapedMarkup(report.backend), report.criterion.empty() ? "" : "; ",
                        report.criterion);
    for (const std::string& error : report.errors) {
        html += fmt::format("<section><h3>Unreadable file</h3><pre>{}</pre></section>\n", escapedMarkup(error));
    }
    return html + timesHtml(report) + gridHtml(report) + skippedHtml(report) + failuresHtml(report) + "</html>\n";
}

} // namespace dmlref::conformance
