// A recipe completes a Draft of one kind of operator. Recipes follow the behaviour text of the operator table and
// share no code with the checks of src/ops, so that each tests the other. They keep away from results that DirectML
// leaves undefined, and from most that rest on our reading of an open point. Where the draft has a plan, they take
// sizes from it by name.
#pragma once

#include "generate/draft.h"

namespace dmlref::generate {

/// Runs the recipe of the draft's operator.
void applyRecipe(Draft& draft);

// By family of the operator table.
void elementwiseRecipe(Draft& draft);
void optimizerRecipe(Draft& draft);
void fillRecipe(Draft& draft);
void movementRecipe(Draft& draft);
void indexingRecipe(Draft& draft);
void reductionRecipe(Draft& draft);
void normalizationRecipe(Draft& draft);
void poolingRecipe(Draft& draft);
void resamplingRecipe(Draft& draft);
void roiRecipe(Draft& draft);
void linearRecipe(Draft& draft);
void quantizedRecipe(Draft& draft);
void recurrentRecipe(Draft& draft);
void attentionRecipe(Draft& draft);

/// Windows that slide over an image. Each has a tap inside it.
struct Windows {
    Dims image;
    Dims sizes;
    Dims strides;
    Dims dilations;
    Dims startPadding;
    Dims endPadding;
    /// How many fit the padded image.
    Dims counts;

    // These set Strides, StartPadding, EndPadding and, if the operator has them, Dilations.
    static Windows drawn(Draft& draft, const Dims& imageSizes);
    /// The plan's height and width count the windows. `windowSizes` and `steps` are the choices that it has.
    static Windows sliding(Draft& draft, Index rank, const std::vector<Index>& windowSizes = {3, 2, 5},
                           const std::vector<Index>& steps = {1, 2});
    /// Planned windows that are long along the last axis.
    static Windows wide(Draft& draft, Index rank);
    /// One window over the whole image.
    static Windows global(Draft& draft, const Dims& imageSizes);

    Index extent(Index axis) const { return (sizes[axis] - 1) * dilations[axis] + 1; }
};

/// The sizes of the tensors of a forward convolution.
struct ConvolutionSizes {
    Windows windows;
    Dims image;
    Dims filter;
    Dims features;
};

/// Sets the fields of Windows, and GroupCount.
ConvolutionSizes drawConvolution(Draft& draft);

/// The sizes of A, B and their product.
struct ProductSizes {
    Dims a;
    Dims b;
    Dims output;
};

ProductSizes drawProduct(Draft& draft);

/// The values of the 8-bit operand `operand`, such as "A", of a sum along `axes`. Where a plan's long sum is rounded
/// to 8 bits again, they are sparse. Call this after describing the operand's zero point.
Values quantizedTerms(Draft& draft, const std::string& operand, Values values, const Dims& axes);

/// How many of `count` such terms are not 0.
Index countingTerms(const Draft& draft, Index count);

/// For a FLOAT field that is converted to the tensors' type: a value that the type holds exactly.
double exactNumber(Draft& draft, DataType type);

} // namespace dmlref::generate
