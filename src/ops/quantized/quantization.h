// Every quantized operator gives the results of double in both precisions: that holds all their integer sums exactly.
#pragma once

#include "ops/descs.h"
#include "simd/lanes.h"

#include <optional>

namespace dmlref::ops {

class Registry;
void addIntegerProductOperators(Registry& registry);

/// Next to it, doubles are whole numbers.
inline constexpr double rounder = 0x1.8p52;

/// Plain arithmetic, which a compiler can vectorize. Beyond 2^51 it rounds coarsely.
inline double roundedToEven(double x) {
    return x + rounder - rounder;
}

/// roundedToEven(x) + zeroPoint, for a quotient that was taken as a product with a rounded reciprocal, and that counts
/// only below 2^10. Dropping its last few bits first keeps an exact half exact.
inline double quantizedToByte(double x, double zeroPoint) {
    constexpr double coarsener = 0x1.8p12;
    return (x + coarsener) + (rounder - coarsener) - (rounder - zeroPoint);
}

/// Storing it clamps it to the output's range, which also hides any coarse rounding.
inline double quantized(double x, double scale, double zeroPoint) {
    return roundedToEven(x / scale) + zeroPoint;
}

inline void quantize(simd::Block<double> values, double scale, double zeroPoint) {
    simd::transform([=](double x) { return quantized(x, scale, zeroPoint); }, values);
}

/// An optional zero point or bias, or else a single 0.
Tensor orZero(const std::optional<Tensor>& parameter);

/// The one element of a parameter.
double valueOf(const std::optional<Tensor>& parameter);

void requireOneElement(const std::optional<Tensor>& parameter);

/// The tensors of an operator that quantizes or dequantizes single elements, as views that broadcast to one another.
struct QuantizedViews {
    Tensor input;
    Tensor scale;
    Tensor zeroPoint;
    Tensor output;
};

template <typename Desc>
QuantizedViews viewsOf(const Desc& op) {
    if constexpr (requires { op.ScaleTensor; }) {
        return {op.InputTensor, op.ScaleTensor, orZero(op.ZeroPointTensor), op.OutputTensor};
    } else {
        // Without a zero point, an unsigned type has it in the middle of its range.
        static constexpr double middles[] = {0, 8, 128};
        const DataType type = (std::is_same_v<Desc, Quantize> ? op.OutputTensor : op.InputTensor).type;
        const Tensor& scale = op.QuantizationTensors[0];
        const Tensor implied =
            Tensor::over(&middles[isSignedInteger(type) ? 0 : bitsOf(type) / 4], DataType::Float64, {});
        QuantizedViews views{op.InputTensor, scale,
                             op.QuantizationTensorCount == 2 ? op.QuantizationTensors[1]
                                                             : implied.broadcastTo(scale.sizes),
                             op.OutputTensor};
        // One scale and zero point serve a block of elements, so each axis becomes [block, position in the block].
        for (Index axis = scale.rank() - 1; axis >= 0; --axis) {
            const Index blockSize = op.InputTensor.size(axis) / scale.size(axis);
            views = {views.input.split(axis, blockSize), views.scale.repeated(axis + 1, blockSize),
                     views.zeroPoint.repeated(axis + 1, blockSize), views.output.split(axis, blockSize)};
        }
        return views;
    }
}

} // namespace dmlref::ops
