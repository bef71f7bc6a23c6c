// Output = softmax(Scale * Q K^T + RelativePositionBias + mask) V, and what a GPU may return for it.
// With probabilities p and output o, an error in score j moves o by p[j] * (value[j] - o) times as much.
#include "ops/definition.h"

#include "model/stop.h"
#include "ops/attention/layout.h"
#include "ops/linear/terms.h"
#include "simd/tile.h"
#include "simd/transfer.h"

namespace dmlref::ops {
namespace {

using model::Lines;
using simd::Block;
using simd::ScratchMatrix;

/// The error of narrowing a score or a probability. Unless truncation is declared, that is to nearest.
Error ofNarrowing(double ulp, const model::Arithmetic& arithmetic) {
    return arithmetic.truncatesSteps() ? Error::narrowing(ulp) : Error::toNearest(ulp);
}

/// A score at the end of a stage.
Estimate stored(const Estimate& score) {
    const std::optional<NumberFormat>& format = score.arithmetic->intermediates;
    if (!format || !std::isfinite(score.value)) {
        return score;
    }
    const Error error = independently(score.error, ofNarrowing(format->ulp(score.reach()), *score.arithmetic));
    return mayOverflow(score, *format) ? score.unbounded() : score.withError(error);
}

/// Adds a bias to a value that is in place. A backend may also multiply the sum out, and never form it.
void addBias(Lines& lines, Index line, Index k, const Estimate& value, const Estimate& bias) {
    const Estimate sum = narrowed(value + bias);
    const double apart = sum.format().epsilon * (std::abs(value.value) + std::abs(bias.value));
    lines.values().row(line)[k] = sum.value;
    lines.setError(line, k, std::isfinite(sum.value) ? eitherOf(sum.error, Error::upTo(apart)) : sum.error);
}

/// The keys of one head with their bias, a line for each. Of the values, a line for each column.
Lines linesOf(const KeysOrValues& part, bool byColumn, const Dims& head, Index past, const Bounding& on) {
    const Index count = past + part.freshCount();
    Lines lines(byColumn ? part.elements() : count, byColumn ? count : part.elements());
    const auto read = [&](const Tensor& rows, Index first, const std::optional<Tensor>& biases) {
        const Input input = on.input(rows);
        if (!byColumn) {
            readLines(input, lines, first);
        } else {
            simd::copyTile(rows.transposed(), lines.values().columnRange(first, rows.size(0)).tensor());
        }
        for (Index row = 0; (biases || (byColumn && input.errors)) && row < rows.size(0); ++row) {
            for (Index column = 0; column < rows.size(1); ++column) {
                const Index line = byColumn ? column : first + row;
                const Index k = byColumn ? first + row : column;
                if (biases) {
                    addBias(lines, line, k, input[{row, column}], on.input(*biases)[{head[1], column}]);
                } else {
                    lines.setError(line, k, input.errorAt(rows.offsetOf({row, column})));
                }
            }
        }
    };
    if (past > 0) {
        read((part.past ? *part.past : *part.present).at(head).slice(0, 0, past), 0, std::nullopt);
    }
    if (part.fresh) {
        read(part.fresh->at(head), past, part.bias);
    }
    lines.finish(on.arithmetic());
    return lines;
}

/// What the errors of the scores do to the outputs of some queries. Each plane has, for each query and key, the change
/// of the key's probability; the three are as in model::InheritedErrors.
class ScoreEffects {
public:
    ScoreEffects(Index queries, Index keys) : upward(queries, keys), outward(queries, keys), variance(queries, keys) {}

    /// Comes after the planes are filled.
    void blend(const Lines& values) {
        ScratchMatrix<double> squares(values.count(), values.length());
        for (Index column = 0; column < values.count(); ++column) {
            const Block<double> line = values.values().row(column);
            ranges_.emplace_back(simd::minimum(line), simd::maximum(line));
            simd::assign(squares.row(column), line);
            squares.row(column) *= line;
        }
        for (const ScratchMatrix<double>* plane : {&upward, &outward, &variance}) {
            blends_.push_back(model::multiplyLines(*plane, values.values()));
        }
        blends_.push_back(model::multiplyLines(variance, squares));
        for (Index query = 0; query < upward.rows; ++query) {
            totals_.push_back(
                {simd::sum(upward.row(query)), simd::sum(outward.row(query)), simd::sum(variance.row(query))});
        }
    }

