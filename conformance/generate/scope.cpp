#include "generate/scope.h"

#include <algorithm>

namespace dmlref::generate {

TypeSet Scope::typesAmong(TypeSet own) const {
    return types == 0 ? own : withExtensions(own) & types;
}

TypeSet Scope::typesOf(const FieldSchema& field) const {
    return typesAmong(field.types);
}

Index Scope::nearestRank(const FieldSchema& field, Index rank) const {
    return std::clamp(std::clamp(rank, minRank, maxRank), field.minRank, field.maxRank);
}

bool Scope::admits(const OperatorDesc& desc) const {
    const auto admitsTensor = [&](const TensorDesc& tensor) {
        const Index rank = std::ssize(tensor.sizes);
        return (types == 0 || contains(types, tensor.type)) && rank >= minRank && rank <= maxRank &&
               tensor.bufferElements() <= maxElements && (strides || tensor.strides.empty());
    };
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        const FieldValue& value = desc.fields[index];
        const bool isFused =
            isFusion(desc.schema->fields[index]) && value.activations.size() + value.numbers.size() > 0;
        if ((isFused && !fusion) || !std::all_of(value.tensors.begin(), value.tensors.end(), admitsTensor)) {
            return false;
        }
    }
    return true;
}

bool Scope::isNarrowed() const {
    const Scope all;
    return types != all.types || minRank > all.minRank || maxRank < all.maxRank || !strides || !fusion || !bindings;
}

bool isFusion(const FieldSchema& field) {
    return field.kind == FieldKind::ScaleBias || (field.kind == FieldKind::Activation && !field.isArray());
}

} // namespace dmlref::generate
