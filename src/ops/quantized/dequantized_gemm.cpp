#include "ops/quantized/dequantized_gemm.h"

#include "ops/descs.h"
#include "ops/linear/gemm.h"
#include "simd/nibbles.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

/// For each weight in row-major order, the offset of its scale.
Tensor scaleOfEach(const Tensor& weights, Tensor scale) {
    for (Index axis = weights.rank() - 1; axis >= 0; --axis) {
        scale = scale.repeated(axis + 1, weights.size(axis) / scale.size(axis));
    }
    return scale.merged();
}

/// The memory of `tensor`, seen as `view` is.
Tensor seenAs(const Tensor& view, Tensor tensor) {
    tensor.sizes = view.sizes;
    tensor.strides = view.strides;
    return tensor;
}

} // namespace

std::optional<DequantizedGemm> DequantizedGemm::of(const Operator& dequantize, const Operator& gemm) {
    if (dequantize.desc().type() != Dequantize::type || gemm.desc().type() != Gemm::type) {
        return std::nullopt;
    }
    const Dequantize op = Dequantize::from(dequantize.bind());
    const std::optional<Tensor> right = rightFactorOfPlainGemm(Gemm::from(gemm.bind()));
    const DataType type = op.OutputTensor.type;
    const auto isPacked = [](const Tensor& tensor) { return tensor.isPacked(); };
    if (!right || bitsOf(op.InputTensor.type) != 4 || right->type != type ||
        (type != DataType::Float32 && type != DataType::Float16) || !isPacked(op.InputTensor) ||
        !isPacked(op.OutputTensor) ||
        !std::all_of(op.QuantizationTensors.begin(), op.QuantizationTensors.end(), isPacked)) {
        return std::nullopt;
    }
    const Index depth = right->size(-2);
    const Index columns = right->size(-1);
    const Index count = op.OutputTensor.count();
    const Index blockDepth = count / op.QuantizationTensors[0].count();
    // A narrow factor would grow too much when it is padded to whole panels.
    if (right->count() != count || depth * columns != count || 2 * columns < simd::packedColumns ||
        depth % blockDepth != 0 || simd::deepestNibbleBlock % blockDepth != 0 ||
        blockDepth % simd::shallowestNibbleBlock != 0) {
        return std::nullopt;
    }
    // The weights lie by rows or by columns, and the scales must follow them in blocks along the depth.
    const Tensor weights = right->withRank(2);
    const bool liesByRows = weights.isPacked();
    const Index blocks = depth / blockDepth;
    const Tensor scales = liesByRows ? Tensor::over(nullptr, type, {blocks, columns})
                                     : Tensor::over(nullptr, type, {columns, blocks}).transposed();
    const Tensor wanted =
        liesByRows ? scales.repeated(1, blockDepth).merged() : scales.transposed().repeated(2, blockDepth).merged();
    const Tensor actual = scaleOfEach(op.OutputTensor, op.QuantizationTensors[0]);
    if (!(liesByRows || weights.transposed().isPacked()) || actual.sizes != wanted.sizes ||
        actual.strides != wanted.strides) {
        return std::nullopt;
    }
    DequantizedGemm fused;
    fused.dequantize_ = &dequantize;
    fused.gemm_ = &gemm;
    fused.weights_ = weights;
    fused.scales_ = scales;
    fused.blockDepth_ = blockDepth;
    return fused;
}

Index DequantizedGemm::packedBytes() const {
    return ceilDivide(weights_.size(1), simd::packedColumns) * simd::nibblePanelBytes(weights_.size(0), blockDepth_);
}

void DequantizedGemm::pack(std::span<const Memory> inputs, std::byte* packed) const {
    const Dequantize op = Dequantize::from(dequantize_->bind(inputs));
    const std::int8_t middle = isSignedInteger(op.InputTensor.type) ? 0 : 8;
    const Tensor zeroPoints = op.QuantizationTensorCount == 2
                                  ? seenAs(scales_, op.QuantizationTensors[1])
                                  : Tensor::over(&middle, DataType::Int8, {}).broadcastTo(scales_.sizes);
    simd::packNibbles(seenAs(weights_, op.InputTensor).split(0, blockDepth_),
                      seenAs(scales_, op.QuantizationTensors[0]), zeroPoints, packed);
}

void DequantizedGemm::run(std::span<const Memory> inputs, std::span<const Memory> outputs) const {
    multiplyByNibbles(Gemm::from(gemm_->bind(inputs, outputs)), blockDepth_);
}

} // namespace dmlref::ops
