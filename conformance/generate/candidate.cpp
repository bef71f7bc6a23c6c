#include "generate/candidate.h"

#include "generate/recipes/recipes.h"
#include "generate/slots.h"
#include "generate/vetting.h"

namespace dmlref::generate {

Candidate Candidate::from(Draft& draft) {
    applyRecipe(draft);
    Candidate candidate = {.testCase = {.desc = draft.finish()}, .specials = draft.specials};
    for (const Slot& slot : presentSlots(*candidate.testCase.desc)) {
        if (const Values* values = draft.valuesOf(slot)) {
            candidate.values[slot.name] = *values;
        }
    }
    return candidate;
}

format::Case Candidate::withData(std::uint64_t seed, std::string_view label, DataType type, Index attempt) const {
    format::Case result = testCase;
    result.name = fmt::format("{}/seed{}-{}-{}-{}", result.desc->schema->name, seed, label, labelOf(toString(type)),
                              nameOf(style));

    for (const Slot& slot : presentSlots(*result.desc)) {
        if (const auto found = values.find(slot.name); found != values.end()) {
            const std::string subject = sharesData ? toString(type) + toString(slot.tensor->sizes) : result.name;
            Random random(seed, fmt::format("{} {} {}", subject, result.inputs.size(), attempt));
            result.inputs[slot.name] = drawBuffer(*slot.tensor, found->second, style, specials, random);
        }
    }
    return result;
}

std::optional<format::Case> Candidate::withVettedData(std::uint64_t seed, std::string_view label, DataType type) const {
    constexpr Index attempts = 3;
    for (Index attempt = 0; attempt < attempts; ++attempt) {
        format::Case result = withData(seed, label, type, attempt);
        if (flawOf(result, values).empty()) {
            return result;
        }
    }
    return std::nullopt;
}

} // namespace dmlref::generate
