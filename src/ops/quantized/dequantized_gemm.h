#pragma once

#include "ops/operator.h"

namespace dmlref::ops {

/// A DEQUANTIZE of 4-bit weights and the GEMM that takes them as BTensor, as one step that never stores the weights.
/// The output has the same bits as from the two operators.
class DequantizedGemm {
public:
    /// Nothing for other operators, and for types, layouts and blocks that it has no code for.
    static std::optional<DequantizedGemm> of(const Operator& dequantize, const Operator& gemm);

    Index packedBytes() const;
    /// Takes the inputs of the DEQUANTIZE.
    void pack(std::span<const Memory> inputs, std::byte* packed) const;
    /// Takes the slots of the GEMM. Of BTensor it reads only `packed`.
    void run(std::span<const Memory> inputs, std::span<const Memory> outputs) const;

private:
    const Operator* dequantize_;
    const Operator* gemm_;
    /// The weights as [depth, columns], and likewise their scales, without data.
    Tensor weights_;
    Tensor scales_;
    Index blockDepth_;
};

} // namespace dmlref::ops
