#pragma once

#include "core/desc.h"

#include <optional>

namespace dmlref {

struct ScaleBias {
    float scale;
    float bias;
};

struct Size2d {
    Index width;
    Index height;
};

/// What one slot is bound to. Members as in Tensor.
struct Memory {
    std::byte* data = nullptr;
    const std::byte* packed = nullptr;
    /// Unknown means the tensor's own type.
    DataType storage = DataType::Unknown;
    std::uint8_t* undefined = nullptr;
};

/// A tensor of a desc, as a view without data, and its place among the inputs or the outputs.
struct PlacedTensor {
    Tensor view;
    FieldKind direction;
    std::size_t slot;
};

/// A valid desc together with its memory. `ops::Gemm::from(arguments)` turns it into the struct that kernels take.
/// With only `desc` set it serves an activation nested in another desc, whose tensors come out empty.
struct Arguments {
    const OperatorDesc& desc;
    /// By field.
    std::span<const std::vector<PlacedTensor>> placed = {};
    /// By slot; empty while a desc is checked.
    std::span<const Memory> inputs = {};
    std::span<const Memory> outputs = {};

    Tensor tensor(Index field) const;
    std::optional<Tensor> optional(Index field) const;
    std::vector<Tensor> tensors(Index field) const;
    const OperatorDesc* activation(Index field) const;
    std::optional<ScaleBias> scaleBias(Index field) const;
    Scalar scalar(Index field) const;

    std::span<const OperatorDesc> activations(Index field) const { return desc.fields[field].activations; }
    std::span<const Index> integers(Index field) const { return desc.fields[field].integers; }
    std::span<const float> numbers(Index field) const { return desc.fields[field].numbers; }
    Index integer(Index field) const { return integers(field)[0]; }
    float number(Index field) const { return numbers(field)[0]; }
    bool flag(Index field) const { return integer(field) != 0; }
    Size2d size2d(Index field) const { return {integers(field)[0], integers(field)[1]}; }
    template <typename Enum>
    Enum choice(Index field) const {
        return static_cast<Enum>(integer(field));
    }
};

} // namespace dmlref
