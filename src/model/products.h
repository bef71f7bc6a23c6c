// The sums of a matrix product. Their moments are matrix products too, so they cost a few times the product itself.
#pragma once

#include "model/sum.h"
#include "simd/matrix.h"

namespace dmlref::model {

/// Some rows of the left factor, or columns of the right one, each as a line of values.
class Lines {
public:
    Lines(Index count, Index length);

    Index count() const { return values_.rows; }
    Index length() const { return values_.columns; }
    /// To be filled by the caller.
    const simd::Matrix<double>& values() const { return values_; }
    /// For a value that is in place, and that an earlier stage or node computed.
    void setError(Index line, Index k, const Error& error);

    /// Comes after all values and errors are set.
    void finish(const Arithmetic& arithmetic);

private:
    friend class ProductSums;

    struct Facts {
        double nonzeros = 0;
        double largest = 0;
        /// 0 where the values span too many bits for a sum to be exact.
        double grain = 0;
        /// The total of the values that the operands' format may flush.
        double lost = 0;
        bool isCut = false;
    };

    /// What InheritedErrors adds up, for each value.
    struct ErrorPlanes {
        simd::ScratchMatrix<double> upward;
        simd::ScratchMatrix<double> outward;
        simd::ScratchMatrix<double> variance;
    };

    simd::ScratchMatrix<double> values_;
    simd::ScratchMatrix<double> squares_;
    std::optional<ErrorPlanes> errors_;
    std::vector<Facts> facts_;
};

/// The steps around a sum of products.
struct Epilogue {
    double scale = 1;
    /// Added to the scaled sum, as its first or its last term.
    Estimate addend = 0;
    /// How many operands of each product may have been scaled first, and narrowed again.
    double rescaledOperands = 0;
    /// Whether the products may be stored before they are added, as compilers do for a vector times a matrix.
    bool storesProducts = false;
};

/// Each line of `left` times each line of `right`.
class ProductSums {
public:
    /// `strides` are those of the axes along a line. The arguments must outlive this.
    ProductSums(const Lines& left, const Lines& right, const Arithmetic& arithmetic, Depth depth,
                const Dims& strides = {});

    /// scale * sum(left[row] * right[column]) + addend
    Estimate at(Index row, Index column, const Epilogue& epilogue = {}) const;

private:
    using Plane = simd::ScratchMatrix<double>;

    /// How many times their grain the products of two lines can be.
    double spanOf(Index row, Index column) const;
    Terms termsAt(Index row, Index column, double addend) const;
    Error inheritedAt(Index row, Index column, double repeats) const;
    Error ofCutting(const Terms& products, Index row, Index column) const;

    const Lines& left_;
    const Lines& right_;
    const Arithmetic& arithmetic_;
    Depth depth_;
    Dims strides_;
    Plane sums_;
    Plane squares_;
    std::optional<Plane> magnitudes_;
    /// For each factor that has errors.
    std::vector<Lines::ErrorPlanes> inherited_;
};

/// Each line of a times each line of b.
simd::ScratchMatrix<double> multiplyLines(const simd::Matrix<double>& a, const simd::Matrix<double>& b);

} // namespace dmlref::model
