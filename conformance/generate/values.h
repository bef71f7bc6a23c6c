// The contents of input tensors. A recipe says what each tensor may hold; the case's style makes that hard.
#pragma once

#include "format/buffer.h"
#include "generate/random.h"

namespace dmlref::generate {

enum class Style {
    Ordinary,
    /// Small whole numbers: sums are exact in any order, and ties are common.
    Whole,
    /// One value per tensor, so that rounding errors all point the same way.
    Constant,
    /// Large terms of alternating sign.
    Cancelling,
    /// A small spread around a large mean.
    LargeMean,
    /// Values whose squares or sums do not fit FLOAT16.
    HalfOverflow,
    /// Every exponent of the type.
    Wide,
    Special,
    /// Whole numbers without 0, heavy at the ends of lines and at tile edges. See lines.h.
    Exact,
    /// The same with fractions, so that lost precision shows too.
    Edges,
};

const char* nameOf(Style style);

/// Which special values have a documented result. Zeros of both signs, 1, -1 and subnormals always do.
struct Specials {
    /// The ends of the type's range.
    bool extremes = false;
    bool infinities = false;
    bool nan = false;
    /// As in a mask.
    bool onlyNegativeInfinity = false;
};
constexpr Specials allSpecials = {true, true, true};
constexpr Specials allSpecialsButNan = {true, true, false};

/// The sets of a tensor's elements that go into one result each, and how they do.
struct Lines {
    enum class Kind {
        None,
        /// Terms of either sign, or factors of such terms.
        Sum,
        RunningSum,
        /// Integer terms of a sum that is rounded to 8 bits. Few are not 0, or none of them would count.
        SparseSum,
        /// Terms that all add to the result.
        Magnitudes,
        Squares,
        /// Their mean and variance.
        Moments,
        /// Of a softmax.
        Logits,
        /// Of attention, whose queries are near 1.
        Keys,
        Maximum,
        Minimum,
        Product,
    };

    Kind kind = Kind::None;
    /// A line runs along all of these. Short sums, such as sliding windows, name none.
    std::vector<Index> axes = {};
    /// How many of a line's elements lie in other tensors.
    Index before = 0;
    Index after = 0;
    /// Of Keys: what to add to each element of a key to raise its scores by 1.
    double unit = 1;
    /// Of SparseSum: the zero point.
    double zero = 0;
};

struct Values {
    enum class Role {
        /// Takes on the case's style.
        Subject,
        /// Multiplies a subject. It stays within its range, but lets cancelling terms cancel.
        Weight,
        /// Stays within its range.
        Bounded,
    };

    Role role = Role::Subject;
    /// The range of ordinary values. An integer subject takes only their signs from it.
    double low = -4;
    double high = 4;
    /// An integer subject's magnitude is below 2^integerBits, and fits its type.
    Index integerBits = 64;
    /// Replaces a zero by 1, unless it is a float and the style is Special.
    bool avoidsZero = false;
    /// If not empty, the elements themselves, in row-major order.
    std::vector<double> list;
    /// If not empty, every third element or so is one of these: for results that random values hardly ever give.
    std::vector<double> sprinkled;
    Lines lines;

    Values along(Lines::Kind kind, const Dims& axes) const;
};

inline Values subject(double low, double high) {
    return {.low = low, .high = high};
}
inline Values weights(double magnitude) {
    return {.role = Values::Role::Weight, .low = -magnitude, .high = magnitude};
}
inline Values within(double low, double high) {
    return {.role = Values::Role::Bounded, .low = low, .high = high};
}
inline Values listed(std::vector<double> elements) {
    return {.role = Values::Role::Bounded, .list = std::move(elements)};
}

/// The bits of an integer type, without its sign.
constexpr Index magnitudeBits(DataType type) {
    return bitsOf(type) - (isSignedInteger(type) ? 1 : 0);
}

/// Subjects of which `count` can be added, or multiplied, without overflowing an integer type.
Values summands(DataType type, Index count);
Values factors(DataType type, Index count);

/// One value in the ordinary style.
Scalar drawScalar(DataType type, const Values& values, Random& random);

/// The tensor's buffer. Gaps between its elements hold a value that spoils the result of whoever reads one.
format::Buffer drawBuffer(const TensorDesc& tensor, const Values& values, Style style, const Specials& specials,
                          Random& random);

} // namespace dmlref::generate
