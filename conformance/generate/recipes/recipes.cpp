#include "generate/recipes/recipes.h"

namespace dmlref::generate {

void applyRecipe(Draft& draft) {
    static const std::map<std::string_view, void (*)(Draft&)> recipes = {
        {"activation", elementwiseRecipe},
        {"attention", attentionRecipe},
        {"elementwise", elementwiseRecipe},
        {"fill", fillRecipe},
        {"indexing", indexingRecipe},
        {"linear", linearRecipe},
        {"movement", movementRecipe},
        {"normalization", normalizationRecipe},
        {"optimizer", optimizerRecipe},
        {"pooling", poolingRecipe},
        {"quantized", quantizedRecipe},
        {"recurrent", recurrentRecipe},
        {"reduction", reductionRecipe},
        {"resampling", resamplingRecipe},
        {"roi", roiRecipe},
    };
    recipes.at(draft.schema().family)(draft);
    if (draft.has("FusedActivation")) {
        draft.specials = {}; // most activations do not document what becomes of a NaN
    }
}

double exactNumber(Draft& draft, DataType type) {
    const bool isSigned = isFloat(type) || isSignedInteger(type);
    return static_cast<double>(draft.random.between(isSigned ? -100 : 0, 100)) / (isFloat(type) ? 32 : 1);
}

} // namespace dmlref::generate
