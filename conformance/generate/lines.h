// Data on which every element of a long line counts: the styles Exact and Edges.
//
// One term in 65,536 is lost in the rounding of a float16 result. So the elements that kernels do lose (the first, the
// last, and those on both sides of each power of two) are heavy: together they make up about half of the result.
#pragma once

#include "generate/values.h"

namespace dmlref::generate {

/// Of a SparseSum, about this many terms are not 0.
constexpr Index sparseTerms = 64;

/// Where each element of a tensor lies among its lines.
class LineMap {
public:
    LineMap(const Dims& sizes, const Lines& lines);

    /// The elements of a line, those in other tensors included.
    Index length() const { return length_; }
    Index lineAt(const Dims& coordinates) const { return dot(coordinates, lineStrides_); }
    Index placeAt(const Dims& coordinates) const { return first_ + dot(coordinates, placeStrides_); }

private:
    Dims lineStrides_;
    Dims placeStrides_;
    Index first_;
    Index length_ = 1;
};

/// Whether the style Exact suits lines of this kind.
bool canBeExact(Lines::Kind kind);

/// Draws the elements of one tensor.
class LineSource {
public:
    LineSource(const TensorDesc& tensor, const Values& values, bool isExact, Random& random);

    double at(const Dims& coordinates);

private:
    double term();
    Index weightAt(Index place) const;
    double logit(Index line, Index place);
    double key(Index place);
    double contender(Index line, Index place);
    double factor(Index place);
    double sparseTerm(Index place);

    const Values& values_;
    LineMap map_;
    bool isExact_;
    Random& random_;
    /// The greatest whole term.
    Index wholeLimit_;
    /// A power of two that keeps a sum of one sign within a narrow type.
    double scale_ = 1;
    /// The factor of a heavy element.
    Index gain_ = 1;
    /// What is added to a heavy logit: about the logarithm of that factor.
    double lift_;
};

} // namespace dmlref::generate
