// Attention. With probabilities p and output o, an error in score j moves o by p[j] * (value[j] - o) times as much.
#include "ops/attention/layout.h"
#include "oracle/bounds/groups.h"
#include "oracle/bounds/rules.h"
#include "oracle/model/functions.h"
#include "oracle/model/sum.h"
#include "simd/transfer.h"

namespace dmlref::oracle {
namespace {

ops::MultiheadAttention1 attentionOf(const Trial& trial) {
    const bool isOldVersion = trial.type() == OperatorType::MultiheadAttention;
    return isOldVersion ? ops::newestForm(trial.as<ops::MultiheadAttention>()) : trial.as<ops::MultiheadAttention1>();
}

/// The standard deviation of rounding to nearest, in ULP.
const double roundingDeviation = 1 / std::sqrt(12.0);

/// The keys or the values of one head, with their bias.
struct Rows {
    Index width = 0;
    std::vector<double> elements;

    double operator()(Index row, Index column) const { return elements[row * width + column]; }
};

/// One key, as one query sees it.
struct Key {
    Index position;
    double score;
    /// Of the score. The exp's relative error counts as one more.
    Error error;
    /// The mean change of the score if it is narrowed toward zero.
    double truncation = 0;
    double probability = 0;
    /// The change of the probability for each unit of the score's error. For small errors it is the probability.
    double gain = 0;
    /// How many keys have this very score, and so the same errors.
    double repeats = 1;
};

double magnitudeOf(std::span<const Key> keys, std::span<const double> values) {
    double magnitude = 0;
    for (std::size_t j = 0; j < keys.size(); ++j) {
        magnitude += keys[j].probability * std::abs(values[j]);
    }
    return magnitude;
}

/// What the errors of the scores do to an output.
Error fromScores(std::span<const Key> keys, std::span<const double> values, double output) {
    Error error;
    double variance = 0;
    double truncation = 0;
    double farthest = 0;
    for (std::size_t j = 0; j < keys.size(); ++j) {
        const Key& key = keys[j];
        if (key.gain > 0) {
            const double effect = key.gain * (values[j] - output);
            error += key.error * effect;
            variance += key.repeats * std::pow(key.error.deviation * effect, 2);
            truncation += key.truncation * effect;
            farthest = std::max(farthest, std::abs(values[j] - output));
        }
    }
    // Whatever the scores, an output is a blend of the values.
    return {std::fmin(error.worst, farthest), std::fmin(error.systematic + std::abs(truncation), farthest),
            std::fmin(std::sqrt(variance), farthest)};
}

/// What narrowing the probabilities to float16 does to an output, before or after they are divided by their sum.
Error fromNarrowing(std::span<const Key> keys, std::span<const double> values, double output) {
    // Truncation shrinks all probabilities, and equal ones round alike.
    Error error{0, float16.epsilon * std::abs(output), 0};
    double variance = 0;
    for (std::size_t j = 0; j < keys.size(); ++j) {
        const double probability = keys[j].probability;
        const double size = std::max(std::abs(values[j]), std::abs(values[j] - output));
        const double loss = std::min(probability, std::max(float16.epsilon * probability, float16.ulp(0))) * size;
        error.worst += loss;
        if (probability < float16.smallestNormal) {
            error.systematic += loss;
        } else {
            variance += std::pow(roundingDeviation * loss, 2);
        }
    }
    error.deviation = std::sqrt(variance);
    return error;
}

class Attention {
public:
    explicit Attention(Trial& trial)
        : trial_(trial), arithmetic_(trial.arithmetic()), op_(attentionOf(trial)), layout_(op_),
          isLarge_(trial.output().count() * layout_.keyRoom * 2 > termsWorthStudying) {}

    void bound() {
        OutputCheck& output = trial_.output();
        const Index width = layout_.output.size(3);
        output.sharing = width;
        parallelForEach(layout_.query.sizes.first(2), 1 << 14, [&](const Dims& head) {
            const Index keyHead = head[1] / (op_.QueryHeadCount / op_.KeyValueHeadCount);
            const Rows keys = rowsOf(layout_.keys, "OutputPresentKeyTensor", head[0], keyHead);
            const Rows values = rowsOf(layout_.values, "OutputPresentValueTensor", head[0], keyHead);
            for (Index query = 0; query < layout_.query.size(2); ++query) {
                const Dims at = head.followedBy({query});
                const Index first = layout_.output.offsetOf(at);
                if (output.anyOpen(first, width)) {
                    const std::vector<Key> seen = probabilities(scores(at, keys));
                    Sum sum(arithmetic_, isLarge_);
                    std::for_each(seen.begin(), seen.end(), [&](const Key& key) { sum.add(key.probability); });
                    const Estimate divisor = sum.total();
                    for (Index column = 0; column < width; ++column) {
                        if (output.isOpen(first + column)) {
                            output.bound(first + column, blend(seen, divisor, values, column));
                        }
                    }
                }
            }
        });
        boundPresent(trial_.output("OutputPresentKeyTensor"), layout_.keys);
        boundPresent(trial_.output("OutputPresentValueTensor"), layout_.values);
    }

private:
    Index pastRows(Index entry) const {
        const Index room = layout_.keyRoom - layout_.keys.freshCount();
        const Index most = layout_.keys.past ? std::min(room, layout_.keys.pastCount()) : room;
        return layout_.pastLengths ? std::clamp<Index>(layout_.pastLengths->get<Index>({entry}), 0, most) : most;
    }

