// Output = softmax(Scale * Q K^T + RelativePositionBias + mask) V, for each batch entry and head.
#include "core/parallel.h"
#include "ops/attention/layout.h"
#include "ops/reduction/softmax.h"
#include "ops/registry.h"
#include "simd/map.h"
#include "simd/product.h"
#include "simd/tile.h"
#include "simd/transfer.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

using simd::Block;
using simd::Matrix;

/// Present = the past rows, then the fresh ones with their bias
template <typename Real>
void writePresent(const KeysOrValues& part, Index entry, Index pastRows) {
    if (!part.present) {
        return;
    }
    const Tensor present = part.present->select(0, entry);
    if (part.past) {
        simd::copy(part.past->select(0, entry).slice(1, 0, pastRows), present.slice(1, 0, pastRows));
    }
    const Tensor freshRows = present.slice(1, pastRows, part.freshCount());
    if (part.fresh && part.bias) {
        const auto add = [](Block<Real> x, Block<Real> bias) { x += bias; };
        simd::map<Real>(freshRows, add, part.fresh->select(0, entry), part.bias->repeated(1, 1));
    } else if (part.fresh) {
        simd::copy(part.fresh->select(0, entry), freshRows);
    }
}

/// Attends with a run of queries, of heads that share their keys. The bias of fresh keys and values is multiplied out,
/// so that the products read the tensors as they are: q (k + b) = q k + q b.
template <typename Real>
class QueryWorker {
public:
    QueryWorker(const MultiheadAttention1& op, const AttentionLayout& layout, Index mostRows)
        : op_(op), layout_(layout), queries_(mostRows, layout.query.size(3)),
          scores_(mostRows, layout.keyRoom + simd::columnPadding), results_(mostRows, layout.output.size(3)),
          row_(std::max({layout.keyRoom, queries_.columns, results_.columns})) {}

    void attend(Index entry, simd::Range heads, simd::Range queries) {
        const Index count = heads.size() * queries.size();
        const auto partOf = [&](const Tensor& all) {
            return all.select(0, entry).slice(0, heads.begin, heads.size()).slice(1, queries.begin, queries.size());
        };
        const Index keyHead = heads.begin / (op_.QueryHeadCount / op_.KeyValueHeadCount);
        const Index past = layout_.pastKeysOf(entry);
        const Index fresh = layout_.keys.freshCount();
        const auto pastOf = [&](const KeysOrValues& part) {
            return (part.past ? *part.past : *part.present).at({entry, keyHead}).slice(0, 0, past);
        };
        const Matrix<Real> q = queries_.rowRange(0, count);
        const Matrix<Real> scores = scores_.corner(count, past + fresh);
        const Matrix<Real> onPast = scores.columnRange(0, past);
        const Matrix<Real> onFresh = scores.columnRange(past, fresh);
        const Matrix<Real> results = results_.rowRange(0, count);

        simd::copyTile(partOf(layout_.query), q.tensor().split(0, queries.size()));
        for (Index head = 0; head < heads.size(); ++head) {
            forEachRowWithBias(layout_.queryBias, heads.begin + head, queries.size(),
                               [&](Index i, Block<Real> bias) { q.row(head * queries.size() + i) += bias; });
        }
        if (past != 0) {
            multiplier_.multiply({q.tensor()}, {pastOf(layout_.keys).transposed()}, onPast);
        }
        if (fresh != 0) {
            multiplier_.multiply({q.tensor()}, {layout_.keys.fresh->at({entry, keyHead}).transposed()}, onFresh);
            forEachRowWithBias(layout_.keys.bias, keyHead, count,
                               [&](Index i, Block<Real> bias) { onFresh.row(i) += simd::dot(q.row(i), bias); });
        }
        for (Index i = 0; i < count; ++i) {
            toProbabilities(scores.row(i),
                            {entry, heads.begin + i / queries.size(), queries.begin + i % queries.size()}, past);
        }
        simd::clearTile(results_.tensor());
        if (past != 0) {
            multiplier_.multiply({onPast.tensor()}, {pastOf(layout_.values)}, results);
        }
        if (fresh != 0) {
            multiplier_.multiply({onFresh.tensor()}, {layout_.values.fresh->at({entry, keyHead})}, results,
                                 past == 0 ? simd::Sums::Start : simd::Sums::Continue);
            forEachRowWithBias(layout_.values.bias, keyHead, count, [&](Index i, Block<Real> bias) {
                simd::addProduct(results.row(i), bias, simd::sum(onFresh.row(i)));
            });
        }
        simd::copyTile(results.tensor().split(0, queries.size()), partOf(layout_.output));
    }

private:
    template <typename Body>
    void forEachRowWithBias(const std::optional<Tensor>& biases, Index head, Index rows, const Body& body) {
        if (biases) {
            const Block<Real> bias = row_.first(biases->size(1));
            simd::read(*biases, head * bias.size(), bias);
            for (Index i = 0; i < rows; ++i) {
                body(i, bias);
            }
        }
    }

