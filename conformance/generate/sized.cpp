#include "generate/sized.h"

#include "format/desc_json.h"
#include "generate/layout.h"
#include "generate/lines.h"
#include "generate/models.h"
#include "generate/slots.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

using Kind = Dimension::Kind;

/// The tile sizes between tileEdges. Cases past these have a long last tile.
constexpr Index lesserEdges[] = {64, 256, 512, 2048};

// Counts of the elements of all of a case's tensors.
/// Up to these, the other dimensions grow beside a long one.
constexpr Index roomForOthers = 3000;
constexpr Index roomForVectors = 80000;
constexpr Index roomForSeveral = 200000;
/// Up to this, all dimensions grow together.
constexpr Index roomForAll = 60000;
/// Larger cases are sound by the way that their data is made, and to ask the oracle would double the time.
constexpr Index mostVetted = 20000;

/// The sizes of a case's other dimensions.
enum class Others {
    Small,
    /// Such as kernels that load vectors take.
    Vectors,
    /// None is 1.
    Several,
};

Index elementsOf(const OperatorDesc& desc) {
    Index count = 0;
    for (const Slot& slot : presentSlots(desc)) {
        count += slot.tensor->bufferElements();
    }
    return count;
}

/// The two types that a backend has first for this operator. They are the same where there is only one.
std::vector<DataType> plainTypes(const OperatorSchema& schema, const Scope& scope) {
    using enum DataType;
    const auto takesHalf = [](const FieldSchema& field) { return contains(field.types, Float16); };
    const auto isTensor = [](const FieldSchema& field) { return field.isTensor(); };
    auto field = std::find_if(schema.fields.begin(), schema.fields.end(), takesHalf);
    if (field == schema.fields.end()) {
        field = std::find_if(schema.fields.begin(), schema.fields.end(), isTensor);
    }
    // Bitwise operators take floats too, but nobody means them for that.
    const bool isBitwise = std::string_view(schema.name).starts_with("ELEMENT_WISE_BIT_");
    TypeSet left = scope.typesOf(*field);
    std::vector<DataType> types;
    while (left != 0 && types.size() < 2) {
        const TypeSet askedFor = left & extensionTypes;
        types.push_back(isBitwise && contains(left, Uint32) ? Uint32 : commonestType(askedFor != 0 ? askedFor : left));
        left &= ~typeSet({types.back()});
    }
    types.resize(types.empty() ? 0 : 2, types.empty() ? Unknown : types[0]);
    return types;
}

/// Chooses the sizes of one operator's cases.
class Planner {
public:
    Planner(const OperatorSchema& schema, std::uint64_t seed, const Scope& scope)
        : schema_(schema), seed_(seed), scope_(scope), random_(seed, ""), types_(plainTypes(schema, scope)) {}

    std::vector<SizedCandidate> run() {
        if (!types_.empty()) {
            addForms({}, "");
            addModels();
        }
        return std::move(candidates_);
    }

private:
    /// A plan without sizes, and what its recipe asks for.
    struct Variant {
        Plan plan;
        std::string label;
        std::vector<Dimension> dimensions;
        std::vector<Choice> choices;
        /// Tells choices that change nothing.
        std::string descText;
    };

    /// The plan comes back with what the recipe asked for.
    Candidate drafted(Plan& plan, std::string_view stream = "") const {
        Random random(seed_, stream);
        Draft draft(schema_, plan, random, scope_);
        Candidate candidate = Candidate::from(draft);
        if (plan.choose({"layout", {"packed", "strided"}}) == 1) {
            OperatorDesc& desc = *candidate.testCase.desc;
            for (const Slot& slot : presentSlots(desc)) {
                tensorOf(desc, slot) =
                    withLayout(*slot.tensor, random.oneIn(4) ? Layout::Padded : Layout::Permuted, random);
            }
        }
        return candidate;
    }

    Variant variantOf(const Plan& plan, std::string label) const {
        Plan asked = plan;
        asked.type = types_[0];
        const std::string descText = format::operatorDescJson(*drafted(asked).testCase.desc);
        return {plan, std::move(label), asked.askedDimensions(), asked.askedChoices(), descText};
    }

    /// Operators that have the same dimensions get the same sizes, and so can share their data.
    void restartDraws(std::string_view stream) { random_ = Random(seed_, stream); }

    /// Sets the size if that leaves the case within `room`.
    void grow(Plan& plan, const Dimension& dimension, Index size, Index room) const {
        if (size < dimension.least || size > dimension.most) {
            return;
        }
        Plan larger = plan;
        larger.sizes[dimension.name] = size;
        Plan asked = larger;
        if (elementsOf(*drafted(asked).testCase.desc) <= room) {
            plan = std::move(larger);
        }
    }

