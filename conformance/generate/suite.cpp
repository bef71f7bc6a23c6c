#include "generate/suite.h"

#include "generate/invalid.h"
#include "generate/layout.h"
#include "generate/recipes/recipes.h"
#include "generate/slots.h"

#include <algorithm>
#include <cctype>

namespace dmlref::generate {
namespace {

/// Each case is the one of this many candidates that reaches the most new goals.
constexpr Index candidatesPerCase = 6;
/// A goal that no recipe reaches ends up in the report.
constexpr Index mostFruitlessRounds = 2000;

/// A case without its data, which is drawn only for those that are kept.
struct Candidate {
    format::Case testCase;
    Style style = Style::Ordinary;
    Specials specials;
    /// By slot name.
    std::map<std::string, Values> values;
    Features features;
};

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
    if (random.oneIn(12)) {
        testCase.executionFlags = random.pick({format::allowHalfPrecisionFlag, format::descriptorsVolatileFlag});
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
        styles.insert(styles.end(), {Ordinary, Whole, Constant});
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

Candidate drawCandidate(const OperatorSchema& schema, const Options& options, Random& random, Coverage& coverage) {
    Draft draft(schema, random.pick(options.elements), random);
    applyRecipe(draft);
    Candidate candidate = {.testCase = {.desc = draft.finish()}, .specials = draft.specials};
    const OperatorDesc& desc = *candidate.testCase.desc;
    for (const Slot& slot : presentSlots(desc)) {
        if (const Values* values = draft.valuesOf(slot)) {
            candidate.values[slot.name] = *values;
        }
    }
    drawLayouts(candidate, random);
    drawBindings(candidate.testCase, random);
    const std::vector<Style> styles = fittingStyles(candidate);
    for (const Style style : styles) {
        coverage.want(styleFeature(desc, style));
    }
    candidate.style = random.pick(styles);
    candidate.features = featuresOf(candidate.testCase);
    candidate.features.push_back(styleFeature(desc, candidate.style));
    return candidate;
}

std::string lowerCase(std::string text) {
    std::transform(text.begin(), text.end(), text.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return text;
}

format::Case completed(Candidate candidate, const Options& options, std::size_t number) {
    format::Case& testCase = candidate.testCase;
    const OperatorDesc& desc = *testCase.desc;
    testCase.name = fmt::format("{}/seed{}-{:03}-{}-{}", desc.schema->name, options.seed, number,
                                lowerCase(toString(leadingType(desc))), nameOf(candidate.style));
    Random random(options.seed, testCase.name);
    for (const Slot& slot : presentSlots(desc)) {
        if (const auto values = candidate.values.find(slot.name); values != candidate.values.end()) {
            testCase.inputs[slot.name] =
                drawBuffer(*slot.tensor, values->second, candidate.style, candidate.specials, random);
        }
    }
    return std::move(testCase);
}

void appendInvalidCases(const OperatorSchema& schema, const Options& options, Random& random, Coverage& coverage,
                        std::vector<format::Case>& cases) {
    for (const Violation& violation : allViolations()) {
        for (Index attempt = 0; attempt < candidatesPerCase; ++attempt) {
            Draft draft(schema, 16, random);
            applyRecipe(draft);
            OperatorDesc desc = draft.finish();
            const std::string note = violation.apply(desc, draft);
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
    for (const Feature& goal : goalsOf(schema)) {
        own.want(goal);
    }
    std::vector<format::Case> cases;
    for (Index fruitless = 0; fruitless < mostFruitlessRounds;) {
        const bool hasEnough = std::ssize(cases) >= options.count;
        if (hasEnough && (own.isComplete() || !options.reachesGoals)) {
            break;
        }
        Candidate best = drawCandidate(schema, options, random, own);
        Index gain = own.countMissing(best.features);
        for (Index tried = 1; options.reachesGoals && tried < candidatesPerCase; ++tried) {
            Candidate other = drawCandidate(schema, options, random, own);
            if (const Index otherGain = own.countMissing(other.features); otherGain > gain) {
                best = std::move(other);
                gain = otherGain;
            }
        }
        if (hasEnough && gain == 0) {
            ++fruitless;
            continue;
        }
        own.reach(best.features);
        cases.push_back(completed(std::move(best), options, cases.size() + 1));
    }
    if (options.reachesGoals) {
        appendInvalidCases(schema, options, random, own, cases);
    }
    coverage.merge(std::move(own));
    return cases;
}

} // namespace dmlref::generate
