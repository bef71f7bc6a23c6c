#include "reports/rule_search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <set>

namespace dmlref::conformance {
namespace {

constexpr Index leastFailures = 2;
constexpr std::size_t mostRules = 60;
constexpr std::size_t mostConditions = 3;
constexpr std::size_t beamWidth = 6;
/// Failures of more operators than this may have one cause, even where no condition sets them apart.
constexpr std::size_t manyOperators = 8;

/// Of indices into the outcomes.
class CaseSet {
public:
    explicit CaseSet(std::size_t cases) : words_((cases + 63) / 64) {}

    void insert(Index index) { words_[index / 64] |= std::uint64_t{1} << (index % 64); }
    void erase(Index index) { words_[index / 64] &= ~(std::uint64_t{1} << (index % 64)); }
    bool contains(Index index) const { return (words_[index / 64] >> (index % 64) & 1) != 0; }

    CaseSet operator&(CaseSet other) const {
        std::transform(words_.begin(), words_.end(), other.words_.begin(), other.words_.begin(), std::bit_and<>());
        return other;
    }

    Index countShared(const CaseSet& other) const {
        Index count = 0;
        for (std::size_t word = 0; word < words_.size(); ++word) {
            if (const std::uint64_t shared = words_[word] & other.words_[word]; shared != 0) {
                count += std::popcount(shared);
            }
        }
        return count;
    }

    Index size() const { return countShared(*this); }

    std::vector<Index> indices() const {
        std::vector<Index> all;
        for (Index index = 0; index < std::ssize(words_) * 64; ++index) {
            if (contains(index)) {
                all.push_back(index);
            }
        }
        return all;
    }

private:
    std::vector<std::uint64_t> words_;
};

/// The values of one measure, for the cases that have it.
struct Column {
    std::string name;
    std::vector<std::pair<Index, double>> values;
};

struct Condition {
    std::string text;
    CaseSet cases;
    /// Of "measure > edge".
    const Column* column = nullptr;
};

struct Counts {
    Index failing = 0;
    Index passing = 0;

    double failingShare() const { return static_cast<double>(failing) / static_cast<double>(failing + passing); }

    /// Of these outcomes, if each case failed with the same chance.
    double logLikelihood() const {
        const auto term = [](Index count, double share) {
            return count == 0 ? 0 : static_cast<double>(count) * std::log(share);
        };
        return term(failing, failingShare()) + term(passing, 1 - failingShare());
    }

    /// How much likelier the outcomes become when `part` fails more often than the rest.
    double evidenceFor(const Counts& part) const {
        const Counts rest{failing - part.failing, passing - part.passing};
        return part.failingShare() <= failingShare() ? 0
                                                     : part.logLikelihood() + rest.logLikelihood() - logLikelihood();
    }
};

struct Candidate {
    /// Indices into the conditions.
    std::vector<Index> conditions;
    Counts counts;
    double evidence = 0;

    /// Prefers two clean rules to one that blurs them, and a short rule to a long one.
    double score() const {
        return static_cast<double>(counts.failing) * std::pow(counts.failingShare(), 3) *
               std::pow(0.9, static_cast<double>(conditions.size()));
    }
};

class RuleSearch {
public:
    RuleSearch(const std::vector<Outcome>& outcomes, const std::vector<Index>& failures)
        : outcomes_(outcomes), failing_(outcomes.size()), passing_(outcomes.size()) {
        for (const Index index : failures) {
            failing_.insert(index);
        }
        for (Index index = 0; index < std::ssize(outcomes); ++index) {
            if (outcomes[index].status == Status::Pass) {
                passing_.insert(index);
            }
        }
        // Of two conditions that fit equally well, the earlier one is taken.
        addQualities([](const Outcome& outcome) { return std::vector{outcome.operatorName}; });
        operatorConditions_ = std::ssize(conditions_);
        addFamilies();
        addQualities([](const Outcome& outcome) { return std::vector{outcome.dataType}; });
        addQualities([](const Outcome& outcome) { return outcome.traits.qualities; });
        addMeasures();
    }

    std::optional<Rule> next() {
        const std::optional<Candidate> best = bestCandidate();
        if (!best || best->counts.failing < best->counts.passing) {
            return std::nullopt;
        }
        Rule rule = ruleOf(best->conditions);
        for (const Index index : rule.failures) {
            failing_.erase(index);
        }
        return rule;
    }

private:
    void add(Condition condition) {
        if (condition.cases.countShared(failing_) >= leastFailures) {
            conditions_.push_back(std::move(condition));
        }
    }