    Rows rowsOf(const ops::KeysOrValues& part, std::string_view presentField, Index entry, Index head) const {
        Rows rows{part.elements()};
        const Index past = pastRows(entry);
        rows.elements.resize((past + part.freshCount()) * rows.width);
        const simd::Block<double> all(rows.elements.data(), std::ssize(rows.elements));
        if (past > 0) {
            const Tensor source = part.past ? *part.past : trial_.output(presentField)->reference().withRank(4);
            simd::read(source.at({entry, head}), 0, all.first(past * rows.width));
        }
        if (part.fresh) {
            const simd::Block<double> fresh = all.part(past * rows.width, part.freshCount() * rows.width);
            simd::read(part.fresh->at({entry, head}), 0, fresh);
            if (part.bias) {
                fresh += simd::readAll<double>(part.bias->select(0, head).repeated(0, part.freshCount()));
            }
        }
        return rows;
    }

    /// Only the fresh rows have a bias added. All else is copied.
    void boundPresent(OutputCheck* present, const ops::KeysOrValues& part) const {
        if (present != nullptr && part.fresh) {
            present->forEachOpen(64, [&](Index i, const Dims&) {
                Dims at = coordinatesOf(i, part.present->sizes);
                at[2] -= pastRows(at[0]);
                if (at[2] >= 0 && at[2] < part.freshCount()) {
                    present->bound(i, trial_.given(*part.fresh, at) +
                                          (part.bias ? part.bias->get<double>({at[1], at[3]}) : 0));
                }
            });
        }
    }

    /// `at` is the batch entry, the head and the query.
    bool isMasked(const Dims& at, Index key) const {
        return (layout_.booleanMask && layout_.booleanMask->get<Index>(at.followedBy({key})) == 0) ||
               (layout_.keyEnds && key >= layout_.keyEnds->get<Index>({at[0]})) ||
               (layout_.keyStarts && key < layout_.keyStarts->get<Index>({at[0]}));
    }

    /// A stage whose result is the key's score so far.
    void endStage(Key& key) const {
        if (!std::isfinite(key.score)) {
            return;
        }
        key.error += Error::upTo(arithmetic_.steps->unit() * std::abs(key.score));
        if (arithmetic_.narrows()) {
            const double ulp = float16.ulp(key.score);
            key.error.worst += ulp;
            key.error.deviation = std::hypot(key.error.deviation, roundingDeviation * ulp);
            key.truncation -= std::copysign(ulp / 2, key.score);
        }
    }

    std::vector<Key> scores(const Dims& at, const Rows& keys) const {
        const simd::Scratch<double> query = simd::readAll<double>(layout_.query.at(at));
        if (layout_.queryBias) {
            query += simd::readAll<double>(layout_.queryBias->select(0, at[1]));
        }
        const Index count = std::ssize(keys.elements) / keys.width;
        const Index seen = layout_.pastLengths ? std::min(count, pastRows(at[0]) + at[2] + 1) : count;
        // Queries and keys are rounded again when a bias is added, or when an inexact scale is applied to them.
        const bool scalesExactly = float16.holds(1 / op_.Scale) && float16.holds(op_.Scale);
        const double roundings = (layout_.queryBias ? 2 : 0) + (scalesExactly ? 0 : 2);
        const double epsilon = arithmetic_.narrows() ? float16.epsilon : float32.epsilon;
        std::vector<Key> result;
        // Beside narrowing, a worst case for the float32 sum costs nothing.
        Sum sum(arithmetic_, isLarge_ || arithmetic_.narrowingDominates());
        for (Index j = 0; j < seen; ++j) {
            double magnitude = 0;
            double squares = 0;
            for (Index e = 0; e < keys.width; ++e) {
                sum.addProduct(query[e], keys(j, e), op_.Scale);
                const double term = query[e] * keys(j, e) * op_.Scale;
                magnitude += std::abs(term);
                squares += term * term;
            }
            const Estimate product = sum.total();
            const Error ofOperands =
                Error{magnitude, 0, roundingDeviation * std::sqrt(squares)} * (roundings * epsilon);
            Key key{j, product.value, product.error + ofOperands, -roundings * epsilon / 2 * product.value};
            if (arithmetic_.narrows() && std::abs(key.score) > float16.largest) {
                key.error = Error::unbounded();
            }
            endStage(key);
            if (layout_.positionBias) {
                key.score += layout_.positionBias->get<double>(at.followedBy({j}));
                endStage(key);
            }
            if (isMasked(at, j)) {
                key.score += op_.MaskFilterValue;
                endStage(key);
            }
            result.push_back(key);
        }
        return result;
    }

