#include "reports/failure_groups.h"

#include "format/names.h"
#include "oracle/profile.h"
#include "reports/rule_search.h"

#include <algorithm>
#include <cctype>
#include <set>

namespace dmlref::conformance {
namespace {

using Outcomes = std::vector<Outcome>;
using Cases = std::vector<Index>;

constexpr const char* byArithmetic = "arithmetic";

/// Failures of different kinds never share a group.
std::string kindOf(const Outcome& outcome) {
    switch (outcome.failure) {
    case Failure::Crash:
        return "crash";
    case Failure::NoResult:
        return "no usable result";
    case Failure::Malformed:
        return "malformed case";
    default:
        return !outcome.backendError.empty() ? "refused" : outcome.verdict.passesUnder.empty() ? "" : byArithmetic;
    }
}

/// May be empty.
std::string causeOf(const Outcome& outcome) {
    const oracle::TensorVerdict* tensor = outcome.verdict.firstFailure();
    if (tensor == nullptr) {
        return outcome.failure == Failure::Malformed ? "" : outcome.message.substr(0, outcome.message.find('\n'));
    }
    if (!outcome.verdict.passesUnder.empty()) {
        return "passes under " + outcome.verdict.passesUnder;
    }
    return tensor->likelyCauses.empty() ? "" : tensor->likelyCauses[0];
}

std::string operatorOf(const Outcome& outcome) {
    return outcome.operatorName;
}

/// By `textOf`, numbers aside, the largest part first. Its text keeps the numbers if all its cases agree on them.
std::vector<std::pair<std::string, Cases>> split(const Outcomes& outcomes, const Cases& cases,
                                                 std::string (*textOf)(const Outcome&)) {
    std::map<std::string, std::size_t> positions;
    std::vector<std::pair<std::string, Cases>> parts;
    for (const Index index : cases) {
        const std::string text = textOf(outcomes[index]);
        const auto [found, isNew] = positions.emplace(withoutNumbers(text), parts.size());
        auto& part = isNew ? parts.emplace_back(text, Cases()) : parts[found->second];
        part.first = part.first == text ? text : found->first;
        part.second.push_back(index);
    }
    std::stable_sort(parts.begin(), parts.end(),
                     [](const auto& one, const auto& other) { return one.second.size() > other.second.size(); });
    return parts;
}

std::string passesText(Index count, std::string_view noun) {
    return count == 0 ? fmt::format("no {} passes", noun)
                      : fmt::format("{} {}{}", count, noun, count == 1 ? " passes" : "s pass");
}

FailureGroup groupOf(Rule rule) {
    std::string contrast = passesText(rule.passesInside, "such case");
    if (rule.conditions.empty()) {
        return {"cases of every kind", std::move(rule.failures), {contrast}};
    }
    const std::string wider = format::joined({rule.conditions.begin(), rule.conditions.end() - 1});
    contrast += wider.empty() ? "; of the rest, " : "; of the rest of " + wider + ", ";
    return {
        format::joined(rule.conditions), std::move(rule.failures), {contrast + passesText(rule.passesBeside, "case")}};
}

/// Of failures that no rule sets apart from the passes.
FailureGroup scatteredGroup(const Outcomes& outcomes, std::string title, Cases cases) {
    std::set<std::string> operators;
    for (const Index index : cases) {
        operators.insert(outcomes[index].operatorName);
    }
    const Index passes = std::count_if(outcomes.begin(), outcomes.end(), [&](const Outcome& outcome) {
        return outcome.status == Status::Pass && operators.contains(outcome.operatorName);
    });
    const std::string scope = operators.size() == 1 ? *operators.begin() : "these operators";
    return {
        std::move(title), std::move(cases), {fmt::format("of the rest of {}, {}", scope, passesText(passes, "case"))}};
}

std::vector<FailureGroup> groupsOfOneKind(const Outcomes& outcomes, const Cases& failures) {
    std::vector<FailureGroup> groups;
    std::set<Index> rest(failures.begin(), failures.end());
    const auto take = [&](FailureGroup group) {
        for (const Index index : group.cases) {
            rest.erase(index);
        }
        groups.push_back(std::move(group));
    };
    for (Rule& rule : findRules(outcomes, failures)) {
        take(groupOf(std::move(rule)));
    }
    for (auto& [cause, cases] : split(outcomes, {rest.begin(), rest.end()}, causeOf)) {
        if (!cause.empty() && split(outcomes, cases, operatorOf).size() > 2) {
            take(scatteredGroup(outcomes, cause, std::move(cases)));
        }
    }
    for (auto& [name, cases] : split(outcomes, {rest.begin(), rest.end()}, operatorOf)) {
        take(scatteredGroup(outcomes, name, std::move(cases)));
    }
    return groups;
}

void addDetails(const Outcomes& outcomes, FailureGroup& group) {
    constexpr std::size_t mostOperators = 6;
    constexpr std::size_t mostCauses = 3;
    std::stable_sort(group.cases.begin(), group.cases.end(), [&](Index one, Index other) {
        return outcomes[one].traits.elements < outcomes[other].traits.elements;
    });
    const auto operators = split(outcomes, group.cases, operatorOf);
    std::vector<std::string> names;
    for (std::size_t part = 0; part < std::min(mostOperators, operators.size()); ++part) {
        names.push_back(fmt::format("{} ({})", operators[part].first, operators[part].second.size()));
    }
    if (operators.size() > names.size()) {
        names.push_back(fmt::format("and {} more", operators.size() - names.size()));
    }
    if (operators.size() > 1 || (!operators[0].first.empty() && !group.title.starts_with(operators[0].first))) {
        group.facts.push_back("in " + format::joined(names));
    }
    auto causes = split(outcomes, group.cases, causeOf);
    std::erase_if(causes, [&](const auto& part) {
        const bool isRare = 20 * part.second.size() < group.cases.size();
        return isRare || part.first.empty() || part.first == group.title;
    });
    for (std::size_t part = 0; part < std::min(mostCauses, causes.size()); ++part) {
        group.facts.push_back(fmt::format("{} of them: {}", causes[part].second.size(), causes[part].first));
    }
}

} // namespace

std::string withoutNumbers(std::string_view text) {
    std::string plain;
    for (std::size_t at = 0; at < text.size();) {
        const auto isWordPart = [](unsigned char letter) {
            return std::isalnum(letter) != 0 || letter == '_' || letter == '=';
        };
        if (std::isdigit(static_cast<unsigned char>(text[at])) != 0 && (at == 0 || !isWordPart(text[at - 1]))) {
            at = std::min(text.find_first_not_of("0123456789.e+-", at), text.size());
            plain += 'N';
        } else {
            plain += text[at++];
        }
    }
    return plain;
}

std::vector<FailureGroup> groupFailures(const Outcomes& outcomes) {
    std::map<std::string, Cases> byKind;
    for (Index index = 0; index < std::ssize(outcomes); ++index) {
        if (outcomes[index].status == Status::Fail) {
            byKind[kindOf(outcomes[index])].push_back(index);
        }
    }
    std::vector<FailureGroup> groups;
    for (const auto& [kind, failures] : byKind) {
        if (outcomes[failures[0]].failure >= Failure::NoResult) {
            groups.push_back({kind, failures});
            continue;
        }
        if (kind == byArithmetic) {
            for (auto& [cause, cases] : split(outcomes, failures, causeOf)) {
                groups.push_back(scatteredGroup(outcomes, cause, std::move(cases)));
            }
            continue;
        }
        for (FailureGroup& group : groupsOfOneKind(outcomes, failures)) {
            group.title += kind.empty() ? "" : " (" + kind + ')';
            groups.push_back(std::move(group));
        }
    }
    for (FailureGroup& group : groups) {
        addDetails(outcomes, group);
    }
    std::stable_sort(groups.begin(), groups.end(), [](const FailureGroup& one, const FailureGroup& other) {
        return one.cases.size() > other.cases.size();
    });
    return groups;
}

Suggestion suggestProfile(const Outcomes& outcomes, const std::string& profile) {
    Suggestion suggestion;
    std::map<std::pair<std::string, std::string>, std::set<std::string>> operatorsByNeed;
    for (const Outcome& outcome : outcomes) {
        if (outcome.status == Status::Fail && !outcome.verdict.passesUnder.empty()) {
            operatorsByNeed[{outcome.verdict.passesUnder, outcome.dataType}].insert(outcome.operatorName);
            ++suggestion.failures;
        }
    }
    if (suggestion.failures == 0) {
        return suggestion;
    }
    oracle::Profile all = oracle::Profile::parse(profile);
    for (const auto& [need, operators] : operatorsByNeed) {
        const auto& [text, type] = need;
        const bool canBeNarrowed = text.find_first_of(":;") == std::string::npos && !operators.contains("GRAPH");
        const std::string names = format::joined({operators.begin(), operators.end()}, " ");
        all = all | oracle::Profile::parse(canBeNarrowed ? fmt::format("{} {}: {}", names, type, text) : text);
    }
    suggestion.profile = all.text();
    return suggestion;
}

} // namespace dmlref::conformance
