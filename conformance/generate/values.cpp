#include "generate/values.h"

#include "core/number_format.h"
#include "generate/lines.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace dmlref::generate {
namespace {

using Role = Values::Role;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

/// A finite number stays finite.
Scalar stored(DataType type, double value) {
    const double largest = isFloat(type) && std::isfinite(value) ? formatOf(type).largest : infinity;
    return Scalar::of(type, std::clamp(value, -largest, largest));
}

/// Draws the elements of one tensor.
class Source {
public:
    Source(DataType type, const Values& values, Style style, const Specials& specials, Random& random)
        : type_(type), values_(values), style_(style), specials_(specials), random_(random), variant_(random.oneIn(2)) {
    }

    Scalar at(Index position) {
        if (!values_.list.empty()) {
            return Scalar::of(type_, values_.list[position]);
        }
        if (style_ == Style::Constant && position > 0) {
            return last_;
        }
        if (!values_.sprinkled.empty() && random_.oneIn(3)) {
            last_ = Scalar::of(type_, random_.pick(values_.sprinkled));
        } else if (values_.role != Role::Subject) {
            last_ = stored(type_, bounded());
        } else if (isFloat(type_)) {
            last_ = stored(type_, styledFloat(position));
        } else {
            last_ = Scalar::of(type_, styledInteger(position));
        }
        if (values_.avoidsZero && !(style_ == Style::Special && isFloat(type_)) && last_.as<double>() == 0) {
            last_ = Scalar::of(type_, 1.0);
        }
        return last_;
    }

private:
    /// A value of the range, and a whole one if the type or the style asks for that.
    double bounded() {
        double low = values_.low;
        double high = values_.high;
        if (!isFloat(type_)) {
            low = std::max(low, static_cast<double>(lowestOf(type_)));
            high = std::min(high, static_cast<double>(highestOf(type_)));
        } else if (style_ == Style::Cancelling && values_.role == Role::Weight) {
            return random_.uniform(high * 0.998, high);
        } else if ((style_ != Style::Whole && style_ != Style::Exact) || high - low < 2) {
            return random_.uniform(low, high);
        }
        return std::floor(random_.uniform(std::ceil(low), std::floor(high) + 1));
    }

    double styledFloat(Index position) {
        const NumberFormat& format = formatOf(type_);
        const double large = type_ == DataType::Float16 ? 100 : std::min(1000.0, 0.25 / format.epsilon + 2);
        switch (style_) {
        case Style::Cancelling:
            return alternatingSign(position) * large + random_.uniform(-1, 1);
        case Style::LargeMean:
            return large + random_.uniform(-1, 1);
        case Style::HalfOverflow: {
            const double sign = permittedSign();
            return variant_ ? sign * random_.uniform(256, 512) : random_.uniform(20000, 40000);
        }
        case Style::Wide: {
            const double sign = permittedSign();
            const auto exponent = static_cast<int>(random_.between(1 - format.bias(), std::ilogb(format.largest)));
            return sign * std::ldexp(random_.uniform(1, 1.999), exponent);
        }
        case Style::Special:
            return isSpecialNext() ? specialFloat(format) : bounded();
        default:
            return bounded();
        }
    }

    double specialFloat(const NumberFormat& format) {
        const double leastNormal = format.smallestNormal;
        std::vector<double> choices = {0, 0, 1, 0.5, 2.5, leastNormal, format.smallestSubnormal(), leastNormal / 2};
        if (specials_.extremes) {
            choices.push_back(format.largest);
        }
        if (specials_.infinities && format.hasInfinity) {
            choices.insert(choices.end(), 2, infinity);
        }
        if (specials_.nan && random_.oneIn(6)) {
            return notANumber;
        }
        const double sign = permittedSign();
        const double magnitude = random_.pick(choices);
        return magnitude == infinity && specials_.onlyNegativeInfinity ? -infinity : sign * magnitude;
    }

