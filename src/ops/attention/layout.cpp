#include "ops/attention/layout.h"

#include "ops/rules.h"

namespace dmlref::ops {
namespace {

/// Drops the leading sizes of 1 that any of these tensors may have.
Tensor withoutLeadingOnes(const Tensor& tensor, Index rank) {
    if (tensor.rank() > rank) {
        requireOfSizes(tensor.sizes.first(tensor.rank() - rank).product() == 1, tensor,
                       "all sizes but the last {} must be 1", rank);
    }
    return tensor.withRank(rank);
}

Tensor shaped(const Tensor& tensor, const Dims& sizes, std::string_view meaning) {
    const Tensor view = withoutLeadingOnes(tensor, sizes.size());
    requireOfSizes(view.sizes == sizes, tensor, "it must be {}, which is {}", meaning, sizes);
    return view;
}

/// [batch, position, head * element] as [batch, head, position, element]
Tensor byHead(const Tensor& tensor, Index heads) {
    const Tensor view = withoutLeadingOnes(tensor, 3);
    requireOfSizes(view.size(2) % heads == 0, tensor, "the last size must be a multiple of the {} heads", heads);
    return view.split(2, view.size(2) / heads).transposed(1, 2);
}

/// One part of [batch, position, head, part, element] as [batch, head, position, element]
Tensor unstacked(const Tensor& tensor, Index heads, Index parts, Index part) {
    requireSizes(tensor, tensor.sizes.with(2, heads).with(3, parts), "[batch, positions, heads, parts, head size]");
    return tensor.select(3, part).transposed(1, 2);
}

void offer(std::optional<Tensor>& role, const char* roleName, const Tensor& view) {
    if (role) {
        refuse(view.name, "not null", "the {} already comes from {}", roleName, role->name);
    }
    role = view;
}

void requireView(const Tensor& view, const Dims& expected) {
    require(view.sizes == expected, fmt::format("{}, as [batch, heads, positions, head size],", view.name), view.sizes,
            "to match the other tensors it must be {}", expected);
}

} // namespace

AttentionLayout::AttentionLayout(const MultiheadAttention1& op) {
    require(op.QueryHeadCount >= 1, "QueryHeadCount", op.QueryHeadCount, "it must be at least 1");
    require(op.KeyValueHeadCount >= 1 && op.QueryHeadCount % op.KeyValueHeadCount == 0, "KeyValueHeadCount",
            op.KeyValueHeadCount, "it must divide QueryHeadCount, which is {}", op.QueryHeadCount);
    findQueriesKeysAndValues(op);
    findPastAndPresent(op);
    output = byHead(op.OutputTensor, op.QueryHeadCount);
    requireView(output, query.sizes.with(3, values.elements()));
    findBiases(op);
    findMask(op);
}

void AttentionLayout::findQueriesKeysAndValues(const MultiheadAttention1& op) {
    const Index heads = op.QueryHeadCount;
    const Index keyHeads = op.KeyValueHeadCount;
    std::optional<Tensor> queries;
    if (op.QueryTensor) {
        queries = byHead(*op.QueryTensor, heads);
    }
    if (op.KeyTensor) {
        keys.fresh = byHead(*op.KeyTensor, keyHeads);
    }
    if (op.ValueTensor) {
        values.fresh = byHead(*op.ValueTensor, keyHeads);
    }
    if (op.StackedQueryKeyTensor) {
        offer(queries, "query", unstacked(*op.StackedQueryKeyTensor, heads, 2, 0));
        offer(keys.fresh, "key", unstacked(*op.StackedQueryKeyTensor, keyHeads, 2, 1));
    }
    if (op.StackedKeyValueTensor) {
        offer(keys.fresh, "key", unstacked(*op.StackedKeyValueTensor, keyHeads, 2, 0));
        offer(values.fresh, "value", unstacked(*op.StackedKeyValueTensor, keyHeads, 2, 1));
    }
    if (op.StackedQueryKeyValueTensor) {
        offer(queries, "query", unstacked(*op.StackedQueryKeyValueTensor, heads, 3, 0));
        offer(keys.fresh, "key", unstacked(*op.StackedQueryKeyValueTensor, keyHeads, 3, 1));
        offer(values.fresh, "value", unstacked(*op.StackedQueryKeyValueTensor, keyHeads, 3, 2));
    }
    const bool onlyPast = !keys.fresh && !values.fresh && op.PastKeyTensor && op.PastValueTensor;
    require(queries.has_value(), "QueryTensor", "null", "the query must come from it or from a stacked tensor");
    require(keys.fresh || onlyPast, "KeyTensor", "null", "the key must come from it or from a stacked tensor");
    require(values.fresh || onlyPast, "ValueTensor", "null", "the value must come from it or from a stacked tensor");
    query = *queries;
    if (!onlyPast) {
        requireView(*keys.fresh, {query.size(0), keyHeads, keys.freshCount(), query.size(3)});
        requireView(*values.fresh, keys.fresh->sizes.with(3, values.elements()));
    }
}

void AttentionLayout::findPastAndPresent(const MultiheadAttention1& op) {
    const Dims perHead = {query.size(0), op.KeyValueHeadCount};
    require(op.PastKeyTensor.has_value() == op.PastValueTensor.has_value(),
            op.PastKeyTensor ? "PastValueTensor" : "PastKeyTensor", "null", "past keys and values come together");
    if (op.PastKeyTensor) {
        keys.past = withoutLeadingOnes(*op.PastKeyTensor, 4);
        values.past = withoutLeadingOnes(*op.PastValueTensor, 4);
        requireView(*keys.past, perHead.followedBy({keys.pastCount(), query.size(3)}));
        requireView(*values.past, perHead.followedBy({keys.pastCount(), values.elements()}));
    }
    keyRoom = keys.pastCount() + keys.freshCount();
    if (op.PastSequenceLengthsTensor) {
        pastLengths = shaped(*op.PastSequenceLengthsTensor, {query.size(0)}, "[batch]");
        require(op.OutputPresentKeyTensor && op.OutputPresentValueTensor,
                op.OutputPresentKeyTensor ? "OutputPresentValueTensor" : "OutputPresentKeyTensor", "null",
                "with PastSequenceLengthsTensor it is the cache, and is required");
        keyRoom = op.OutputPresentKeyTensor->size(-2);
        requireOfSizes(keyRoom >= keys.freshCount(), *op.OutputPresentKeyTensor,
                       "the cache must have room for the {} new keys", keys.freshCount());
    }
    const char* meaning = "[batch, key heads, past and new positions, head size]";
    if (op.OutputPresentKeyTensor) {
        keys.present = shaped(*op.OutputPresentKeyTensor, perHead.followedBy({keyRoom, keys.elements()}), meaning);
    }
    if (op.OutputPresentValueTensor) {
        values.present =
            shaped(*op.OutputPresentValueTensor, perHead.followedBy({keyRoom, values.elements()}), meaning);
    }
}

void AttentionLayout::findBiases(const MultiheadAttention1& op) {
    if (op.BiasTensor) {
        const Index forQuery = op.QueryHeadCount * query.size(3);
        const Index forKeys = op.KeyValueHeadCount * keys.elements();
        const Index forValues = op.KeyValueHeadCount * values.elements();
        const Tensor bias = shaped(*op.BiasTensor, {forQuery + forKeys + forValues},
                                   "[the hidden sizes of query, key and value together]");
        queryBias = bias.slice(0, 0, forQuery).split(0, query.size(3));
        keys.bias = bias.slice(0, forQuery, forKeys).split(0, keys.elements());
        values.bias = bias.slice(0, forQuery + forKeys, forValues).split(0, values.elements());
    }
    if (op.RelativePositionBiasTensor) {
        positionBias =
            shaped(*op.RelativePositionBiasTensor, query.sizes.with(3, keyRoom), "[batch, heads, queries, keys]");
    }
}

void AttentionLayout::findMask(const MultiheadAttention1& op) {
    using enum MultiheadAttentionMaskType;
    require(op.MaskTensor.has_value() == (op.MaskType != None), "MaskTensor", op.MaskTensor ? "not null" : "null",
            "it must be null exactly when MaskType is NONE");
    const Index batch = query.size(0);
    switch (op.MaskType) {
    case None:
        break;
    case Boolean:
        booleanMask = shaped(*op.MaskTensor, query.sizes.with(3, keyRoom), "[batch, heads, queries, keys]");
        break;
    case KeySequenceLength:
        keyEnds = shaped(*op.MaskTensor, {batch}, "[batch]");
        break;
    case KeySequenceEndStart:
        keyEnds = shaped(*op.MaskTensor, {2, batch}, "[2, batch]").select(0, 0);
        keyStarts = op.MaskTensor->withRank(2).select(0, 1);
        break;
    case KeyQuerySequenceLengthStartEnd:
        keyEnds = shaped(*op.MaskTensor, {3 * batch + 2}, "[3 * batch + 2]").slice(0, 0, batch);
        break;
    }
}

MultiheadAttention1 newestForm(const MultiheadAttention& op) {
    return {.QueryTensor = op.QueryTensor,
            .KeyTensor = op.KeyTensor,
            .ValueTensor = op.ValueTensor,
            .StackedQueryKeyTensor = op.StackedQueryKeyTensor,
            .StackedKeyValueTensor = op.StackedKeyValueTensor,
            .StackedQueryKeyValueTensor = op.StackedQueryKeyValueTensor,
            .BiasTensor = op.BiasTensor,
            .MaskTensor = op.MaskTensor,
            .RelativePositionBiasTensor = op.RelativePositionBiasTensor,
            .PastKeyTensor = op.PastKeyTensor,
            .PastValueTensor = op.PastValueTensor,
            .OutputTensor = op.OutputTensor,
            .OutputPresentKeyTensor = op.OutputPresentKeyTensor,
            .OutputPresentValueTensor = op.OutputPresentValueTensor,
            .Scale = op.Scale,
            .MaskFilterValue = op.MaskFilterValue,
            .QueryHeadCount = op.HeadCount,
            .KeyValueHeadCount = op.HeadCount,
            .MaskType = op.MaskType};
}

} // namespace dmlref::ops
