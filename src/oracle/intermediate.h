// What an operator reads: a buffer of the caller's, or what an earlier node of a graph may have written.
#pragma once

#include "core/desc.h"
#include "ops/limits.h"

namespace dmlref::oracle {

using Bytes = std::span<const std::byte>;

/// Immutable and cheap to copy. Elements go by their offset in the buffer.
class Intermediate {
public:
    /// Exact. The bytes must outlive this.
    Intermediate(Bytes bytes = {}) : data_(bytes.data()) {}

    /// Whether a node may round its results to their type rather than keep them wider, and how those errors relate.
    enum class Rounding { None, Scattered, Alike };

    /// What a node leaves in the buffer of `tensor`. All its limits must be set.
    Intermediate(const ops::Limits& limits, const TensorDesc& tensor, Rounding rounding,
                 const model::Arithmetic& arithmetic);

    /// A buffer that holds the roundings of wider values, which a backend may have used instead.
    static Intermediate roundingsIn(Bytes bytes, const TensorDesc& tensor);

    /// For a node that reads the same bytes as another type.
    Intermediate readAs(DataType type) const;
    /// The same values, stored as float64.
    Intermediate widened(const TensorDesc& tensor) const;

    std::byte* data() const { return const_cast<std::byte*>(data_); }
    /// Float64 for unrounded values; otherwise Unknown.
    DataType storage() const { return storage_; }
    /// Null when all elements are exact.
    const ops::PackedError* errors() const { return errors_ ? errors_->data() : nullptr; }
    /// Whether a true value does not fit the type.
    bool overflows() const { return overflows_; }

private:
    /// Makes room for `count_` zeros, and returns them as a list.
    Tensor allocate(DataType storage);
    Tensor elements() const;

    const std::byte* data_ = nullptr;
    /// Unknown for a buffer of the caller's.
    DataType type_ = DataType::Unknown;
    DataType storage_ = DataType::Unknown;
    Index count_ = 0;
    std::shared_ptr<ops::Zeroed<std::byte>> memory_;
    std::shared_ptr<ops::Zeroed<ops::PackedError>> errors_;
    bool overflows_ = false;
};

/// Whether a result of this type is rounded once more when it is stored, after the steps that an error accounts for.
inline bool isRoundedWhenStored(const ops::Limits& limits) {
    return isNarrowFloat(limits.type()) || (limits.roundsEitherWay && limits.type() == DataType::Float32);
}

/// The largest distance from an element's true value that its error and its alternatives allow.
model::Error errorWithAlternatives(const ops::Limits& limits, Index i);

} // namespace dmlref::oracle