    /// In two's complement.
    std::uint64_t styledInteger(Index position) {
        const Index bits = std::clamp<Index>(values_.integerBits, 1, magnitudeBits(type_));
        const std::uint64_t top = UINT64_MAX >> (64 - bits);
        const std::uint64_t small = random_.bits() & top & 3;
        const auto withSign = [&](std::uint64_t magnitude, double sign) {
            return sign < 0 && isSignedInteger(type_) ? 0 - magnitude : magnitude;
        };
        const double sign = permittedSign();
        if (style_ == Style::Whole) {
            return withSign(small, sign);
        }
        if (style_ == Style::LargeMean || style_ == Style::Cancelling) {
            return withSign(top - small, style_ == Style::Cancelling ? alternatingSign(position) : 1);
        }
        if (style_ == Style::Special && isSpecialNext()) {
            const bool reachesLowest = sign < 0 && isSignedInteger(type_) && bits == magnitudeBits(type_);
            return withSign(random_.pick<std::uint64_t>({0, 1, reachesLowest && specials_.extremes ? top + 1 : top}),
                            sign);
        }
        const Index dropped = random_.oneIn(2) ? 0 : random_.below(bits);
        return withSign(random_.bits() & top >> dropped, sign);
    }

    double permittedSign() { return values_.low < 0 ? random_.sign() : 1; }
    double alternatingSign(Index position) const { return values_.low < 0 && (position % 2 == 0) == variant_ ? -1 : 1; }
    /// Some tensors get only a few, so that most sums over them stay finite.
    bool isSpecialNext() { return random_.oneIn(variant_ ? 3 : 24); }

    DataType type_;
    const Values& values_;
    Style style_;
    const Specials& specials_;
    Random& random_;
    /// Chooses between the two forms that some styles have.
    bool variant_;
    Scalar last_ = {};
};

} // namespace

const char* nameOf(Style style) {
    constexpr const char* names[] = {"ordinary",      "whole", "constant", "cancelling", "large-mean",
                                     "half-overflow", "wide",  "special",  "exact",      "edges"};
    return names[static_cast<std::size_t>(style)];
}

Values Values::along(Lines::Kind kind, const Dims& axes) const {
    Values result = *this;
    result.lines = {kind, {axes.begin(), axes.end()}};
    return result;
}

Values summands(DataType type, Index count) {
    const auto carryBits = static_cast<Index>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
    return {.integerBits = magnitudeBits(type) - carryBits};
}

Values factors(DataType type, Index count) {
    return {.integerBits = magnitudeBits(type) / count, .avoidsZero = count > 2};
}

Scalar drawScalar(DataType type, const Values& values, Random& random) {
    return Source(type, values, Style::Ordinary, {}, random).at(0);
}

format::Buffer drawBuffer(const TensorDesc& tensor, const Values& values, Style style, const Specials& specials,
                          Random& random) {
    format::Buffer buffer = format::Buffer::of(tensor);
    const Tensor view = tensor.view();
    if (!view.isPacked()) {
        const Scalar poison = isFloat(tensor.type) ? Scalar::of(tensor.type, notANumber)
                                                   : Scalar::of(tensor.type, highestOf(tensor.type));
        for (Index offset = 0; offset < buffer.count; ++offset) {
            buffer.set(offset, poison);
        }
    }
    Source source(tensor.type, values, style, specials, random);
    LineSource lineSource(tensor, values, style == Style::Exact, random);
    const bool followsLines =
        (style == Style::Exact || style == Style::Edges) &&
        (isFloat(tensor.type) || values.lines.kind == Lines::Kind::SparseSum) &&
        (values.lines.kind != Lines::Kind::None || (style == Style::Exact && values.role == Role::Weight));
    Dims coordinates = Dims::filled(view.rank(), 0);
    Index position = 0;
    do {
        buffer.set(view.offsetOf(coordinates),
                   followsLines ? stored(tensor.type, lineSource.at(coordinates)) : source.at(position++));
    } while (advance(coordinates, view.sizes));
    return buffer;
}

} // namespace dmlref::generate
