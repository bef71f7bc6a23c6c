#include "ops/quantized/quantization.h"

#include "ops/exact_type.h"
#include "ops/reading.h"
#include "ops/registry.h"
#include "ops/rules.h"
#include "ops/scan.h"
#include "simd/runs.h"
#include "simd/transfer.h"

#include <algorithm>
#include <cmath>
#include <mutex>

namespace dmlref::ops {
namespace {

template <typename Desc>
void quantizeAll(const Desc& op) {
    const auto [input, scale, zeroPoint, output] = viewsOf(op);
    const auto formula = [](double x, double step, double zero) { return quantized(x, step, zero); };
    if (fitsFloat(input) && fitsFloat(scale) && bitsOf(output.type) <= 16) {
        simd::mapAs<float, float, float, float>(output, formula, input, scale, zeroPoint);
    } else {
        simd::mapAs<double, double, double, double>(output, formula, input, scale, zeroPoint);
    }
}

template <typename Desc>
void dequantizeAll(const Desc& op) {
    const auto [input, scale, zeroPoint, output] = viewsOf(op);
    const auto formula = [](auto x, auto step, auto zero) { return (x - zero) * step; };
    // In float, the difference is exact, and the product too or else rounded just once.
    const bool isExact =
        bitsOf(input.type) <= 8 && scale.storage == DataType::Float16 && output.storage == DataType::Float16;
    if (isExact || (fitsFloat(input) && fitsFloat(scale) && output.storage == DataType::Float32)) {
        simd::mapAs<float, float, float, float>(output, formula, input, scale, zeroPoint);
    } else {
        simd::mapAs<double, double, double, double>(output, formula, input, scale, zeroPoint);
    }
}

void check(const ElementWiseQuantizeLinear& op) {
    if (isFloat(op.InputTensor.type)) {
        requireType(op.ScaleTensor, op.InputTensor.type, "the type of InputTensor");
    } else {
        requireType(op.ScaleTensor, DataType::Float32, "the type that goes with an INT32 input");
    }
}

/// QUANTIZE and DEQUANTIZE, where one scale and zero point serve a block of elements.
template <typename Desc>
struct Blocked {
    static constexpr bool quantizes = std::is_same_v<Desc, Quantize>;

    static void check(const Desc& op) {
        const Index count = op.QuantizationType == QuantizationType::Scale ? 1 : 2;
        byOurReading([&] {
            require(op.QuantizationType != QuantizationType::None, "QuantizationType", "NONE",
                    "it must be SCALE or SCALE_ZERO_POINT");
            require(op.QuantizationTensorCount == count, "QuantizationTensorCount", op.QuantizationTensorCount,
                    "for this QuantizationType it must be {}", count);
            requireType(op.QuantizationTensors[0], (quantizes ? op.InputTensor : op.OutputTensor).type,
                        "the floating-point tensor's type");
        });
        const Tensor& scale = op.QuantizationTensors[0];
        for (Index axis = 0; axis < scale.rank(); ++axis) {
            requireOfSizes(op.InputTensor.size(axis) % scale.size(axis) == 0, scale,
                           "each size must divide that in InputTensor.Sizes, which is {}", op.InputTensor.sizes);
        }
        if (count == 2) {
            byOurReading(
                [&] { requireType(op.QuantizationTensors[1], integerTypeOf(op), "the quantized tensor's type"); });
            requireSizes(op.QuantizationTensors[1], scale.sizes, "the sizes of the scale");
        }
    }

