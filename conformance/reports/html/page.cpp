#include "reports/html/parts.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

/// What the cases that did not pass may take. The rest of the page stays under a mebibyte.
constexpr std::size_t caseBudget = std::size_t{7} << 19;
/// Of the passes, and of the skips.
constexpr std::size_t mostTableRows = 1500;

/// Cases under one heading.
struct Section {
    Status status;
    FailureGroup group;
};

enum class Detail { Name, Explanation, Everything };

std::string filterAttributes(const Outcome& outcome) {
    return fmt::format(R"(class="case" data-o="{}" data-t="{}")", outcome.operatorName, outcome.dataType);
}

std::string caseHtml(const Report& report, Index index, Detail detail, bool isOpen) {
    const Outcome& outcome = report.outcomes[index];
    std::string html = fmt::format(R"(<details {} id="case-{}"{}><summary>{}</summary>)", filterAttributes(outcome),
                                   index, isOpen ? " open" : "", escapedMarkup(outcome.name));
    if (detail == Detail::Name) {
        return html + "<small>Left out for size: run it alone, with --case.</small></details>\n";
    }
    html += fmt::format("<pre>{}</pre>", escapedMarkup(explanationOf(outcome)));
    if (detail == Detail::Everything) {
        html += outcome.localization ? html::errorTrace(*outcome.localization) : "";
        for (std::size_t tensor = 0; tensor < outcome.heatMaps.size(); ++tensor) {
            html += html::heatMap(outcome.heatMaps[tensor], outcome.verdict.tensors[tensor]);
        }
        for (const auto& [title, text] :
             {std::pair("Desc", &outcome.exhibit.desc), std::pair("Inputs", &outcome.exhibit.inputs)}) {
            html += text->empty() ? "" : fmt::format("<h4>{}</h4><pre>{}</pre>", title, escapedMarkup(*text));
        }
    }
    return html + "</details>\n";
}

/// By outcome. Every case is named. The budget goes first to the smallest few of each section, then to an explanation
/// of all, then to more heat maps.
std::map<Index, std::string> casesHtml(const Report& report, const std::vector<Section>& sections) {
    constexpr std::size_t smallestFew = 3;
    std::vector<std::pair<std::size_t, Index>> byPlace;
    for (const Section& section : sections) {
        for (std::size_t place = 0; place < section.group.cases.size(); ++place) {
            byPlace.emplace_back(place, section.group.cases[place]);
        }
    }
    std::stable_sort(byPlace.begin(), byPlace.end(), [](auto one, auto other) { return one.first < other.first; });

    std::map<Index, std::string> texts;
    std::size_t bytes = 0;
    const auto raise = [&](Detail detail, std::size_t places, std::size_t budget) {
        for (const auto& [place, index] : byPlace) {
            if (place >= places) {
                return;
            }
            std::string text = caseHtml(report, index, detail, place == 0);
            if (std::string& old = texts[index]; text.size() > old.size()) {
                if (bytes + text.size() - old.size() > budget) {
                    return;
                }
                bytes += text.size() - old.size();
                old = std::move(text);
            }
        }
    };
    raise(Detail::Name, SIZE_MAX, SIZE_MAX);
    raise(Detail::Everything, smallestFew, caseBudget);
    raise(Detail::Explanation, SIZE_MAX, caseBudget);
    raise(Detail::Everything, SIZE_MAX, caseBudget);
    return texts;
}

std::vector<Section> sectionsOf(const Report& report) {
    std::vector<Section> sections;
    for (const FailureGroup& group : report.groups) {
        sections.push_back({Status::Fail, group});
    }
    for (const Status status : {Status::Inconclusive, Status::Skip}) {
        for (const Reason& reason : report.reasonsFor(status)) {
            if (status == Status::Inconclusive || report.outcomes[reason.cases[0]].isKnownFailure) {
                sections.push_back({status, {reason.text, reason.cases}});
            }
        }
    }
    return sections;
}

std::string sectionsHtml(const Report& report, const std::vector<Section>& sections) {
    const std::map<Index, std::string> cases = casesHtml(report, sections);
    std::string html;
    for (std::size_t number = 0; number < sections.size(); ++number) {
        const auto& [status, group] = sections[number];
        html += fmt::format(R"(<section class="{}" id="group-{}"><h3>{} {}: {}</h3><ul>)", nameOf(status), number,
                            group.cases.size(), wordFor(status), escapedMarkup(group.title));
        for (const std::string& fact : group.facts) {
            html += fmt::format("<li>{}</li>", escapedMarkup(fact));
        }
        html += "</ul>\n" + cases.at(group.cases[0]);
        if (group.cases.size() > 1) {
            html += fmt::format(R"(<details class="more"><summary>The other {}</summary>)", group.cases.size() - 1);
            for (std::size_t place = 1; place < group.cases.size(); ++place) {
                html += cases.at(group.cases[place]);
            }
            html += "</details>";
        }
        html += "</section>\n";
    }
    return html;
}

std::string table(std::initializer_list<std::string_view> columns, const std::string& rows) {
    std::string html = R"(<div class="wide"><table><thead><tr>)";
    for (const std::string_view column : columns) {
        html += fmt::format("<th>{}</th>", column);
    }
    return html + "</tr></thead><tbody>\n" + rows + "</tbody></table></div>\n";
}