    template <typename Qualities>
    void addQualities(const Qualities& qualitiesOf) {
        std::map<std::string, std::size_t> positions;
        std::vector<Condition> found;
        for (Index index = 0; index < std::ssize(outcomes_); ++index) {
            for (const std::string& quality : qualitiesOf(outcomes_[index])) {
                if (positions.emplace(quality, found.size()).second) {
                    found.push_back({quality, CaseSet(outcomes_.size())});
                }
                found[positions[quality]].cases.insert(index);
            }
        }
        for (Condition& condition : found) {
            add(std::move(condition));
        }
    }

    /// Where so many of a family's operators fail that they may share the faulty code.
    void addFamilies() {
        constexpr std::size_t leastOperators = 4;
        std::map<std::string, std::set<std::string>> failingByFamily;
        const auto familyOf = [](const Outcome& outcome) {
            const OperatorSchema* schema = findOperator(outcome.operatorName);
            return fmt::format("{} operators", schema != nullptr ? schema->family : "other");
        };
        for (const Index index : failing_.indices()) {
            failingByFamily[familyOf(outcomes_[index])].insert(outcomes_[index].operatorName);
        }
        addQualities([&](const Outcome& outcome) {
            const std::string family = familyOf(outcome);
            return std::vector(failingByFamily[family].size() >= leastOperators ? 1 : 0, family);
        });
    }

    template <typename Test>
    CaseSet casesWhere(const Column& column, const Test& holds) const {
        CaseSet cases(outcomes_.size());
        for (const auto& [index, value] : column.values) {
            if (holds(value)) {
                cases.insert(index);
            }
        }
        return cases;
    }

    Condition pastEdge(const Column& column, double edge) const {
        return {fmt::format("{} > {:.0f}", column.name, edge),
                casesWhere(column, [&](double value) { return value > edge; }), &column};
    }

    void addMeasures() {
        std::map<std::string, std::size_t> positions;
        for (Index index = 0; index < std::ssize(outcomes_); ++index) {
            for (const auto& [name, value] : outcomes_[index].traits.measures) {
                if (positions.emplace(name, columns_.size()).second) {
                    columns_.push_back({name});
                }
                columns_[positions[name]].values.emplace_back(index, value);
            }
        }
        // The powers of two that failures have just passed, then the sizes halfway between those.
        for (const double factor : {1.0, 1.5}) {
            for (const Column& column : columns_) {
                std::set<double, std::greater<>> edges;
                for (const auto& [index, value] : column.values) {
                    if (failing_.contains(index) && value >= 1) {
                        edges.insert(std::floor(factor * std::exp2(std::floor(std::log2((value - 1) / factor)))));
                    }
                }
                for (const double edge : edges) {
                    add(pastEdge(column, edge));
                }
            }
        }
        for (const Column& column : columns_) {
            add({column.name + " = 1", casesWhere(column, [](double value) { return value == 1; })});
            for (const double tile : {2, 4, 8, 16, 32, 64}) {
                add({fmt::format("{} no multiple of {:.0f}", column.name, tile),
                     casesWhere(column, [&](double value) { return std::fmod(value, tile) != 0; })});
            }
        }
    }

    CaseSet meeting(CaseSet cases, const std::vector<Index>& conditions) const {
        for (const Index condition : conditions) {
            cases = cases & conditions_[condition].cases;
        }
        return cases;
    }

    /// `parent` with one more condition, in each way that is better than chance.
    std::vector<Candidate> refinements(const Candidate& parent, const Counts& all) const {
        constexpr double leastEvidence = 6;
        const CaseSet failing = meeting(failing_, parent.conditions);
        const CaseSet passing = meeting(passing_, parent.conditions);
        std::vector<Candidate> children;
        for (Index index = 0; index < std::ssize(conditions_); ++index) {
            Counts counts{failing.countShared(conditions_[index].cases)};
            if (counts.failing < leastFailures) {
                continue;
            }
            counts.passing = passing.countShared(conditions_[index].cases);
            const bool separates = counts.failing == parent.counts.failing && counts.passing == 0;
            const bool isOperator = parent.conditions.empty() && index < operatorConditions_;
            if (isOperator || parent.counts.evidenceFor(counts) >= (separates ? leastEvidence / 2 : leastEvidence)) {
                children.push_back({parent.conditions, counts, all.evidenceFor(counts)});
                children.back().conditions.push_back(index);
            }
        }
        return children;
    }

