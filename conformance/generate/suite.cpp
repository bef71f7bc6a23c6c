#include "generate/suite.h"

#include "generate/candidate.h"
#include "generate/invalid.h"
#include "generate/layout.h"
#include "generate/recipes/recipes.h"
#include "generate/slots.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

/// Each case is the one of this many candidates that reaches the most new goals.
constexpr Index candidatesPerCase = 6;
/// A goal that no recipe reaches ends up in the report.
constexpr Index mostFruitlessRounds = 2000;

/// After this many candidates with one kind of data were poor tests, it does not suit the operator.
constexpr Index mostFlawsOfStyle = 12;
/// How many candidates show what a narrowed scope leaves of an operator.
constexpr Index candidatesOfSurvey = 500;

void drawLayouts(Candidate& candidate, Random& random) {
    using enum Layout;
    OperatorDesc& desc = *candidate.testCase.desc;
    if (random.oneIn(2)) {
        return; // backends keep their most tuned code for packed tensors
    }
    for (const Slot& slot : presentSlots(desc)) {
        const bool mayRepeat =
            desc.schema->fields[slot.field].kind == FieldKind::Input && candidate.values.at(slot.name).list.empty();
        const Layout layout = random.pick({Packed, Permuted, Padded, mayRepeat ? Broadcast : Packed});
        tensorOf(desc, slot) = withLayout(*slot.tensor, layout, random);
    }
}

void drawInPlace(format::Case& testCase, Random& random) {
    OperatorDesc& desc = *testCase.desc;
    const std::vector<Slot> inputs = presentSlots(desc, {FieldKind::Input});
    const std::vector<Slot> outputs = presentSlots(desc, {FieldKind::Output});
    // Only operators on A and B let an output alias an input other than its own counterpart.
    const std::size_t shift = inputs[0].name == "ATensor" ? random.below(2) : 0;
    for (std::size_t index = 0; index < outputs.size(); ++index) {
        const Slot& input = inputs[index + shift];
        if (layoutOf(*input.tensor) != Layout::Broadcast) {
            tensorOf(desc, outputs[index]) = *input.tensor;
            testCase.inPlace[outputs[index].name] = input.name;
        }
    }
}

void drawBindings(format::Case& testCase, Random& random) {
    OperatorDesc& desc = *testCase.desc;
    if (desc.schema->inPlace && random.oneIn(5)) {
        drawInPlace(testCase, random);
    }
    const bool hasOffsets = random.oneIn(4);
    const bool ownsInputs = testCase.inPlace.empty() && canOwnInputs(*desc.schema) && random.oneIn(5);
    for (const Slot& slot : presentSlots(desc)) {
        TensorDesc& tensor = tensorOf(desc, slot);
        if (ownsInputs && desc.schema->fields[slot.field].kind == FieldKind::Input && !random.oneIn(3)) {
            tensor.flags = TensorDesc::ownedByDmlFlag;
        }
        if (!hasOffsets || testCase.inPlace.contains(slot.name)) {
            continue;
        }
        if (testCase.inPlace.empty()) {
            tensor.alignment = random.pick({0U, 0U, 0U, 16U, 256U});
            tensor.totalBytes += random.pick({0U, 0U, 0U, 4U, 64U});
        }
        testCase.bindingOffsets[slot.name] = std::max<Index>(16, tensor.alignment) * random.between(1, 5);
    }
}

/// Those that make a difference to these inputs.
std::vector<Style> fittingStyles(const Candidate& candidate) {
    using enum Style;
    bool hasSubject = false;
    bool hasFloatSubject = false;
    for (const Slot& slot : presentSlots(*candidate.testCase.desc, {FieldKind::Input})) {
        const bool isSubject = candidate.values.at(slot.name).role == Values::Role::Subject;
        hasSubject |= isSubject;
        hasFloatSubject |= isSubject && isFloat(slot.tensor->type);
    }
    std::vector<Style> styles = {Ordinary};
    if (!candidate.values.empty()) {
        styles.insert(styles.end(), {Ordinary, Whole});
    }
    // A variance of 0 magnifies the mean's rounding so much that a lost sample passes.
    const auto takesMoments = [](const auto& entry) { return entry.second.lines.kind == Lines::Kind::Moments; };
    if (!candidate.values.empty() && std::none_of(candidate.values.begin(), candidate.values.end(), takesMoments)) {
        styles.push_back(Constant);
    }
    if (hasSubject) {
        styles.insert(styles.end(), {LargeMean, Special});
    }
    if (hasFloatSubject && candidate.specials.extremes) {
        styles.push_back(Wide);
    }
    if (hasFloatSubject) {
        styles.insert(styles.end(), {Cancelling, HalfOverflow});
    }
    return styles;
}

