// Attention and recurrent operators: a sequence taken in pieces equals the sequence taken at once.
#include "support/run_operator.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

using namespace dmlref;
using test::Call;
using test::randomValues;
using test::Values;

namespace {

constexpr DataType f32 = DataType::Float32;
constexpr Index tokens = 21;
constexpr Index heads = 4;
constexpr Index keyHeads = 2;
constexpr Index headSize = 5;
constexpr Index capacity = 24;
const Values queries = randomValues(tokens * heads * headSize, 1);
const Values keys = randomValues(tokens * keyHeads * headSize, 2);
const Values values = randomValues(tokens * keyHeads * headSize, 3);

Values rowsOf(const Values& all, Index first, Index count, Index width) {
    return {all.begin() + first * width, all.begin() + (first + count) * width};
}

/// Attends with tokens `first` to `first + count`, and updates the caches.
Values attend(Index first, Index count, double pastLength, Values& keyCache, Values& valueCache) {
    constexpr Index width = keyHeads * headSize;
    Call call(OperatorType::MultiheadAttention1);
    call.input("QueryTensor", f32, {1, count, heads * headSize}, rowsOf(queries, first, count, heads * headSize))
        .input("KeyTensor", f32, {1, count, width}, rowsOf(keys, first, count, width))
        .input("ValueTensor", f32, {1, count, width}, rowsOf(values, first, count, width))
        .input("PastSequenceLengthsTensor", DataType::Int32, {1}, {pastLength})
        .output("OutputTensor", f32, {1, count, heads * headSize})
        .input("OutputPresentKeyTensor", f32, {1, keyHeads, capacity, headSize}, keyCache)
        .input("OutputPresentValueTensor", f32, {1, keyHeads, capacity, headSize}, valueCache)
        .set("QueryHeadCount", heads)
        .set("KeyValueHeadCount", keyHeads)
        .setNumber("Scale", 0.5)
        .run();
    keyCache = call.values("OutputPresentKeyTensor");
    valueCache = call.values("OutputPresentValueTensor");
    return call.values("OutputTensor");
}

double plainCausalAttention(Index token, Index head, Index element) {
    double weighted = 0;
    double total = 0;
    for (Index j = 0; j <= token; ++j) {
        const Index row = (j * keyHeads + head / (heads / keyHeads)) * headSize;
        double score = 0;
        for (Index e = 0; e < headSize; ++e) {
            score += 0.5 * queries[(token * heads + head) * headSize + e] * keys[row + e];
        }
        weighted += std::exp(score) * values[row + element];
        total += std::exp(score);
    }
    return weighted / total;
}

Call gru(Index steps, Index batch, const Values& input, const Values& lengths) {
    constexpr Index size = 90;
    const OperatorDesc sigmoid(OperatorType::ActivationSigmoid);
    const OperatorDesc tanh(OperatorType::ActivationTanh);
    Call call(OperatorType::Gru);
    call.input("InputTensor", f32, {1, steps, batch, 3}, input)
        .input("WeightTensor", f32, {1, 2, 3 * size, 3}, randomValues(18 * size, 4))
        .input("RecurrenceTensor", f32, {1, 2, 3 * size, size}, randomValues(6 * size * size, 5, -0.1, 0.1))
        .input("SequenceLengthsTensor", DataType::Uint32, {1, 1, 1, batch}, lengths)
        .output("OutputSingleTensor", f32, {1, 2, batch, size})
        .setActivations("ActivationDescs", {sigmoid, tanh, sigmoid, tanh})
        .set("Direction", RecurrentNetworkDirection::Bidirectional);
    return call;
}

} // namespace

TEST_CASE("token-by-token attention with a cache equals one pass, and the formula") {
    Values expected;
    for (Index i = 0; i < std::ssize(queries); ++i) {
        expected.push_back(
            static_cast<float>(plainCausalAttention(i / headSize / heads, i / headSize % heads, i % headSize)));
    }
    // Rows that are not filled yet must never be read.
    const Values empty(keyHeads * capacity * headSize, NAN);
    Values keyCache = empty;
    Values valueCache = empty;
    CHECK(attend(0, tokens, 0, keyCache, valueCache) == expected);
    keyCache = valueCache = empty;
    Values stepwise;
    for (Index token = 0; token < tokens; ++token) {
        const Values row = attend(token, 1, static_cast<double>(token), keyCache, valueCache);
        stepwise.insert(stepwise.end(), row.begin(), row.end());
    }
    CHECK(stepwise == expected);
    CHECK(std::count_if(keyCache.begin(), keyCache.end(), [](double x) { return std::isnan(x); }) ==
          keyHeads * (capacity - tokens) * headSize);
}

TEST_CASE("a past length outside the cache is clamped to it") {
    for (const auto& [hostile, nearest] : {std::pair(-5.0, 0.0), std::pair(2e9, capacity - 2.0)}) {
        Values caches[4];
        CHECK(attend(0, 2, hostile, caches[0], caches[1]) == attend(0, 2, nearest, caches[2], caches[3]));
    }
}

TEST_CASE("each entry of a ragged GRU batch equals that sequence alone") {
    constexpr Index steps = 30;
    const Values lengths = {30, 1, 17, 4e9, 29, 30, 2, 8, 25};
    const Index batch = std::ssize(lengths);
    const Values input = randomValues(steps * batch * 3, 6);
    const Values together = gru(steps, batch, input, lengths).run({.threads = 3}).values("OutputSingleTensor");
    for (Index entry = 0; entry < batch; ++entry) {
        const Index length = std::min(static_cast<Index>(lengths[entry]), steps);
        Values own;
        for (Index i = 0; i < length * 3; ++i) {
            own.push_back(input[(i / 3 * batch + entry) * 3 + i % 3]);
        }
        const Values alone = gru(length, 1, own, {static_cast<double>(length)}).run().values("OutputSingleTensor");
        CHECK(rowsOf(alone, 0, 1, 90) == rowsOf(together, entry, 1, 90));
        CHECK(rowsOf(alone, 1, 1, 90) == rowsOf(together, batch + entry, 1, 90));
    }
}
