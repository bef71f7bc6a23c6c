// Recurrent networks and attention.
#include "generate/recipes/recipes.h"

#include <algorithm>
#include <cmath>

namespace dmlref::generate {
namespace {

using enum OperatorType;

double inverseRoot(Index count) {
    return 1 / std::sqrt(static_cast<double>(count));
}

void recurrentActivations(Draft& draft, Index directions) {
    const std::vector<OperatorType> usual = draft.is(Lstm)
                                                ? std::vector{ActivationSigmoid, ActivationTanh, ActivationTanh}
                                            : draft.is(Gru) ? std::vector{ActivationSigmoid, ActivationTanh}
                                                            : std::vector{ActivationTanh};
    const bool isUsual = draft.plan != nullptr || !draft.random.oneIn(3);
    for (Index direction = 0; direction < directions; ++direction) {
        for (OperatorType type : usual) {
            if (!isUsual && type == ActivationSigmoid) {
                type = draft.random.pick({ActivationSigmoid, ActivationHardSigmoid});
            } else if (!isUsual) {
                type = draft.random.pick({ActivationRelu, ActivationLeakyRelu, ActivationScaledTanh, ActivationElu,
                                          ActivationSoftsign, ActivationSoftplus});
            }
            draft["ActivationDescs"].activations.push_back(draft.activation(type));
        }
    }
}

struct AttentionSizes {
    Index batch;
    Index heads;
    Index keyHeads;
    Index queries;
    Index newKeys;
    Index pastKeys;
    Index headSize;
    Index valueSize;

