// Operators of each family, set up so that they compute sums of the probe's choosing.
#pragma once

#include "probe/experiment.h"

namespace dmlref::probe {

/// a * b, at a position of a sum whose other terms are 0.
struct Term {
    Index position;
    double a;
    double b = 1;
};

using Sum = std::vector<Term>;

/// Where a tensor holds the factor of a term, or the result of a sum.
struct Place {
    const char* tensor;
    Index first;
    Index perSum;
    Index perTerm;
};

struct Summer {
    /// "GEMM 64x256x64"
    std::string label;
    Scope scope;
    Experiment blank;
    /// The sums of one run, and the terms of each.
    Index width;
    Index length;
    Place a;
    /// Absent where every b is 1.
    std::optional<Place> b;
    Place result;
    /// The operator divides its sum by this.
    Index divisor = 1;
    /// The operator turns a negative sum into 0.
    bool rectifies = false;
    bool isMatrixProduct = false;

    const NumberFormat& formatOf(const Place& place) const;
    /// What the backend makes of each sum, times the divisor.
    Values compute(Subject& subject, const std::vector<Sum>& sums) const;
};

/// The types of a product's tensors.
struct ProductTypes {
    DataType a;
    DataType b;
    DataType result;
};

/// The ways to try a type, the most telling first. Hardware offers float8 only in some products.
std::vector<ProductTypes> productTypesFor(DataType type);

Summer matrixProduct(const ProductTypes& types, Index width, Index length);
/// With a filter of side 1 or 3, of which only the middle is in use.
Summer convolution(const ProductTypes& types, Index side);
/// The mean of the values, as all scores are equal.
Summer attention(DataType type);
Summer recurrent(DataType type);
Summer reduction(DataType type, Index width, Index length);
Summer scan(DataType type);
Summer pooling(DataType type);
/// Of windows that overlap in one input. They have three dimensions, where libraries fall back to atomic additions.
Summer averagePoolingGradient(DataType type);
Summer maxPoolingGradient(DataType type);

/// Of square images, padded to keep their size.
struct ConvolutionShape {
    Index images;
    Index channels;
    Index filters;
    Index imageSide;
    Index filterSide;
};

/// The shape of `convolution`.
constexpr ConvolutionShape summingConvolution(Index side) {
    return {.images = 1, .channels = 256, .filters = 64, .imageSide = 8, .filterSide = side};
}

Experiment convolutionOf(const ProductTypes& types, const ConvolutionShape& shape);

} // namespace dmlref::probe
