#include "model/products.h"

#include "simd/lanes.h"
#include "simd/product.h"
#include "simd/tile.h"

namespace dmlref::model {
namespace {

using simd::Block;
using simd::Matrix;
using simd::ScratchMatrix;

/// No float32 sum is exact whose terms span more than this.
constexpr double exactSpan = 0x1p24;

ScratchMatrix<double> zerosLike(const Matrix<double>& other) {
    ScratchMatrix<double> zeros(other.rows, other.columns);
    simd::clearTile(zeros.tensor());
    return zeros;
}

ScratchMatrix<double> magnitudesOf(const Matrix<double>& values) {
    ScratchMatrix<double> magnitudes(values.rows, values.columns);
    for (Index line = 0; line < values.rows; ++line) {
        simd::assign(magnitudes.row(line), values.row(line));
        simd::apply(simd::Unary::Abs, magnitudes.row(line));
    }
    return magnitudes;
}

double grainOfLine(Block<double> values, double largest) {
    double grain = INFINITY;
    for (Index k = 0; k < values.size() && grain * exactSpan >= largest; ++k) {
        grain = std::min(grain, grainOf(values[k]));
    }
    return grain * exactSpan >= largest ? grain : 0;
}

} // namespace

ScratchMatrix<double> multiplyLines(const Matrix<double>& a, const Matrix<double>& b) {
    ScratchMatrix<double> product(a.rows, b.rows);
    if (std::min(a.rows, b.rows) > 2) {
        simd::Multiplier<double>().multiply({a.tensor()}, {b.tensor().transposed()}, product);
        return product;
    }
    // So few lines do not repay packing the others.
    for (Index row = 0; row < a.rows; ++row) {
        for (Index column = 0; column < b.rows; ++column) {
            product.row(row)[column] = simd::dot(a.row(row), b.row(column));
        }
    }
    return product;
}

Lines::Lines(Index count, Index length) : values_(count, length), squares_(count, length), facts_(count) {}

void Lines::setError(Index line, Index k, const Error& error) {
    if (error.worst == 0) {
        return;
    }
    if (!errors_) {
        errors_.emplace(ErrorPlanes{zerosLike(values_), zerosLike(values_), zerosLike(values_)});
    }
    // An error whose worst case is below its six deviations must not come out of a short sum larger than it went in.
    const double limit = error.limit();
    errors_->upward.row(line)[k] = std::min(error.systematic, limit);
    errors_->outward.row(line)[k] = std::copysign(std::min(error.bias(), limit), values_.row(line)[k]);
    errors_->variance.row(line)[k] = error.isBounded() ? std::min(error.variance(), limit * limit / 3) : INFINITY;
}

void Lines::finish(const Arithmetic& arithmetic) {
    for (Index line = 0; line < count(); ++line) {
        const Block<double> values = values_.row(line);
        simd::combine(simd::Binary::Multiply, squares_.row(line), values, values);
        Facts& facts = facts_[line];
        facts.largest = std::sqrt(simd::maximum(squares_.row(line)));
        facts.nonzeros = static_cast<double>(length() - std::count(values.begin(), values.end(), 0.0));
        facts.grain = grainOfLine(values, facts.largest);
        if (!arithmetic.operands && !arithmetic.hasNarrowSteps()) {
            continue;
        }
        const NumberFormat format = coarserOf(arithmetic.operands.value_or(arithmetic.steps), arithmetic.steps);
        const double underflow = arithmetic.underflow(format);
        for (const double value : values) {
            const bool isHeld = format.rounded(value) == value;
            facts.isCut = facts.isCut || !isHeld;
            const bool mayLose = std::abs(value) < format.smallestNormal && (!isHeld || arithmetic.flushes(format));
            facts.lost += mayLose ? std::min(std::abs(value), underflow) : 0;
        }
        facts.lost = facts.largest > format.largest ? INFINITY : facts.lost;
    }
}

double Lines::narrowestSpan() const {
    double span = INFINITY;
    for (const Facts& facts : facts_) {
        span = facts.nonzeros > 0 ? std::fmin(span, facts.largest / facts.grain) : span;
    }
    return span;
}

ProductFloors::ProductFloors(const Lines& left, const Lines& right, const Arithmetic& arithmetic, double scale)
    : left_(left), rightNonzeros_(right.count()), squares_(multiplyLines(left.squares_, right.squares_)),
      scale_(scale) {
    const bool mayBeExact = left.narrowestSpan() * right.narrowestSpan() <= exactSpan;
    unit_ = mayBeExact || arithmetic.joinsRuns ? 0 : arithmetic.productAccumulator.unit();
    for (Index line = 0; line < right.count(); ++line) {
        rightNonzeros_[line] = right.facts_[line].nonzeros;
    }
}

void ProductFloors::convert(Index row, Block<double> values) const {
    const auto floorOf = [nonzeros = left_.facts_[row].nonzeros, scale = scale_,
                          unit = unit_](double value, double otherNonzeros, double squares) {
        const double floor = unit * floorOfAdding(std::min(nonzeros, otherNonzeros), value, scale * scale * squares);
        return scale * squares != 0 && floor < INFINITY ? floor : 0;
    };
    simd::transform(floorOf, values, Block<double>(rightNonzeros_), squares_.row(row));
}

ProductSums::Plane::Plane(const Matrix<double>& a, const Matrix<double>& b, bool areFewWanted)
    : a_(a), b_(b), all_(areFewWanted ? std::nullopt : std::optional(multiplyLines(a, b))) {}

ProductSums::ProductSums(const Lines& left, const Lines& right, const Arithmetic& arithmetic, Depth depth,
                         const Dims& strides, bool areFewWanted)
    : left_(left), right_(right), arithmetic_(arithmetic), depth_(depth), strides_(strides),
      sums_(left.values_, right.values_, areFewWanted), squares_(left.squares_, right.squares_, areFewWanted) {
    if (left.narrowestSpan() * right.narrowestSpan() <= exactSpan) {
        magnitudes_ = multiplyLines(magnitudesOf(left.values_), magnitudesOf(right.values_));
    }
    if (const auto& errors = left.errors_) {
        inherited_.push_back({{errors->upward, right.values_, areFewWanted},
                              {errors->outward, right.values_, areFewWanted},
                              {errors->variance, right.squares_, areFewWanted}});
    }
    if (const auto& errors = right.errors_) {
        inherited_.push_back({{left.values_, errors->upward, areFewWanted},
                              {left.values_, errors->outward, areFewWanted},
                              {left.squares_, errors->variance, areFewWanted}});
    }
}

double ProductSums::spanOf(Index row, Index column) const {
    const Lines::Facts& a = left_.facts_[row];
    const Lines::Facts& b = right_.facts_[column];
    return a.grain == 0 || b.grain == 0 ? INFINITY : (a.largest / a.grain) * (b.largest / b.grain);
}

Terms ProductSums::termsAt(Index row, Index column, double addend) const {
    const Lines::Facts& a = left_.facts_[row];
    const Lines::Facts& b = right_.facts_[column];
    Terms terms{.count = std::min(a.nonzeros, b.nonzeros),
                .sum = sums_.at(row, column),
                .squares = squares_.at(row, column),
                .grain = 0,
                .areProducts = true};
    terms.magnitude = std::sqrt(terms.count * terms.squares); // Cauchy and Schwarz
    if (terms.squares == 0) {
        terms.count = 0;
        terms.grain = INFINITY;
    } else if (magnitudes_ && spanOf(row, column) <= exactSpan) {
        terms.magnitude = magnitudes_->row(row)[column];
        terms.grain = a.grain * b.grain;
    }
    if (depth_ == Depth::Orders && terms.count > 1 && std::isfinite(terms.squares + addend)) {
        const simd::Scratch<double> products(left_.length());
        simd::assign(products, left_.values_.row(row));
        products *= right_.values_.row(column);
        products[0] += addend;
        terms.orders = studyOrders(products, arithmetic_.productAccumulator, strides_);
        terms.orders.squaresInRuns = arithmetic_.joinsRuns ? partialSquaresInRuns(products, float8Run) : 0;
    }
    return terms;
}

Error ProductSums::inheritedAt(Index row, Index column, double repeats) const {
    Error error;
    for (const InheritedPlanes& planes : inherited_) {
        const double bias = std::max(std::abs(planes.upward.at(row, column)), std::abs(planes.outward.at(row, column)));
        const double deviation = std::sqrt(planes.variance.at(row, column) * (1 + repeats));
        error += {bias + deviationsAllowed * deviation, bias, deviation};
    }
    return error;
}

/// Of rounding or truncating the operands to a shorter format.
Error ProductSums::ofCutting(const Terms& products, Index row, Index column) const {
    const Lines::Facts& a = left_.facts_[row];
    const Lines::Facts& b = right_.facts_[column];
    const double cuts = (a.isCut ? 1 : 0) + (b.isCut ? 1 : 0);
    if (cuts == 0 && a.lost + b.lost == 0) {
        return {};
    }
    const double epsilon = std::max(arithmetic_.operands.value_or(float32).epsilon, arithmetic_.steps.epsilon);
    return products.ofRoundingEach(cuts, epsilon) + Error::upTo(a.lost * b.largest + b.lost * a.largest);
}

[[gnu::flatten]] Estimate ProductSums::at(Index row, Index column, const Epilogue& epilogue) const {
    const double scale = epilogue.scale;
    const Estimate& addend = epilogue.addend;
    const bool joinsTheSum = scale != 0 && std::isfinite(scale) && addend.value != 0;
    Terms terms = termsAt(row, column, joinsTheSum ? addend.value / scale : 0);
    const double products = terms.sum;
    terms.inherited =
        independently(inheritedAt(row, column, terms.orders.repeats.others), ofCutting(terms, row, column));
    if (epilogue.rescaledOperands > 0) {
        const double epsilon = arithmetic_.intermediates.value_or(arithmetic_.steps).epsilon;
        const Error rescaling = terms.ofRoundingEach(epilogue.rescaledOperands, epsilon / 2);
        terms.inherited = independently(terms.inherited, rescaling + Error{.worst = rescaling.worst});
    }
    if (const auto& stored = arithmetic_.intermediates;
        epilogue.storesProducts && stored && spanOf(row, column) * stored->unit() > 1) {
        terms.inherited = independently(terms.inherited, terms.ofRoundingEach(1, stored->unit()).unbiased());
    }
    if (joinsTheSum) {
        terms.add(addend.value / scale);
    }
    Estimate total = terms.total(arithmetic_, scale);
    total.value = scale * products + addend.value;
    if (!std::isfinite(total.value)) {
        return total.error.isBounded() && addend.error.isBounded() ? total.withError({}) : total.unbounded();
    }
    // The product may be stored before it is scaled, and before the addend joins it.
    const auto ofStoring = [&](double value, double factor) {
        const Estimate stored{value, total.error * (1 / factor), &arithmetic_};
        const NumberFormat& format = *arithmetic_.intermediates;
        return mayOverflow(stored, format) && factor == 1 ? Error::unbounded()
                                                          : conversionError(stored, format).ofAnySign() * factor;
    };
    if (arithmetic_.intermediates && scale != 0 && !isPowerOfTwo(scale)) {
        total.error = independently(total.error, ofStoring(products, scale));
    }
    if (arithmetic_.intermediates && addend.value != 0) {
        total.error = independently(total.error, ofStoring(scale * products, 1));
    }
    return total.plus(addend.error.ofAnySign());
}

} // namespace dmlref::model
