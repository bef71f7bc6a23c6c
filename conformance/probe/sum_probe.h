// Reads a backend's arithmetic off sums whose results are exact in every type, unless bits were lost on the way.
#pragma once

#include "probe/summer.h"

#include <array>

namespace dmlref::probe {

/// The fraction bits that a stage keeps.
struct Width {
    int bits = 0;
    /// False when the type's range ended before any bit was lost.
    bool isLimit = false;
    /// How the rest is dropped; empty when that cannot be seen.
    std::string rounding;

    /// "23 bits, toward zero", or "28+ bits".
    std::string text() const;
};

class SumProbe {
public:
    /// Measures the widths, on which all else depends. Throws NoResult.
    SumProbe(Subject& subject, const Summer& summer);

    const Width& operands() const { return operands_; }
    /// Of terms that lie close together, and of terms far apart.
    const Width& accumulator() const { return accumulator_; }
    const Width& partialSums() const { return partialSums_; }

    /// "fused", "separate", or "exact" where no product has more bits than the accumulator.
    std::string multiplyAdd() const;
    std::string subnormals() const;
    /// Empty unless the output is narrower than the sum.
    const std::string& outputRounding() const { return outputRounding_; }
    /// Such as "in order", "tree" or "32 lanes". Empty where no rounding shows it.
    std::string order() const;

    model::Allowances allowances() const;

private:
    /// The positions of a large term, a small one, and the large one's negative.
    using Triple = std::array<Index, 3>;

    Values compute(const std::vector<Sum>& sums) const { return summer_.compute(subject_, sums); }
    /// significand * 2^exponent, as a product of normal numbers.
    Term term(Index position, double significand, int exponent) const;
    /// Exactly small * 2^-below times the large term, unless the small one is rounded when it meets a large one.
    Sum cancelling(const Triple& at, int below, double small = 1, double sign = 1) const;
    /// The triples in which a term `below` bits under the large ones is lost.
    std::vector<Triple> losing(const std::vector<Triple>& triples, int below) const;
    Width widthAt(const std::vector<Triple>& places) const;
    Width widthOfOperands() const;
    std::string roundingOfOutput() const;
    /// The terms that have been added up when those at two positions meet.
    Index termsJoinedBy(Index first, Index second) const;
    const NumberFormat& operandFormat() const;
    /// Whether terms that lie a float8 run apart meet with more bits than the accumulator has.
    bool joinsRuns() const;

    Subject& subject_;
    const Summer& summer_;
    /// The bits between the large term and the least that the types can show.
    int range_ = 0;
    Width accumulator_;
    Width partialSums_;
    Width operands_;
    std::string outputRounding_;
};

} // namespace dmlref::probe