    /// The variant with these sizes, and its other dimensions as `others` says, as far as there is room.
    Plan withSizes(const Variant& variant, const std::map<std::string, Index>& sizes, Others others = Others::Small) {
        Plan plan = variant.plan;
        plan.sizes = sizes;
        for (const Index index : random_.permutation(std::ssize(variant.dimensions))) {
            const Dimension& other = variant.dimensions[index];
            if (sizes.contains(other.name)) {
                continue;
            }
            if (others == Others::Small) {
                grow(plan, other, other.least + random_.between(1, 3), roomForOthers);
            } else if (others == Others::Several) {
                grow(plan, other, 2, roomForSeveral);
            } else if (other.kind != Kind::Outer) {
                grow(plan, other, 8, roomForVectors);
            }
        }
        return plan;
    }

    /// Every dimension past as many tiles as there is room for.
    Plan withAllLarge(const Variant& variant, Index room) {
        Plan plan = variant.plan;
        for (const Index edge : {1, 8, 32, 64, 128}) {
            for (const Index index : random_.permutation(std::ssize(variant.dimensions))) {
                if (const Dimension& dimension = variant.dimensions[index];
                    edge == 1 || dimension.kind != Kind::Outer) {
                    grow(plan, dimension, edge + random_.between(1, std::min<Index>(edge + 1, 7)), room);
                }
            }
        }
        return plan;
    }

    /// `turn` chooses between the two types. Exact data is only for operators that sum.
    void add(std::string label, Plan plan, Index turn, Style style) {
        plan.type = types_[turn % 2];
        std::string sizesText = toString(plan.type);
        for (const auto& [name, size] : plan.sizes) {
            sizesText += fmt::format("{}{}", name, size);
        }
        Candidate candidate = drafted(plan, sizesText);
        candidate.sharesData = true;
        const auto isSummed = [](const auto& entry) { return canBeExact(entry.second.lines.kind); };
        const auto hasLines = [](const auto& entry) { return entry.second.lines.kind != Lines::Kind::None; };
        if (style == Style::Exact && std::none_of(candidate.values.begin(), candidate.values.end(), isSummed)) {
            style = Style::Edges;
        }
        if (style == Style::Edges && std::none_of(candidate.values.begin(), candidate.values.end(), hasLines)) {
            style = Style::Ordinary;
        }
        candidate.style = style;
        if (scope_.admits(*candidate.testCase.desc) && names_.emplace(label, plan.type).second) {
            candidates_.push_back({std::move(candidate), std::move(label), plan.type});
        }
    }

    void addSized(std::string_view group, const Variant& variant, const std::map<std::string, Index>& sizes, Index turn,
                  Style style, Others others = Others::Small) {
        std::string label = std::string(group) + variant.label;
        for (const Dimension& dimension : variant.dimensions) {
            if (const auto given = sizes.find(dimension.name); given != sizes.end()) {
                if (given->second > dimension.most) {
                    return;
                }
                label += fmt::format("-{}{}", dimension.name, given->second);
            }
        }
        add(label, withSizes(variant, sizes, others), turn, style);
    }

    /// Exact data shows any wrong term, but no loss of precision. So each type gets both kinds in turn.
    static Style styleAt(Index turn) { return turn % 2 == 0 ? Style::Exact : Style::Edges; }

    void addLong(const Variant& variant, const Dimension& dimension) {
        restartDraws(dimension.name);
        const auto addOne = [&](Index size, Index turn, Style style, Others others = Others::Small) {
            addSized("long", variant, {{dimension.name, size}}, turn, style, others);
        };
        Index fromTop = std::ssize(tileEdges);
        for (const Index edge : tileEdges) {
            const bool isTop = --fromTop == 0;
            // Several elements lie past the last edge, as one alone may be right by chance.
            const Index size = edge + (isTop ? 2 * random_.between(4, 15) + 1 : 1);
            if (dimension.kind == Kind::Outer) {
                addOne(size, fromTop, styleAt(fromTop / 2));
                continue;
            }
            addOne(size, 0, styleAt(fromTop));
            if (!isTop || dimension.kind == Kind::Joined) {
                addOne(size, 1, styleAt(fromTop + 1));
            }
        }
        if (dimension.kind == Kind::Outer) {
            return;
        }
        Index turn = random_.below(2);
        for (const Index edge : lesserEdges) {
            addOne(edge + random_.between(edge / 2 + 1, edge - 1), 0, styleAt(++turn));
        }
        // Kernels that load vectors take only sizes like these.
        for (const Index size : {Index{128}, Index{1024}, 4096 + 8 * random_.between(1, 7)}) {
            ++turn;
            addOne(size, turn, styleAt(turn / 2), Others::Vectors);
        }
        // Parts of a split line may land among those of another batch entry, head or channel.
        addOne(4096 + random_.between(65, 2047), 0, Style::Exact, Others::Several);
    }

    void addPair(const Variant& variant, const Dimension& one, const Dimension& other) {
        restartDraws(one.name + other.name);
        const auto addOne = [&](Index edge, Index otherEdge, Index turn, Style style) {
            const Index size = edge + random_.between(1, 7);
            addSized("pair", variant, {{one.name, size}, {other.name, otherEdge + random_.between(1, 7)}}, turn, style);
        };
        if (one.kind == Kind::Outer || other.kind == Kind::Outer) {
            return addOne(32, 32, 0, Style::Exact);
        }
        addOne(32, 64, 1, Style::Exact);
        addOne(128, 128, 0, Style::Exact);
        if (one.kind == Kind::Joined || other.kind == Kind::Joined) {
            addOne(other.kind == Kind::Joined ? 32 : 1024, other.kind == Kind::Joined ? 1024 : 32, 0, Style::Edges);
        }
    }