    Error on(Index query, Index column, double output) const {
        const auto blended = [&](Index plane) { return blends_[plane].row(query)[column]; };
        const auto effect = [&](Index plane) { return blended(plane) - output * totals_[query][plane]; };
        const double bias = std::max(std::abs(effect(0)), std::abs(effect(1)));
        const double deviation = std::sqrt(std::abs(blended(3) - output * (blended(2) + effect(2))));
        // Whatever the scores, an output is a blend of the values.
        const double farthest = std::max(ranges_[column].second - output, output - ranges_[column].first);
        const Error error{bias + model::deviationsAllowed * deviation, bias, deviation};
        return error.worst <= farthest ? error : Error::upTo(std::max(farthest, 0.0));
    }

    ScratchMatrix<double> upward;
    ScratchMatrix<double> outward;
    ScratchMatrix<double> variance;

private:
    std::vector<ScratchMatrix<double>> blends_;
    std::vector<std::array<double, 3>> totals_;
    std::vector<std::pair<double, double>> ranges_;
};

/// One head of one batch entry.
class Head {
public:
    Head(const MultiheadAttention1& op, const AttentionLayout& layout, const Dims& head, const Bounding& on)
        : op_(op), layout_(layout), on_(on), head_(head), past_(layout.pastKeysOf(head[0])),
          keys_(linesOf(layout.keys, false, keyHead(), past_, on)),
          values_(linesOf(layout.values, true, keyHead(), past_, on)) {}

    /// Returns how many keys matter to the query that has the fewest.
    double attend(std::span<const Index> queries) const {
        const Index count = std::ssize(queries);
        const Lines q = queryLines(queries);
        // Beside the narrowing of a score, the order of a float32 sum makes no difference.
        const bool isNarrowed = on_.arithmetic().intermediates && !on_.arithmetic().hasNarrowSums();
        const model::ProductSums products(q, keys_, on_.arithmetic(), isNarrowed ? model::Depth::Moments : on_.depth());
        Lines probabilities(count, keys_.count());
        ScoreEffects effects(count, keys_.count());
        std::vector<Estimate> divisors;
        double concentration = 0;
        for (Index row = 0; row < count; ++row) {
            model::throwIfStopped();
            divisors.push_back(weigh(scoresOf(products, row, queries[row]), row, probabilities, effects));
            concentration = std::fmax(concentration, simd::maximum(probabilities.values().row(row)));
        }
        probabilities.finish(on_.arithmetic());
        effects.blend(values_);
        const model::ProductSums blends(probabilities, values_, on_.arithmetic(), on_.depth());
        Limits& output = on_.limitsOf(layout_.output);
        for (Index row = 0; row < count; ++row) {
            const auto dividedBy = [&](const Estimate& divisor, Index column) {
                const Estimate o = blends.at(row, column) / divisor;
                return std::isfinite(o.value) ? o.withError(independently(o.error, effects.on(row, column, o.value)))
                                              : o.unbounded();
            };
            const auto apartFromDivisor = [&](Index column) {
                const Estimate o = dividedBy(divisors[row].withError({}), column);
                return std::pair(o.value, o.error * (1 / std::max(1 - divisors[row].limit(), 0.0)));
            };
            output.defineRow(layout_.output.at(head_).select(0, queries[row]),
                             std::bind_front(dividedBy, divisors[row]), apartFromDivisor);
        }
        return concentration > 0 ? 1 / concentration : 1;
    }

    /// The outputs of a query share the errors of its scores, as far as the columns of the values are correlated. With
    /// few keys that matter, they all are.
    Index columnsAlike(double keysThatMatter) const {
        const simd::Matrix<double>& v = values_.values();
        const auto keys = static_cast<double>(v.columns);
        double squares = 0;
        for (Index column = 1; column < v.rows; ++column) {
            const Block<double> a = v.row(column);
            const Block<double> b = v.row(column / 2);
            const auto covariance = [&](Block<double> x, Block<double> y) {
                return simd::dot(x, y) - simd::sum(x) * simd::sum(y) / keys;
            };
            squares += std::fmin(std::pow(covariance(a, b), 2) / (covariance(a, a) * covariance(b, b)), 1.0);
        }
        return std::min(v.rows,
                        1 + static_cast<Index>(std::abs(squares) + static_cast<double>(v.rows) / keysThatMatter));
    }

private:
    Dims keyHead() const { return {head_[0], head_[1] / (op_.QueryHeadCount / op_.KeyValueHeadCount)}; }

