#include "ops/rules.h"

namespace dmlref::ops {

void requireSizes(const Tensor& tensor, const Dims& expected, std::string_view meaning) {
    requireOfSizes(tensor.sizes == expected, tensor, "it must be {}, which is {}", meaning, expected);
}

void requireType(const Tensor& tensor, DataType expected, std::string_view meaning) {
    require(tensor.type == expected, std::string(tensor.name) + ".DataType", tensor.type, "it must be {}, which is {}",
            meaning, expected);
}

void requireScalarType(std::string_view field, DataType type, const Tensor& tensor) {
    require(type == tensor.type, field, type, "it must equal {}.DataType, which is {}", tensor.name, tensor.type);
}

void requireBroadcastable(const Tensor& tensor, const Tensor& full) {
    bool fits = tensor.rank() == full.rank();
    for (Index axis = 0; fits && axis < tensor.rank(); ++axis) {
        fits = tensor.size(axis) == 1 || tensor.size(axis) == full.size(axis);
    }
    requireOfSizes(fits, tensor, "each size must be 1 or as in {}.Sizes, which is {}", full.name, full.sizes);
}

void requireAxis(std::string_view field, Index axis, const Tensor& tensor) {
    require(axis < tensor.rank(), field, axis, "it must be below the rank of {}, which is {}", tensor.name,
            tensor.rank());
}

void requirePositive(std::string_view field, std::span<const Index> values) {
    for (const Index value : values) {
        if (value < 1) {
            refuse(field, toString(values), "each must be at least 1");
        }
    }
}

void requireDimensionCount(Index count, Index expected, std::string_view meaning) {
    require(count == expected, "DimensionCount", count, "it must be {}, which is {}", meaning, expected);
}

} // namespace dmlref::ops