    static DataType integerTypeOf(const Desc& op) { return (quantizes ? op.OutputTensor : op.InputTensor).type; }
};

void check(const ElementWiseQuantizedLinearAdd& op) {
    for (const std::optional<Tensor>& parameter : {{op.AScaleTensor},
                                                   op.AZeroPointTensor,
                                                   {op.BScaleTensor},
                                                   op.BZeroPointTensor,
                                                   {op.OutputScaleTensor},
                                                   op.OutputZeroPointTensor}) {
        requireOneElement(parameter);
    }
}

void quantizedAdd(const ElementWiseQuantizedLinearAdd& op) {
    const auto formula = [aScale = valueOf(op.AScaleTensor), aZero = valueOf(op.AZeroPointTensor),
                          bScale = valueOf(op.BScaleTensor), bZero = valueOf(op.BZeroPointTensor),
                          scale = valueOf(op.OutputScaleTensor),
                          zero = valueOf(op.OutputZeroPointTensor)](double a, double b) {
        return quantized((a - aZero) * aScale + (b - bZero) * bScale, scale, zero);
    };
    simd::mapAs<float, float, float>(op.OutputTensor, formula, op.ATensor, op.BTensor);
}

void check(const DynamicQuantizeLinear& op) {
    requireOneElement(op.OutputScaleTensor);
    requireOneElement(op.OutputZeroPointTensor);
}

/// The least and the greatest of 0 and the elements.
struct Range {
    double low = 0;
    double high = 0;

    explicit Range(const Tensor& input) { fitsFloat(input) ? include<float>(input) : include<double>(input); }

private:
    template <typename T>
    void include(const Tensor& input) {
        std::mutex mutex;
        const simd::RunOperand operands[] = {{input, dataTypeOf<T>}};
        const auto includeRun = [&](std::byte* const* runs, Index count) {
            const simd::Block<T> all(reinterpret_cast<T*>(runs[0]), count);
            for (Index first = 0; first < count; first += 4 * simd::blockLength) {
                const simd::Block<T> x = all.part(first, std::min(4 * simd::blockLength, count - first));
                const double least = simd::minimum(x);
                const double greatest = simd::maximum(x);
                const std::lock_guard lock(mutex);
                low = std::min(low, least);
                high = std::max(high, greatest);
            }
        };
        simd::forEachRun(operands, includeRun, 0);
    }
};

void dynamicQuantize(const DynamicQuantizeLinear& op) {
    const DataType type = op.OutputTensor.type;
    const Range range(op.InputTensor);
    const double scale = (range.high - range.low) / 255;
    const double zeroPoint =
        narrowedTo<double>(type, std::nearbyint(static_cast<double>(lowestOf(type)) - range.low / scale));
    if (op.OutputTensor.undefined != nullptr && (scale == 0 || std::isinf(scale) || containsNan(op.InputTensor))) {
        op.OutputTensor.markAllUndefined();
        op.OutputScaleTensor.markAllUndefined();
        op.OutputZeroPointTensor.markAllUndefined();
    }
    op.OutputScaleTensor.store(op.OutputScaleTensor.offset, scale);
    op.OutputZeroPointTensor.store(op.OutputZeroPointTensor.offset, zeroPoint);
    const auto formula = [=, steps = 1 / scale](double x) { return quantizedToByte(x * steps, zeroPoint); };
    fitsFloat(op.InputTensor) ? simd::mapAs<float, float>(op.OutputTensor, formula, op.InputTensor)
                              : simd::mapAs<double, double>(op.OutputTensor, formula, op.InputTensor);
}

} // namespace

Tensor orZero(const std::optional<Tensor>& parameter) {
    static constexpr double zero = 0;
    return parameter ? *parameter : Tensor::over(&zero, DataType::Float64, {1});
}

double valueOf(const std::optional<Tensor>& parameter) {
    return parameter ? parameter->load<double>(parameter->offset) : 0;
}

void requireOneElement(const std::optional<Tensor>& parameter) {
    if (parameter) {
        requireOfSizes(parameter->count() == 1, *parameter, "it must have exactly one element");
    }
}

void addQuantizedOperators(Registry& registry) {
    registry.add<ElementWiseQuantizeLinear>(check, quantizeAll);
    registry.add<ElementWiseDequantizeLinear>(tableRulesOnly, dequantizeAll);
    registry.add<Quantize>(Blocked<Quantize>::check, quantizeAll);
    registry.add<Dequantize>(Blocked<Dequantize>::check, dequantizeAll);
    registry.add<ElementWiseQuantizedLinearAdd>(check, quantizedAdd);
    registry.add<DynamicQuantizeLinear>(check, dynamicQuantize);
    addIntegerProductOperators(registry);
}

} // namespace dmlref::ops