    Lines queryLines(std::span<const Index> queries) const {
        Lines lines(std::ssize(queries), keys_.length());
        for (Index line = 0; line < lines.count(); ++line) {
            const Input query = on_.input(layout_.query.at(head_).select(0, queries[line]));
            readLines(query, lines, line);
            for (Index k = 0; layout_.queryBias && k < lines.length(); ++k) {
                addBias(lines, line, k, query[{k}], on_.input(*layout_.queryBias)[{head_[1], k}]);
            }
        }
        lines.finish(on_.arithmetic());
        return lines;
    }

    /// The scores of the keys that a query sees. With a cache, attention is causal.
    std::vector<Estimate> scoresOf(const model::ProductSums& products, Index row, Index query) const {
        const Dims at = head_.followedBy({query});
        const Index seen = layout_.pastLengths ? std::min(keys_.count(), past_ + query + 1) : keys_.count();
        const simd::Range kept = layout_.keptKeysOf(head_[0], keys_.count());
        const auto mask =
            layout_.booleanMask ? simd::readAll<double>(layout_.booleanMask->at(at)) : simd::Scratch<double>(0);
        const auto bias = layout_.positionBias ? std::optional(on_.input(layout_.positionBias->at(at))) : std::nullopt;
        // The scale may be applied to the queries, or its root to both them and the keys.
        const model::Epilogue scaled{.scale = op_.Scale,
                                     .rescaledOperands = model::isPowerOfTwo(op_.Scale) ? 0.0 : 2.0};
        std::vector<Estimate> scores;
        scores.reserve(seen);
        for (Index key = 0; key < seen; ++key) {
            Estimate score = stored(products.at(row, key, scaled));
            if (bias) {
                score = stored(score + (*bias)[{key}]);
            }
            if (key < kept.begin || key >= kept.end || (mask.size() > 0 && mask[key] == 0)) {
                score = stored(score + op_.MaskFilterValue);
            }
            scores.push_back(score);
        }
        return scores;
    }

    /// Fills one row of the probabilities and of the effects. Returns the probabilities' sum, by which a backend
    /// divides: that is 1, or unbounded when a score is special or unbounded.
    Estimate weigh(const std::vector<Estimate>& scores, Index row, Lines& probabilities, ScoreEffects& effects) const {
        const model::Arithmetic& arithmetic = on_.arithmetic();
        const Block<double> all = probabilities.values().row(row);
        const Block<double> p = all.first(std::ssize(scores));
        for (const Block<double> line :
             {all, effects.upward.row(row), effects.outward.row(row), effects.variance.row(row)}) {
            simd::assign(line, 0);
        }
        std::transform(scores.begin(), scores.end(), p.begin(), [](const Estimate& score) { return score.value; });
        const double peak = simd::maximum(p);
        p -= peak;
        simd::exp(p);
        const double total = simd::sum(p);
        p *= 1 / total;
        const bool isStudied = on_.depth() == model::Depth::Orders;
        const double grid = arithmetic.intermediates.value_or(arithmetic.steps).epsilon / static_cast<double>(p.size());
        const double repeats = isStudied ? model::repeatsAmong(p, grid).others : 0;

        model::Sum sum = on_.sum();
        sum.leaveSizeOpen();
        double leastTotal = 0;
        double lost = 0;
        bool isBounded = std::isfinite(total);
        for (Index key = 0; key < p.size(); ++key) {
            const Estimate& score = scores[key];
            sum.add({p[key] * total, {}, &arithmetic});
            isBounded = isBounded && score.error.isBounded();
            if (!std::isfinite(score.value)) {
                continue;
            }
            // A running maximum splits the exp in two, and the scale may be folded with log2(e).
            const double ofExp = model::expError(peak - score.value, arithmetic) + model::expError(0, arithmetic);
            const Error error =
                score.error + Error::upTo(ofExp) + Error::rounding(arithmetic.steps.epsilon * std::abs(score.value));
            const double limit = error.limit();
            const double gain =
                limit < 0.125 ? p[key] * (1 + limit) : std::exp(score.value + limit - peak) / total / limit;
            leastTotal += p[key] * std::max(1 - limit, 0.0);
            effects.upward.row(row)[key] = gain * error.systematic;
            effects.outward.row(row)[key] = gain * std::copysign(error.bias(), score.value);
            effects.variance.row(row)[key] = gain * gain * error.variance() * (1 + repeats);
            if (const std::optional<NumberFormat>& format = arithmetic.intermediates) {
                // It may be narrowed before or after it is divided by the sum, and equal ones round alike.
                const double ulp = format->epsilon * p[key];
                const double underflow =
                    p[key] < format->smallestNormal ? std::min(p[key], arithmetic.underflow(*format)) : 0;
                const Error narrowing = repeats > 0 ? Error::narrowing(ulp) : ofNarrowing(ulp, arithmetic);
                probabilities.setError(row, key, narrowing + Error::rounding(underflow));
                lost += underflow;
            }
        }
        const double growth = 1 / std::max(leastTotal, 0x1p-100);
        effects.upward.row(row) *= growth;
        effects.outward.row(row) *= growth;
        effects.variance.row(row) *= growth * growth;
        // The sum may or may not lack what underflows.
        const Estimate divisor{1, sum.total().error * (1 / total) + Error::upTo(lost), &arithmetic};
        return isBounded ? divisor.shared() : divisor.unbounded();
    }