    /// Those with the most evidence, and the operator with the most failures.
    std::vector<Candidate> beamOf(std::vector<Candidate> candidates) const {
        const auto operatorFailures = [&](const Candidate& candidate) {
            return candidate.conditions[0] < operatorConditions_ ? candidate.counts.failing : 0;
        };
        std::stable_sort(candidates.begin(), candidates.end(),
                         [](const Candidate& one, const Candidate& other) { return one.evidence > other.evidence; });
        if (candidates.size() > beamWidth) {
            std::iter_swap(candidates.begin() + beamWidth,
                           std::max_element(candidates.begin() + beamWidth, candidates.end(),
                                            [&](const Candidate& one, const Candidate& other) {
                                                return operatorFailures(one) < operatorFailures(other);
                                            }));
            candidates.resize(beamWidth + 1);
        }
        return candidates;
    }

    std::size_t operatorCount(const CaseSet& cases) const {
        std::set<std::string> operators;
        for (const Index index : cases.indices()) {
            operators.insert(outcomes_[index].operatorName);
        }
        return operators.size();
    }

    std::optional<Candidate> bestCandidate() const {
        const Candidate root{{}, {failing_.size(), passing_.size()}};
        std::optional<Candidate> best = operatorCount(failing_) > manyOperators ? std::optional(root) : std::nullopt;
        std::vector<Candidate> beam = {root};
        for (std::size_t depth = 0; depth < mostConditions; ++depth) {
            std::vector<Candidate> children;
            for (const Candidate& parent : beam) {
                for (Candidate& child : refinements(parent, root.counts)) {
                    if (!best || child.score() > best->score()) {
                        best = child;
                    }
                    children.push_back(std::move(child));
                }
            }
            beam = beamOf(std::move(children));
        }
        return best;
    }

    /// An edge need not be a power of two: it moves up to the last pass before the first failure.
    Condition tightened(const Condition& condition, const CaseSet& failing, const CaseSet& passing) const {
        if (condition.column == nullptr) {
            return condition;
        }
        double firstFailure = INFINITY;
        for (const auto& [index, value] : condition.column->values) {
            firstFailure = failing.contains(index) ? std::min(firstFailure, value) : firstFailure;
        }
        double lastPass = 0;
        for (const auto& [index, value] : condition.column->values) {
            lastPass = passing.contains(index) && value < firstFailure ? std::max(lastPass, value) : lastPass;
        }
        return lastPass > 0 ? pastEdge(*condition.column, lastPass) : condition;
    }

    Rule ruleOf(std::vector<Index> conditions) const {
        const CaseSet failing = meeting(failing_, conditions);
        for (Index index = 0; index < operatorConditions_; ++index) {
            if (failing.countShared(conditions_[index].cases) == failing.size()) {
                conditions.push_back(index);
            }
        }
        std::sort(conditions.begin(), conditions.end());
        // Drops the conditions that keep no pass out.
        const CaseSet inside = meeting(passing_, conditions);
        for (std::size_t position = conditions.size(); position-- > 1;) {
            std::vector<Index> fewer = conditions;
            fewer.erase(fewer.begin() + static_cast<Index>(position));
            if (meeting(passing_, fewer).size() == inside.size()) {
                conditions = std::move(fewer);
            }
        }
        Rule rule{.failures = failing.indices()};
        CaseSet passing = passing_;
        for (const Index index : conditions) {
            const Condition condition = tightened(conditions_[index], failing, inside);
            rule.conditions.push_back(condition.text);
            rule.passesBeside = passing.size() - passing.countShared(condition.cases);
            passing = passing & condition.cases;
        }
        rule.passesInside = passing.size();
        return rule;
    }

    const std::vector<Outcome>& outcomes_;
    /// Those that no rule has taken yet.
    CaseSet failing_;
    CaseSet passing_;
    std::vector<Column> columns_;
    std::vector<Condition> conditions_;
    /// So many of the conditions, from the first, name an operator.
    Index operatorConditions_ = 0;
};

} // namespace

std::vector<Rule> findRules(const std::vector<Outcome>& outcomes, const std::vector<Index>& failures) {
    std::vector<Rule> rules;
    RuleSearch search(outcomes, failures);
    while (std::optional<Rule> rule = rules.size() < mostRules ? search.next() : std::nullopt) {
        rules.push_back(std::move(*rule));
    }
    return rules;
}

} // namespace dmlref::conformance