    Dims scores() const { return {batch, heads, queries, pastKeys + newKeys}; }
};

enum class Stacking { None, QueryKey, KeyValue, QueryKeyValue };

/// Which of the optional tensors a case has.
struct AttentionForm {
    bool hasCache;
    bool hasPast;
    Stacking stacking;
};

/// The keys of one tensor, `before` the others. Some of them draw half of every query's attention.
Values keyValues(const AttentionSizes& sizes, Index axis, Index before, Index count) {
    Values keys = within(-2, 2);
    keys.lines = {Lines::Kind::Keys,
                  {axis},
                  before,
                  sizes.pastKeys + sizes.newKeys - before - count,
                  inverseRoot(sizes.headSize)};
    return keys;
}

void queriesKeysAndValues(Draft& draft, const AttentionSizes& sizes, Stacking stacking) {
    using enum Stacking;
    const auto offer = [&](const char* name, bool present, const Dims& tensorSizes, const Values& values) {
        draft.setPresent(name, present);
        draft.tensor(name, tensorSizes, values);
    };
    const auto stacked = [&](Index length, Index count) {
        return Dims{sizes.batch, length, sizes.heads, count, sizes.headSize};
    };
    const Values moderate = within(-2, 2);
    offer("QueryTensor", stacking == None || stacking == KeyValue,
          {sizes.batch, sizes.queries, sizes.heads * sizes.headSize},
          draft.plan == nullptr ? moderate : within(0.25, 1.75));
    offer("KeyTensor", stacking == None, {sizes.batch, sizes.newKeys, sizes.keyHeads * sizes.headSize},
          keyValues(sizes, 1, sizes.pastKeys, sizes.newKeys));
    offer("ValueTensor", stacking == None || stacking == QueryKey,
          {sizes.batch, sizes.newKeys, sizes.keyHeads * sizes.valueSize}, {});
    offer("StackedQueryKeyTensor", stacking == QueryKey, stacked(sizes.queries, 2), moderate);
    offer("StackedKeyValueTensor", stacking == KeyValue, stacked(sizes.newKeys, 2), moderate);
    offer("StackedQueryKeyValueTensor", stacking == QueryKeyValue, stacked(sizes.queries, 3), moderate);
}

/// Every row keeps a key.
void mask(Draft& draft, const AttentionSizes& sizes) {
    using enum MultiheadAttentionMaskType;
    const auto type = draft.choice<MultiheadAttentionMaskType>("MaskType");
    const Index keys = sizes.scores().back();
    draft.setPresent("MaskTensor", type != None);
    draft.setNumber("MaskFilterValue", -10000);
    std::vector<double> elements;
    const auto append = [&](Index value) { elements.push_back(static_cast<double>(value)); };
    if (type == Boolean) {
        for (Index row = 0; row < sizes.scores().product() / keys; ++row) {
            const Index kept = draft.random.below(keys);
            for (Index key = 0; key < keys; ++key) {
                append(key == kept ? 1 : draft.random.below(2));
            }
        }
        return draft.tensor("MaskTensor", sizes.scores(), listed(elements));
    }
    for (Index entry = 0; entry < sizes.batch; ++entry) {
        append(draft.random.between(draft.plan == nullptr ? 1 : std::max<Index>(1, keys - 2), keys));
    }
    if (type == KeySequenceEndStart) {
        for (Index entry = 0; entry < sizes.batch; ++entry) {
            append(draft.random.below(
                std::min<Index>(static_cast<Index>(elements[entry]), draft.plan == nullptr ? keys : 3)));
        }
    }
    if (type != KeyQuerySequenceLengthStartEnd) {
        return draft.tensor("MaskTensor", {std::ssize(elements) / sizes.batch, sizes.batch}, listed(elements));
    }
    for (const Index length : {sizes.queries, sizes.newKeys}) {
        for (Index entry = 0; entry <= sizes.batch; ++entry) {
            append(entry * length);
        }
    }
    draft.tensor("MaskTensor", {std::ssize(elements)}, listed(elements));
}

/// Grouped-query attention as ONNX Runtime uses it: the present tensors are a cache that is filled beforehand.
void cache(Draft& draft, const AttentionSizes& sizes) {
    const Index spare = draft.random.between(0, 9);
    const Dims cached = {sizes.batch, sizes.keyHeads, sizes.pastKeys + sizes.newKeys + spare, sizes.headSize};
    const auto past = static_cast<double>(sizes.pastKeys);
    for (const char* name : {"BiasTensor", "RelativePositionBiasTensor"}) {
        draft.setPresent(name, false);
    }
    draft.set("MaskType", static_cast<Index>(MultiheadAttentionMaskType::None));
    draft.tensor("PastSequenceLengthsTensor", {sizes.batch},
                 within(past, draft.plan == nullptr ? static_cast<double>(spare) : past));
    draft.tensor("OutputPresentKeyTensor", cached, keyValues(sizes, 2, 0, cached[2]));
    draft.tensor("OutputPresentValueTensor", cached, within(-2, 2));
}

std::pair<AttentionForm, AttentionSizes> drawnAttention(Draft& draft) {
    using enum Stacking;
    Random& random = draft.random;
    const bool hasCache = draft.has("PastSequenceLengthsTensor") && random.oneIn(2);
    const AttentionForm form = {hasCache, draft.has("PastKeyTensor") && !hasCache,
                                hasCache ? None : random.pick({None, None, QueryKey, KeyValue, QueryKeyValue})};
    const bool hasGroups =
        draft.is(MultiheadAttention1) && form.stacking == None && (form.hasCache || !draft.has("BiasTensor"));
    const Dims planes = draft.sizes(2, 4);
    const Dims lengths = draft.sizes(3, draft.budget * 2 / planes.product());
    AttentionSizes sizes = {.batch = planes[0], .keyHeads = planes[1], .queries = lengths[0], .headSize = lengths[2]};
    sizes.heads = sizes.keyHeads * (hasGroups ? random.between(1, 3) : 1);
    sizes.newKeys = lengths[1];
    if (form.hasCache || form.stacking == QueryKey || form.stacking == QueryKeyValue) {
        sizes.queries = sizes.newKeys = static_cast<Index>(std::sqrt(static_cast<double>(lengths[0] * lengths[1])));
    }
    sizes.pastKeys = form.hasPast ? random.between(1, 9) : 0;
    const bool valueSizeIsFree = (form.stacking == None || form.stacking == QueryKey) && !form.hasPast &&
                                 !form.hasCache && !draft.has("OutputPresentKeyTensor");
    sizes.valueSize = valueSizeIsFree ? random.between(1, sizes.headSize + 2) : sizes.headSize;
    return {form, sizes};
}

std::pair<AttentionForm, AttentionSizes> plannedAttention(Draft& draft) {
    Plan& plan = *draft.plan;
    std::vector<std::string> forms = {"many-queries", "one-query", "past"};
    if (draft.is(MultiheadAttention1)) {
        forms.emplace_back("cache");
    }
    const std::string name = plan.form(forms);
    const bool isUsual = name == forms[0];
    AttentionForm form = {name == "cache", name == "past", Stacking::None};
    AttentionSizes sizes = {.batch = plan.size(outer("batch", 1, isUsual ? INT64_MAX : 200)),
                            .keyHeads = plan.size(outer("heads", 1, isUsual ? INT64_MAX : 200)),
                            .headSize = plan.size(tiled("head-size", 2, isUsual ? 4200 : 600))};
    const bool mayGroup = draft.is(MultiheadAttention1) && !draft.has("BiasTensor");
    sizes.heads = sizes.keyHeads * (mayGroup ? plan.number("group", {form.hasCache ? 2 : 1, 3}) : 1);
    sizes.valueSize = sizes.headSize;
    if (form.hasCache || form.hasPast) {
        sizes.queries = sizes.newKeys = plan.size(outer("queries", 1, 200));
        sizes.pastKeys = plan.size(joined("past"));
        draft.setPresent("OutputPresentKeyTensor", true);
    } else {
        sizes.queries = isUsual ? plan.size(tiled("queries", 2)) : 1;
        sizes.newKeys = plan.size(joined("keys"));
    }
    if (isUsual && sizes.heads == sizes.keyHeads && draft.has("StackedKeyValueTensor")) {
        form.stacking = Stacking::KeyValue;
    }
    return {form, sizes};
}

/// Steps, batch, input size and hidden size.
Dims recurrentSizes(Draft& draft, Index gates) {
    if (draft.plan != nullptr) {
        // The recurrence is a square matrix, and the oracle follows every step.
        return draft.plan->last(
            4, {outer("steps", 2, 1100), outer("batch", 1, 4200), tiled("inputs", 1, 4200), tiled("hidden", 2, 200)});
    }
    const Index steps = draft.random.between(1, 5);
    const auto side = static_cast<Index>(std::sqrt(static_cast<double>(draft.budget) / static_cast<double>(gates)));
    const Index hidden = draft.random.oneIn(2) ? draft.sizes(1, side)[0] : draft.random.between(1, side);
    const Index batch = draft.random.between(1, side / 2 + 2);
    return {steps, batch, draft.sizes(1, draft.budget / std::max(gates * hidden, batch))[0], hidden};
}

} // namespace

void recurrentRecipe(Draft& draft) {
    const Index gates = draft.is(Lstm) ? 4 : draft.is(Gru) ? 3 : 1;
    const Index directions =
        draft.choice<RecurrentNetworkDirection>("Direction") == RecurrentNetworkDirection::Bidirectional ? 2 : 1;
    const Dims drawn = recurrentSizes(draft, gates);
    const Index steps = drawn[0];
    const Index batch = drawn[1];
    const Index inputSize = drawn[2];
    const Index hidden = drawn[3];
    const Dims state = {1, directions, batch, hidden};
    const auto offer = [&](const char* name, const Dims& sizes, std::optional<Values> values = {}) {
        if (draft.has(name)) {
            draft.tensor(name, sizes, std::move(values));
        }
    };
    draft.setPresent("OutputSequenceTensor", draft.has("OutputSequenceTensor") || draft.plan != nullptr);
    draft.setPresent("OutputSingleTensor", draft.has("OutputSingleTensor") || !draft.has("OutputSequenceTensor"));
    offer("InputTensor", {1, steps, batch, inputSize}, within(-2, 2));
    offer("WeightTensor", {1, directions, gates * hidden, inputSize}, weights(inverseRoot(inputSize)));
    offer("RecurrenceTensor", {1, directions, gates * hidden, hidden}, weights(inverseRoot(hidden)));
    offer("BiasTensor", {1, 1, directions, 2 * gates * hidden}, within(-0.5, 0.5));
    offer("HiddenInitTensor", state, within(-1, 1));
    offer("CellMemInitTensor", state, within(-1, 1));
    offer("SequenceLengthsTensor", {1, 1, 1, batch}, within(1, static_cast<double>(steps)));
    offer("PeepholeTensor", {1, 1, directions, 3 * hidden}, within(-0.5, 0.5));
    offer("OutputSequenceTensor", {steps, directions, batch, hidden});
    offer("OutputSingleTensor", state);
    offer("OutputCellSingleTensor", state);
    recurrentActivations(draft, directions);
}

void attentionRecipe(Draft& draft) {
    const auto [form, sizes] = draft.plan == nullptr ? drawnAttention(draft) : plannedAttention(draft);
    const bool hasCache = form.hasCache;
    const bool hasPast = form.hasPast;
    const bool hasPresent = draft.has("OutputPresentKeyTensor") || hasCache;
    draft.setPresent("PastKeyTensor", hasPast);
    draft.setPresent("PastValueTensor", hasPast);
    draft.setPresent("OutputPresentKeyTensor", hasPresent);
    draft.setPresent("OutputPresentValueTensor", hasPresent);
    if (draft.is(MultiheadAttention1)) {
        draft.setPresent("PastSequenceLengthsTensor", hasCache);
        draft.set("QueryHeadCount", sizes.heads);
        draft.set("KeyValueHeadCount", sizes.keyHeads);
    } else {
        draft.set("HeadCount", sizes.heads);
    }
    draft.setNumber("Scale", inverseRoot(sizes.headSize));
    queriesKeysAndValues(draft, sizes, form.stacking);
    draft.tensor("BiasTensor", {sizes.heads * (2 * sizes.headSize + sizes.valueSize)}, within(-1, 1));
    draft.tensor("RelativePositionBiasTensor", sizes.scores(), within(-2, 2));
    draft.tensor("OutputTensor", {sizes.batch, sizes.queries, sizes.heads * sizes.valueSize});
    if (hasCache) {
        cache(draft, sizes);
    } else {
        const Dims past = {sizes.batch, sizes.keyHeads, sizes.pastKeys, sizes.headSize};
        draft.tensor("PastKeyTensor", past, keyValues(sizes, 2, 0, sizes.pastKeys));
        draft.tensor("PastValueTensor", past, within(-2, 2));
        draft.tensor("OutputPresentKeyTensor", past.with(2, sizes.pastKeys + sizes.newKeys));
        draft.tensor("OutputPresentValueTensor", past.with(2, sizes.pastKeys + sizes.newKeys));
    }
    mask(draft, sizes);
}

} // namespace dmlref::generate