    /// A choice other than the usual one gets fewer sizes.
    void addVariation(const Variant& variant, bool isShort) {
        restartDraws("variation");
        add("plain" + variant.label, withSizes(variant, {}), 0, Style::Ordinary);
        add("pair" + variant.label + "-all", withAllLarge(variant, roomForAll / 4), 1, Style::Edges);
        for (const Dimension& dimension : variant.dimensions) {
            const Index edge = dimension.kind == Kind::Joined ? (isShort ? 4096 : 65536) : 1024;
            if (dimension.kind != Kind::Outer) {
                addSized("long", variant, {{dimension.name, std::min(edge + 3, dimension.most)}}, 0, Style::Exact);
            }
        }
    }

    /// The usual form with each other choice in turn.
    std::vector<Variant> variationsOf(const Variant& usual) const {
        std::vector<Variant> variations;
        std::set<std::string> descs = {usual.descText};
        for (const Choice& choice : usual.choices) {
            for (std::size_t index = 1; !choice.isForm && index < choice.values.size(); ++index) {
                Plan plan = usual.plan;
                plan.choices[choice.name] = choice.values[index];
                Variant variant =
                    variantOf(plan, fmt::format("{}-{}={}", usual.label, labelOf(choice.name), choice.values[index]));
                if (descs.insert(variant.descText).second) {
                    variations.push_back(std::move(variant));
                }
            }
        }
        return variations;
    }

    void addForm(const Variant& usual) {
        restartDraws("form");
        for (const Index turn : {0, 1}) {
            add("plain" + usual.label, withSizes(usual, {}), turn, Style::Ordinary);
            add("pair" + usual.label + "-all", withAllLarge(usual, roomForAll), turn, styleAt(turn));
        }
        for (std::size_t index = 0; index < usual.dimensions.size(); ++index) {
            addLong(usual, usual.dimensions[index]);
            for (std::size_t other = index + 1; other < usual.dimensions.size(); ++other) {
                addPair(usual, usual.dimensions[index], usual.dimensions[other]);
            }
        }
        const std::vector<Variant> variations = variationsOf(usual);
        for (const Variant& variation : variations) {
            addVariation(variation, variations.size() > 5 || variation.plan.choices.contains("layout"));
        }
    }

    /// Every form of the plan's operator, as far as the plan leaves that open.
    void addForms(const Plan& plan, const std::string& label) {
        const Variant variant = variantOf(plan, label);
        const auto open = std::find_if(variant.choices.begin(), variant.choices.end(), [&](const Choice& choice) {
            return choice.isForm && !plan.choices.contains(choice.name);
        });
        if (open == variant.choices.end()) {
            return addForm(variant);
        }
        for (const std::string& value : open->values) {
            Plan narrower = plan;
            narrower.choices[open->name] = value;
            addForms(narrower, fmt::format("{}-{}", label, value));
        }
    }

    void addModels() {
        for (const Model& model : modelsOf(schema_)) {
            for (const Index turn : {0, 1}) {
                if (scope_.maxRank > 1 && model.turn.value_or(turn) == turn) {
                    add("model-" + model.name, model.plan, turn, model.style);
                }
            }
        }
    }

    const OperatorSchema& schema_;
    std::uint64_t seed_;
    const Scope& scope_;
    Random random_;
    std::vector<DataType> types_;
    std::set<std::pair<std::string, DataType>> names_;
    std::vector<SizedCandidate> candidates_;
};

Aspect aspectOf(std::string_view label) {
    return label.starts_with("plain")  ? Aspect::Plain
           : label.starts_with("long") ? Aspect::Long
           : label.starts_with("pair") ? Aspect::Pairs
                                       : Aspect::Models;
}

} // namespace

std::vector<SizedCandidate> sizedCandidates(const OperatorSchema& schema, std::uint64_t seed, const Scope& scope) {
    return Planner(schema, seed, scope).run();
}

std::vector<format::Case> generateSizedCases(const OperatorSchema& schema, std::uint64_t seed, const Scope& scope,
                                             Coverage& coverage) {
    std::vector<format::Case> cases;
    for (const auto& [candidate, label, type] : sizedCandidates(schema, seed, scope)) {
        std::optional<format::Case> testCase = elementsOf(*candidate.testCase.desc) <= mostVetted
                                                   ? candidate.withVettedData(seed, label, type)
                                                   : candidate.withData(seed, label, type);
        const Feature goal = {aspectOf(label), fmt::format("{} {} {}", schema.name, label, type)};
        if (!testCase) {
            coverage.drop(goal);
            continue;
        }
        coverage.want(goal);
        coverage.reach({goal});
        cases.push_back(std::move(*testCase));
    }
    return cases;
}

} // namespace dmlref::generate