/// Of rows with a count, a text and a note.
std::string overviewPart(std::string_view heading, std::initializer_list<std::string_view> columns,
                         const std::vector<std::string>& rows) {
    constexpr std::size_t mostUnfolded = 15;
    std::string first;
    std::string others;
    for (std::size_t row = 0; row < std::min(rows.size(), mostTableRows); ++row) {
        (row < mostUnfolded ? first : others) += rows[row];
    }
    if (!others.empty()) {
        others = fmt::format("<details><summary>{} more</summary>{}</details>\n", rows.size() - mostUnfolded,
                             table(columns, others));
    }
    return first.empty() ? "" : fmt::format("<h2>{}</h2>\n{}{}", heading, table(columns, first), others);
}

std::string overviewHtml(const Report& report, const std::vector<Section>& sections) {
    const auto row = [](std::size_t count, const std::string& what, const std::string& note) {
        return fmt::format("<tr><td>{}</td><th>{}</th><td class=\"text\">{}</td></tr>\n", count, what,
                           escapedMarkup(note));
    };
    std::map<Status, std::vector<std::string>> rows;
    for (const Reason& reason : report.reasonsFor(Status::Skip)) {
        rows[Status::Skip].push_back(
            row(reason.cases.size(), escapedMarkup(reason.text), report.outcomes[reason.cases[0]].name));
    }
    for (std::size_t number = 0; number < sections.size(); ++number) {
        const auto& [status, group] = sections[number];
        if (status != Status::Skip) {
            rows[status].push_back(row(group.cases.size(),
                                       fmt::format(R"(<a href="#group-{}">{}</a>)", number, escapedMarkup(group.title)),
                                       group.facts.empty() ? report.outcomes[group.cases[0]].name : group.facts[0]));
        }
    }
    std::string html = overviewPart("Skipped", {"cases", "why", "such as"}, rows[Status::Skip]);
    html += overviewPart("Failures", {"cases", "what they share", "against the cases that pass"}, rows[Status::Fail]);
    if (report.suggestion.failures > 0) {
        html += fmt::format("<p>{}</p>\n", escapedMarkup(suggestionText(report.suggestion)));
    }
    return html + overviewPart("Inconclusive", {"cases", "why", "such as"}, rows[Status::Inconclusive]);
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
    return rows.empty() ? "" : "<h2>Times</h2>\n" + table({"case", "median ms", "fastest ms", "repeats"}, rows);
}

std::string figureCells(const Outcome& outcome) {
    const oracle::Verdict& verdict = outcome.verdict;
    if (verdict.tensors.empty()) {
        return "<td></td><td></td><td></td>";
    }
    return fmt::format("<td>{:.2g}{}</td><td>{:.3g}%</td><td>{}</td>", verdict.resolution(),
                       verdict.estimated ? " (estimate)" : "", 100 * verdict.unconstrainedShare(),
                       escapedMarkup(outcome.arithmetic));
}

/// The passes, with the bluntest checks first, or the skips.
std::string listHtml(const Report& report, Status status) {
    std::vector<const Outcome*> listed;
    for (const Outcome& outcome : report.outcomes) {
        if (outcome.status == status && !outcome.isKnownFailure) {
            listed.push_back(&outcome);
        }
    }
    std::stable_sort(listed.begin(), listed.end(), [](const Outcome* one, const Outcome* other) {
        return one->verdict.resolution() > other->verdict.resolution();
    });
    const bool isPass = status == Status::Pass;
    std::string rows;
    for (const Outcome* outcome : std::span(listed).first(std::min(listed.size(), mostTableRows))) {
        rows += fmt::format("<tr {}><th>{}</th>{}</tr>\n", filterAttributes(*outcome), escapedMarkup(outcome->name),
                            isPass ? figureCells(*outcome)
                                   : fmt::format("<td class=\"text\">{}</td>", escapedMarkup(outcome->message)));
    }
    if (rows.empty()) {
        return "";
    }
    return fmt::format(
        R"(<section class="{}"><h3>{} {}</h3><details class="more"><summary>{}{}</summary>{}</details></section>)",
        nameOf(status), listed.size(), wordFor(status),
        listed.size() > mostTableRows ? fmt::format("The first {}", mostTableRows) : "All",
        isPass ? ", by resolution: the smallest fault that would have been seen, as a share of the output's size" : "",
        isPass ? table({"case", "resolution", "unconstrained", "arithmetic"}, rows) : table({"case", "why"}, rows));
}

constexpr std::string_view filters = R"(<h2>Cases</h2>
<p class="quiet">A group of failures starts with its smallest case.</p>
<form hidden><input type="search" name="text" placeholder="Filter by name, cause or field" aria-label="Filter">
<select name="status" aria-label="Status"><option value="">any status</option></select>
<select name="operator" aria-label="Operator"><option value="">any operator</option></select>
<select name="type" aria-label="Type"><option value="">any type</option></select><output name="count"></output></form>
)";

} // namespace

std::string htmlReport(const Report& report) {
    std::string page(html::head);
    page += fmt::format("<title>dmlref: {0}</title>\n<h1>{0}</h1>\n<p class=\"quiet\">{1}</p>\n", report.tally().text(),
                        escapedMarkup(report.conditions()));
    for (const std::string& error : report.errors) {
        page += fmt::format("<section><h3>Error</h3><pre>{}</pre></section>\n", escapedMarkup(error));
    }
    for (const std::string& warning : report.warnings) {
        page += fmt::format("<p>Warning: {}</p>\n", escapedMarkup(warning));
    }
    const std::vector<Section> sections = sectionsOf(report);
    page += overviewHtml(report, sections) + timesHtml(report) + html::grid(report);
    return page + fmt::format("<main>{}{}{}{}</main>\n{}</html>\n", filters, sectionsHtml(report, sections),
                              listHtml(report, Status::Skip), listHtml(report, Status::Pass), html::script);
}

} // namespace dmlref::conformance
