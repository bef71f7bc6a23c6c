#pragma once

#include "ops/descs.h"
#include "simd/window.h"

namespace dmlref::ops {

/// The keys, or the values, of an attention operator. Each view is [batch, head, position, element].
struct KeysOrValues {
    /// Absent when only past ones are given.
    std::optional<Tensor> fresh;
    std::optional<Tensor> past;
    std::optional<Tensor> present;
    /// [head, element], for the fresh ones.
    std::optional<Tensor> bias;

    Index freshCount() const { return fresh ? fresh->size(2) : 0; }
    Index pastCount() const { return past ? past->size(2) : 0; }
    Index elements() const { return (fresh ? *fresh : *past).size(3); }
};

/// The tensors of an attention desc, however they are stacked, as views by head.
struct AttentionLayout {
    /// Throws InvalidArgument for a desc that breaks a rule.
    explicit AttentionLayout(const MultiheadAttention1& op);

    /// [batch, head, query, element]
    Tensor query;
    Tensor output;
    /// [head, element]
    std::optional<Tensor> queryBias;
    KeysOrValues keys;
    KeysOrValues values;
    /// [batch, head, query, key]
    std::optional<Tensor> positionBias;
    std::optional<Tensor> booleanMask;
    /// [batch]: the keys from start up to end are kept.
    std::optional<Tensor> keyStarts;
    std::optional<Tensor> keyEnds;
    /// [batch]: how many rows of the cache are filled.
    std::optional<Tensor> pastLengths;
    /// Past and fresh keys together, or the capacity of the cache.
    Index keyRoom = 0;

    /// How many keys of a batch entry come before the fresh ones.
    Index pastKeysOf(Index entry) const {
        const Index room = keyRoom - keys.freshCount();
        const Index most = keys.past ? std::min(room, keys.pastCount()) : room;
        return pastLengths ? std::clamp<Index>(pastLengths->get<Index>({entry}), 0, most) : most;
    }

    /// Which of its `count` keys the starts and ends leave unmasked.
    simd::Range keptKeysOf(Index entry, Index count) const {
        const Index end = keyEnds ? std::clamp<Index>(keyEnds->get<Index>({entry}), 0, count) : count;
        return {keyStarts ? std::clamp<Index>(keyStarts->get<Index>({entry}), 0, end) : 0, end};
    }

private:
    void findQueriesKeysAndValues(const MultiheadAttention1& op);
    void findPastAndPresent(const MultiheadAttention1& op);
    void findBiases(const MultiheadAttention1& op);
    void findMask(const MultiheadAttention1& op);
};

MultiheadAttention1 newestForm(const MultiheadAttention& op);

} // namespace dmlref::ops