    /// `at` is the entry, the head and the query.
    void toProbabilities(Block<Real> scores, const Dims& at, Index past) {
        const Index keys = scores.size();
        const Block<Real> perKey = row_.first(keys);
        scores *= op_.Scale;
        if (layout_.positionBias) {
            simd::read(layout_.positionBias->at(at), 0, perKey);
            scores += perKey;
        }
        if (layout_.booleanMask) {
            simd::read(layout_.booleanMask->at(at), 0, perKey);
            for (Index j = 0; j < keys; ++j) {
                scores[j] += perKey[j] == 0 ? op_.MaskFilterValue : 0;
            }
        }
        const simd::Range kept = layout_.keptKeysOf(at[0], keys);
        scores.first(kept.begin) += op_.MaskFilterValue;
        scores.part(kept.end, keys - kept.end) += op_.MaskFilterValue;
        // With a cache, attention is causal.
        const Index seen = layout_.pastLengths ? std::min(keys, past + at[2] + 1) : keys;
        softmax(scores.first(seen));
        simd::assign(scores.part(seen, keys - seen), 0);
    }

    const MultiheadAttention1& op_;
    const AttentionLayout& layout_;
    simd::Multiplier<Real> multiplier_;
    simd::ScratchMatrix<Real> queries_;
    simd::ScratchMatrix<Real> scores_;
    simd::ScratchMatrix<Real> results_;
    simd::Scratch<Real> row_;
};

void check(const MultiheadAttention1& op) {
    static_cast<void>(AttentionLayout(op));
}

template <typename Real>
void attention(const MultiheadAttention1& op) {
    const AttentionLayout layout(op);
    const Index queries = layout.query.size(2);
    // Enough queries to repay loading the keys, and few enough for their scores to stay in the cache.
    const Index most = std::clamp<Index>((1 << 18) / layout.keyRoom, 1, 264);
    const Index run = std::min(queries, ceilDivide(queries, ceilDivide(queries, most)));
    // A few queries repay it better if heads go together, as far as that leaves work for every thread.
    const Index sharing = op.QueryHeadCount / op.KeyValueHeadCount;
    const Index allHeads = layout.query.size(0) * op.QueryHeadCount;
    Index heads = std::clamp<Index>(std::min(most / run, allHeads / currentSettings().threads), 1, sharing);
    while (sharing % heads != 0) {
        --heads;
    }
    const Dims runs = {layout.query.size(0), op.QueryHeadCount / heads, ceilDivide(queries, run)};
    parallelFor(runs.product(), (heads * run + layout.query.size(3)) * layout.keyRoom * 4, [&](Index begin, Index end) {
        QueryWorker<Real> worker(op, layout, heads * run);
        for (Index index = begin; index < end; ++index) {
            const Dims at = coordinatesOf(index, runs);
            worker.attend(at[0], {at[1] * heads, (at[1] + 1) * heads},
                          {at[2] * run, std::min((at[2] + 1) * run, queries)});
        }
    });
    for (Index entry = 0; entry < runs[0]; ++entry) {
        const Index past = layout.pastKeysOf(entry);
        writePresent<Real>(layout.keys, entry, past);
        writePresent<Real>(layout.values, entry, past);
        if (layout.pastLengths && past != layout.pastLengths->get<Index>({entry})) {
            for (const Tensor& output : {layout.output, *layout.keys.present, *layout.values.present}) {
                output.select(0, entry).markAllUndefined();
            }
        }
    }
}

void check(const MultiheadAttention& op) {
    require(op.HeadCount >= 1, "HeadCount", op.HeadCount, "it must be at least 1");
    check(newestForm(op));
}

template <typename Real>
void attention(const MultiheadAttention& op) {
    attention<Real>(newestForm(op));
}

} // namespace

void addAttentionOperators(Registry& registry) {
    registry.add<MultiheadAttention>(check, attention<double>, attention<float>);
    registry.add<MultiheadAttention1>(check, attention<double>, attention<float>);
}

} // namespace dmlref::ops