    /// Empty when a score is special or unbounded, which leaves the whole row open.
    std::vector<Key> probabilities(std::vector<Key> keys) const {
        const auto byScore = [](const Key& a, const Key& b) { return a.score > b.score; };
        if (std::any_of(keys.begin(), keys.end(),
                        [](const Key& key) { return !(key.score < INFINITY) || !key.error.isBounded(); })) {
            return {};
        }
        std::sort(keys.begin(), keys.end(), byScore);
        const double peak = keys.front().score;
        double total = 0;
        double leastTotal = 0;
        for (Key& key : keys) {
            if (std::isfinite(key.score)) {
                // A running maximum splits the exp in two, and the scale may be folded with log2(e).
                const double epsilons = 2 * instructionEpsilons + 2 * (peak - key.score) + std::abs(key.score);
                key.error += Error::upTo(epsilons * arithmetic_.steps->epsilon);
            }
            total += std::exp(key.score - peak);
            leastTotal += std::exp(key.score - key.error.limit() - peak);
        }
        for (Key& key : keys) {
            const double limit = key.error.limit();
            const auto [first, end] = std::equal_range(keys.begin(), keys.end(), key, byScore);
            key.repeats = static_cast<double>(end - first);
            key.probability = std::exp(key.score - peak) / total;
            key.gain = std::isfinite(key.score)
                           ? std::exp(key.score + limit - peak) * -std::expm1(-limit) / limit / leastTotal
                           : 0;
        }
        return keys;
    }

    /// sum(probability * value) / sum(probability), for one column of the values.
    Estimate blend(std::span<const Key> keys, const Estimate& divisor, const Rows& values, Index column) const {
        Sum sum(arithmetic_, isLarge_);
        std::vector<double> v;
        for (const Key& key : keys) {
            sum.addProduct(key.probability, v.emplace_back(values(key.position, column)));
        }
        const Estimate output = sum.total() / divisor;
        if (keys.empty() || !std::isfinite(output.value)) {
            return output.unbounded();
        }
        const Error narrowing = arithmetic_.narrows() ? fromNarrowing(keys, v, output.value) : Error{};
        const Error fromBias =
            layout_.values.bias ? Error::upTo(arithmetic_.stored->epsilon * magnitudeOf(keys, v)) : Error{};
        Error error = fromScores(keys, v, output.value);
        error = {error.worst + narrowing.worst, error.systematic + narrowing.systematic,
                 std::hypot(error.deviation, narrowing.deviation)};
        return output.plus(error + fromBias);
    }

    Trial& trial_;
    const Arithmetic& arithmetic_;
    ops::MultiheadAttention1 op_;
    ops::AttentionLayout layout_;
    bool isLarge_;
};

/// The product with the values is a sum over all keys, whose own deviation is often enough.
void settleAttention(Trial& trial) {
    OutputCheck& output = trial.output();
    if (trial.has("PastSequenceLengthsTensor")) {
        return;
    }
    const Index keys = ops::AttentionLayout(attentionOf(trial)).keyRoom;
    settleTypicalSums(output, keys, nullptr);
    if (output.anyOpen() && trial.has("ValueTensor") && !trial.has("BiasTensor") && trial.outputs().size() == 1) {
        settleTypicalSums(output, keys,
                          trial.resultOnMagnitudes(trial.desc(), {"ValueTensor", "PastValueTensor"}).data());
    }
}

} // namespace

const Rule attentionRule{
    Work::Computes,
    "The errors of the scores, each weighed by its probability and by how far its value is from the output, and those "
    "of two sums in any order. FLOAT16 scores and probabilities may be narrowed.",
    [](Trial& trial) { Attention(trial).bound(); }, settleAttention, true};

} // namespace dmlref::oracle
