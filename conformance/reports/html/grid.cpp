#include "reports/html/parts.h"

#include <algorithm>
#include <set>

namespace dmlref::conformance::html {
namespace {

struct Cell {
    Tally tally;
    Index firstFailure = -1;
};
using Row = std::map<std::string, Cell>;

std::string cellHtml(const Cell& cell) {
    const Tally& tally = cell.tally;
    if (tally.failed > 0) {
        return fmt::format(R"(<td class="fail" title="{}"><a href="#case-{}">{} of {}</a></td>)", tally.text(),
                           cell.firstFailure, tally.failed, tally.judged());
    }
    if (tally.inconclusive > 0) {
        return fmt::format(R"(<td class="inconclusive" title="{}">{} of {}</td>)", tally.text(), tally.inconclusive,
                           tally.judged());
    }
    const bool isSkipped = tally.passed == 0;
    return fmt::format(R"(<td class="{}" title="{}">{}</td>)", isSkipped ? "skip" : "pass", tally.text(),
                       isSkipped ? fmt::format("({})", tally.skipped) : std::to_string(tally.passed));
}

std::string tableHtml(const std::map<std::string, Row>& rows, const std::vector<std::string>& columns) {
    std::string html = "<div class=\"wide\"><table><thead><tr><th>operator</th>";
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
    return html + "</tbody></table></div>\n";
}

} // namespace

std::string grid(const Report& report) {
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
    std::string html =
        "<h2>Operators by type</h2>\n<p class=\"quiet\">By the type of the first input. Green: cases "
        "passed. Red: cases failed, of those judged. Yellow: inconclusive. In brackets: all skipped.</p>\n";
    if (failing.empty()) {
        return html + tableHtml(rows, columns);
    }
    constexpr std::size_t mostUnfolded = 20;
    html += fmt::format("<details{}><summary>Operators with a failure: {}</summary>{}</details>\n",
                        failing.size() <= mostUnfolded ? " open" : "", failing.size(), tableHtml(failing, columns));
    return rows.empty()
               ? html
               : html + fmt::format("<details><summary>Operators without a failure: {}</summary>{}</details>\n",
                                    rows.size(), tableHtml(rows, columns));
}

} // namespace dmlref::conformance::html
