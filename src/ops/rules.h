// Rules that several families share. Each throws InvalidArgument.
#pragma once

#include "core/tensor.h"

namespace dmlref::ops {

/// "<name>.Sizes is [...]: <rule>"
template <typename... Args>
void requireOfSizes(bool holds, const Tensor& tensor, fmt::format_string<const Args&...> rule, const Args&... args) {
    if (!holds) {
        refuse<Dims, Args...>(std::string(tensor.name) + ".Sizes", tensor.sizes, rule, args...);
    }
}

/// `meaning` says where the expected sizes come from, such as "[batch, channels, 1, 1]".
void requireSizes(const Tensor& tensor, const Dims& expected, std::string_view meaning);

/// `meaning` is such as "the type of InputTensor".
void requireType(const Tensor& tensor, DataType expected, std::string_view meaning);

/// The type field of a DML_SCALAR_UNION must name the type of `tensor`.
void requireScalarType(std::string_view field, DataType type, const Tensor& tensor);

/// Each size of `tensor` is 1 or that of `full`, which has the same rank.
void requireBroadcastable(const Tensor& tensor, const Tensor& full);

void requireAxis(std::string_view field, Index axis, const Tensor& tensor);

/// Every element of an array field is at least 1.
void requirePositive(std::string_view field, std::span<const Index> values);

/// DimensionCount must be `expected`; `meaning` is such as "the rank of InputTensor minus 2".
void requireDimensionCount(Index count, Index expected, std::string_view meaning);

} // namespace dmlref::ops