/// Empty when the draw lies outside the scope.
std::optional<Candidate> drawCandidate(const OperatorSchema& schema, const Options& options, Random& random) {
    Draft draft(schema, random.pick(options.elements), random, options.scope);
    Candidate candidate = Candidate::from(draft);
    if (options.scope.strides) {
        drawLayouts(candidate, random);
    }
    if (options.scope.bindings) {
        drawBindings(candidate.testCase, random);
    }
    if (random.oneIn(12)) {
        candidate.testCase.executionFlags =
            random.pick({format::allowHalfPrecisionFlag, format::descriptorsVolatileFlag});
    }
    const OperatorDesc& desc = *candidate.testCase.desc;
    if (!options.scope.admits(desc)) {
        return std::nullopt;
    }
    candidate.style = random.pick(fittingStyles(candidate));
    candidate.features = featuresOf(candidate.testCase);
    candidate.features.push_back(styleFeature(desc, candidate.style));
    return candidate;
}

/// Of some candidates, the one that reaches the most new goals.
std::optional<Candidate> bestCandidate(const OperatorSchema& schema, const Options& options, Random& random,
                                       Coverage& coverage) {
    std::optional<Candidate> best;
    for (Index tried = 0; tried < (options.reachesGoals ? candidatesPerCase : 1); ++tried) {
        std::optional<Candidate> other = drawCandidate(schema, options, random);
        if (!other) {
            continue;
        }
        for (const Style style : fittingStyles(*other)) {
            coverage.want(styleFeature(*other->testCase.desc, style));
        }
        if (!best || coverage.countMissing(other->features) > coverage.countMissing(best->features)) {
            best = std::move(other);
        }
    }
    return best;
}

/// The table's goals, less those that the scope rules out. None means that it rules out the operator.
Features goalsInScope(const OperatorSchema& schema, const Options& options, Random& random) {
    Features goals = goalsOf(schema, options.scope);
    if (options.scope.isNarrowed()) {
        std::set<Feature> possible;
        for (Index tried = 0; tried < candidatesOfSurvey; ++tried) {
            if (const std::optional<Candidate> candidate = drawCandidate(schema, options, random)) {
                possible.insert(candidate->features.begin(), candidate->features.end());
            }
        }
        std::erase_if(goals, [&](const Feature& goal) { return !possible.contains(goal); });
    }
    return goals;
}

void appendInvalidCases(const OperatorSchema& schema, const Options& options, Random& random, Coverage& coverage,
                        std::vector<format::Case>& cases) {
    for (const Violation& violation : allViolations()) {
        for (Index attempt = 0; attempt < candidatesPerCase; ++attempt) {
            Draft draft(schema, 16, random, options.scope);
            applyRecipe(draft);
            OperatorDesc desc = draft.finish();
            // DirectML refuses an extension whatever else is wrong, and a backend that has it takes mixed types.
            const bool isFit = options.scope.admits(desc) && extensionIn(desc).empty();
            const std::string note = isFit ? violation.apply(desc, draft) : "";
            if (!note.empty()) {
                cases.push_back({.name = fmt::format("{}/seed{}-invalid-{}", schema.name, options.seed, violation.name),
                                 .desc = std::move(desc),
                                 .error = "E_INVALIDARG",
                                 .note = note});
                const Feature refusal = {Aspect::Refusals, cases.back().name};
                coverage.want(refusal);
                coverage.reach({refusal});
                break;
            }
        }
    }
}

} // namespace

std::vector<format::Case> generateCases(const OperatorSchema& schema, const Options& options, Coverage& coverage) {
    Random random(options.seed, schema.name);
    Coverage own;
    const Features goals = goalsInScope(schema, options, random);
    for (const Feature& goal : goals) {
        own.want(goal);
    }
    std::vector<format::Case> cases;
    std::map<Feature, Index> flaws;
    for (Index fruitless = 0; !goals.empty() && fruitless < mostFruitlessRounds;) {
        const bool hasEnough = std::ssize(cases) >= options.count;
        if (hasEnough && (own.isComplete() || !options.reachesGoals)) {
            break;
        }
        const std::optional<Candidate> best = bestCandidate(schema, options, random, own);
        if (!best || (hasEnough && own.countMissing(best->features) == 0)) {
            ++fruitless;
            continue;
        }
        const OperatorDesc& desc = *best->testCase.desc;
        const std::string label = fmt::format("{:03}", cases.size() + 1);
        std::optional<format::Case> testCase = options.reachesGoals
                                                   ? best->withVettedData(options.seed, label, leadingType(desc))
                                                   : best->withData(options.seed, label, leadingType(desc));
        if (testCase) {
            own.reach(best->features);
            cases.push_back(std::move(*testCase));
            fruitless = 0;
            continue;
        }
        ++fruitless;
        if (const Feature style = styleFeature(desc, best->style); ++flaws[style] == mostFlawsOfStyle) {
            own.drop(style);
        }
    }
    if (options.reachesGoals && options.scope.invalidDescs) {
        appendInvalidCases(schema, options, random, own, cases);
    }
    coverage.merge(std::move(own));
    return cases;
}

} // namespace dmlref::generate
