#include "generate/lines.h"

#include <algorithm>
#include <cmath>

namespace dmlref::generate {
namespace {

using Kind = Lines::Kind;

constexpr Index leastTile = 16;
/// A long line has about this many heavy elements.
constexpr Index heavyCount = 32;

int bitWidth(Index value) {
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value)));
}

bool startsTile(Index place) {
    return place >= leastTile && std::has_single_bit(static_cast<std::uint64_t>(place));
}

} // namespace

LineMap::LineMap(const Dims& sizes, const Lines& lines)
    : lineStrides_(Dims::filled(sizes.size(), 0)), placeStrides_(lineStrides_), first_(lines.before) {
    Index lineCount = 1;
    for (Index axis = sizes.size() - 1; axis >= 0; --axis) {
        const bool isAlong = Dims(lines.axes).contains(axis);
        Index& count = isAlong ? length_ : lineCount;
        (isAlong ? placeStrides_ : lineStrides_)[axis] = count;
        count *= sizes[axis];
    }
    length_ += lines.before + lines.after;
}

bool canBeExact(Kind kind) {
    return kind == Kind::Sum || kind == Kind::RunningSum || kind == Kind::Magnitudes || kind == Kind::Squares;
}

LineSource::LineSource(const TensorDesc& tensor, const Values& values, bool isExact, Random& random)
    : values_(values), map_(Dims(tensor.sizes), values.lines), isExact_(isExact), random_(random) {
    const Index length = map_.length();
    const Kind kind = values.lines.kind;
    const bool isNarrow = bitsOf(tensor.type) < 32;
    // FLOAT16 holds the whole numbers up to 2,048.
    wholeLimit_ = isNarrow && length > 1024 ? 2 : values.role == Values::Role::Weight ? 3 : 4;
    const Index share = std::max<Index>(1, length / heavyCount);
    gain_ = kind == Kind::Magnitudes ? share : static_cast<Index>(std::sqrt(static_cast<double>(share)));
    lift_ = 0.69 * (bitWidth(share) - 1);
    if (const int excess = std::max(0, bitWidth(length) - 6); isNarrow && kind == Kind::Magnitudes) {
        scale_ = std::ldexp(1.0, -excess);
    } else if (isNarrow && kind == Kind::Squares) {
        scale_ = std::ldexp(1.0, -excess / 2);
    }
}

/// Never near 0, where losing it would change nothing.
double LineSource::term() {
    const double sign = values_.low < 0 ? random_.sign() : 1;
    return sign * (isExact_ ? static_cast<double>(random_.between(1, wholeLimit_))
                            : random_.uniform(values_.high / 4, values_.high));
}

/// 0 for a light element.
Index LineSource::weightAt(Index place) const {
    if (map_.length() <= leastTile) {
        return 0;
    }
    return place == 0 || place == map_.length() - 1 ? 2 : startsTile(place) || startsTile(place + 1) ? 1 : 0;
}

double LineSource::logit(Index line, Index place) {
    const Index weight = weightAt(place);
    const double value =
        weight == 0 ? random_.uniform(-2, 2) : lift_ + static_cast<double>(weight) * random_.uniform(0.5, 1);
    if (line % 4 == 2 && place == map_.length() - 1) {
        return 100; // overflows unless the maximum of the whole line is subtracted
    }
    return line % 2 == 0 ? value - lift_ - 4 : value; // below 0, a tile that is padded with zeros shows
}

double LineSource::key(Index place) {
    const Index weight = weightAt(place);
    const double value = random_.uniform(values_.low, values_.high);
    // The last is the heaviest, so that a running maximum has to change.
    const double lift = lift_ + 0.7 * static_cast<double>(place == 0 ? 1 : weight);
    return weight == 0 ? value : value / 4 + lift * values_.lines.unit;
}

/// Only the winner counts, so each line has it elsewhere.
double LineSource::contender(Index line, Index place) {
    const Index length = map_.length();
    const auto lastTile = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(length - 1)));
    const Index tileEnd = std::max<Index>(0, lastTile - 1);
    const Index anywhere = (line * 7919 + length * 2 / 3) % length;
    const Index winners[] = {length - 1, 0, tileEnd, anywhere, lastTile, lastTile / 2, length - 1, anywhere};
    const Index winner = winners[line % 8];
    const bool isTied = line % 8 == 3 && (place == length / 4 || place == length - 1);
    // On odd lines the runners-up crowd into the winner's tile.
    const bool isRunnerUp = weightAt(place) > 0 || (line % 2 == 1 && std::abs(place - winner) < 64);
    const double value = place == winner || isTied ? 7 + static_cast<double>(line % 31) / 32
                         : isRunnerUp              ? random_.uniform(4, 6.5)
                                                   : random_.uniform(0, 4);
    return line % 3 == 0 ? value - 9 : value; // below 0, a maximum that starts from 0 shows
}

/// A product in any order stays in range.
double LineSource::factor(Index place) {
    const Index weight = weightAt(place);
    const double magnitude = map_.length() <= leastTile ? random_.uniform(0.75, 1.25)
                             : weight == 0              ? 1
                             : weight == 2              ? 1.5
                             : startsTile(place)        ? 0.625
                                                        : 1.75;
    return magnitude * random_.sign();
}

double LineSource::sparseTerm(Index place) {
    if (weightAt(place) == 0 && random_.below(map_.length()) >= sparseTerms - heavyCount) {
        return values_.lines.zero;
    }
    const double sign = values_.low < 0 ? random_.sign() : 1;
    return values_.lines.zero + sign * static_cast<double>(random_.between(weightAt(place) == 0 ? 16 : 96, 115));
}

double LineSource::at(const Dims& coordinates) {
    const Index line = map_.lineAt(coordinates);
    const Index place = map_.placeAt(coordinates);
    const auto weighted = [&] { return term() * static_cast<double>(std::max<Index>(1, weightAt(place) * gain_)); };
    switch (values_.lines.kind) {
    case Kind::Logits:
        return logit(line, place);
    case Kind::Keys:
        return key(place);
    case Kind::Maximum:
        return contender(line, place);
    case Kind::Minimum:
        return -contender(line, place);
    case Kind::SparseSum:
        return sparseTerm(place);
    case Kind::Product:
        return factor(place);
    case Kind::Moments: // lines differ in their means, and so do the tiles of one
        return weighted() + static_cast<double>(1 + line % 3) +
               4 * static_cast<double>(place) / static_cast<double>(map_.length());
    default:
        return weighted() * scale_;
    }
}

} // namespace dmlref::generate