    const MultiheadAttention1& op_;
    const AttentionLayout& layout_;
    const Bounding& on_;
    Dims head_;
    Index past_;
    Lines keys_;
    Lines values_;
};

/// Present = the past rows, then the fresh ones with their bias
void definePresent(const KeysOrValues& part, const AttentionLayout& layout, const Bounding& on) {
    if (!part.present) {
        return;
    }
    Limits& present = on.limitsOf(*part.present);
    present.forEachWanted(64, [&](Index i, const Dims&) {
        const Dims at = coordinatesOf(i, part.present->sizes);
        const Index fresh = at[2] - layout.pastKeysOf(at[0]);
        if (fresh >= 0 && fresh < part.freshCount()) {
            const Estimate value = on.input(*part.fresh)[at.with(2, fresh)];
            present.set(i, part.bias ? value + on.input(*part.bias)[{at[1], at[3]}] : value);
        } else if (fresh < 0 && part.past) {
            present.set(i, on.input(*part.past).errorAt(part.past->offsetOf(at)));
        }
    });
}

void attention(const MultiheadAttention1& op, const Bounding& on) {
    const AttentionLayout layout(op);
    Limits& output = on.limitsOf(layout.output);
    const Index width = layout.output.size(3);
    std::mutex mutex;
    const Index together = std::clamp<Index>((1 << 17) / layout.keyRoom, 1, 128);
    parallelForEach(layout.query.sizes.first(2), 1 << 14, [&](const Dims& at) {
        std::vector<Index> queries;
        for (Index query = 0; query < layout.query.size(2); ++query) {
            if (output.wantsAny(layout.output.offsetOf(at.followedBy({query})), width)) {
                queries.push_back(query);
            }
        }
        if (!queries.empty()) {
            const Head head(op, layout, at, on);
            parallelForEach(ceilDivide(std::ssize(queries), together), 1 << 14, [&](Index run) {
                const std::span<const Index> rest = std::span(queries).subspan(run * together);
                const double spread = head.attend(rest.first(std::min<std::size_t>(together, rest.size())));
                const Index alike = head.columnsAlike(spread);
                const std::scoped_lock lock(mutex);
                output.sharing = std::max(output.sharing, alike);
            });
        }
    });
    definePresent(layout.keys, layout, on);
    definePresent(layout.values, layout, on);
}

} // namespace

void defineAttention(Definitions& definitions) {
    constexpr const char* accuracy =
        "The errors of the scores, each weighed by its probability and by how far its value is from the output, and "
        "those of two sums. Scores and probabilities of a narrow type may be narrowed.";
    definitions.add<MultiheadAttention1>(Work::Sums, accuracy, attention).multipliesMatrices = true;
    definitions
        .add<MultiheadAttention>(
            Work::Sums, accuracy,
            [](const MultiheadAttention& op, const Bounding& on) { attention(newestForm(op), on); })
        .multipliesMatrices = true;
}

} // namespace dmlref::ops
