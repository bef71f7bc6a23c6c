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
    friend class ProductFloors;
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

    /// The least ratio of a line's largest value to its grain.
    double narrowestSpan() const;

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
    /// `strides` are those of the axes along a line. With `areFewWanted`, each sum is worked out when it is asked for.
    /// The arguments must outlive this.
    ProductSums(const Lines& left, const Lines& right, const Arithmetic& arithmetic, Depth depth,
                const Dims& strides = {}, bool areFewWanted = false);

    /// scale * sum(left[row] * right[column]) + addend
    Estimate at(Index row, Index column, const Epilogue& epilogue = {}) const;

private:
    class Plane {
    public:
        Plane(const simd::Matrix<double>& a, const simd::Matrix<double>& b, bool areFewWanted);
        double at(Index row, Index column) const {
            return all_ ? all_->row(row)[column] : simd::dot(a_.row(row), b_.row(column));
        }

    private:
        simd::Matrix<double> a_;
        simd::Matrix<double> b_;
        std::optional<simd::ScratchMatrix<double>> all_;
    };

    struct InheritedPlanes {
        Plane upward;
        Plane outward;
        Plane variance;
    };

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
    std::optional<simd::ScratchMatrix<double>> magnitudes_;
    /// For each factor that has errors.
    std::vector<InheritedPlanes> inherited_;
};

/// Lower bounds on the limits of ProductSums, a row at a time.
class ProductFloors {
public:
    ProductFloors(const Lines& left, const Lines& right, const Arithmetic& arithmetic, double scale);

    /// Takes the true values of a row, scaled and with their addends, and leaves their floors.
    void convert(Index row, simd::Block<double> values) const;

private:
    const Lines& left_;
    simd::Scratch<double> rightNonzeros_;
    simd::ScratchMatrix<double> squares_;
    double scale_;
    double unit_;
};

/// Each line of a times each line of b.
simd::ScratchMatrix<double> multiplyLines(const simd::Matrix<double>& a, const simd::Matrix<double>& b);

} // namespace dmlref::model
