// Matrix products and convolutions of integers. A sum of fewer than 2^32 products of 9-bit differences is exact in
// double, so they run on the same tuned kernels as floats.
#include "core/parallel.h"
#include "ops/linear/convolution.h"
#include "ops/linear/gemm.h"
#include "ops/quantized/quantization.h"
#include "ops/registry.h"
#include "ops/rules.h"
#include "simd/byte_sums.h"
#include "simd/lanes.h"
#include "simd/product.h"
#include "simd/tile.h"
#include "simd/transfer.h"

namespace dmlref::ops {
namespace {

using ProductTile = simd::ProductTile<double>;

/// Storing a double would saturate, where a 32-bit accumulator wraps.
constexpr auto wrappedToInt32 = [](double sum) { return sum - 0x1p32 * roundedToEven((sum + 0.5) * 0x1p-32); };

/// One element, or `count` of them along one axis. `axis` counts from the end; rank 1 has no other axis to use.
void requireOneOrPer(const std::optional<Tensor>& parameter, Index count, Index axis, const char* meaning) {
    if (parameter && parameter->count() != 1) {
        const Index along = std::max<Index>(parameter->rank() + axis, 0);
        requireOfSizes(parameter->sizes == Dims::filled(parameter->rank(), 1).with(along, count), *parameter,
                       "it must have one element, or one per {} ({}) in dimension {}", meaning, count, along);
    }
}

/// A parameter as a list of `count` values.
Tensor listOf(const std::optional<Tensor>& parameter, Index count) {
    return orZero(parameter).merged().broadcastTo({count});
}

// ---- Matrix products

void requirePerRow(const std::optional<Tensor>& parameter, const Tensor& output) {
    requireOneOrPer(parameter, output.size(-2), -2, "row");
}

void requirePerColumn(const std::optional<Tensor>& parameter, const Tensor& output) {
    requireOneOrPer(parameter, output.size(-1), -1, "column");
}

template <typename Desc>
void checkProduct(const Desc& op) {
    checkProductSizes(op.ATensor, op.BTensor, op.OutputTensor);
    requirePerRow(op.AZeroPointTensor, op.OutputTensor);
    requirePerColumn(op.BZeroPointTensor, op.OutputTensor);
    if constexpr (requires { op.AScaleTensor; }) {
        requirePerRow(op.AScaleTensor, op.OutputTensor);
        requirePerColumn(op.BScaleTensor, op.OutputTensor);
    }
    if constexpr (requires { op.OutputScaleTensor; }) {
        requirePerRow(op.OutputScaleTensor, op.OutputTensor);
        requirePerRow(op.OutputZeroPointTensor, op.OutputTensor);
    }
}

/// The exact sum of products of 33-bit integers: top * 2^48 + middle * 2^16 + low.
class WideSum {
public:
    void addProduct(Index x, Index y) {
        low_ += (x & 0xffff) * y;
        middle_ += (x >> 16) * y + (low_ >> 16);
        top_ += middle_ >> 32;
        low_ &= 0xffff;
        middle_ &= 0xffff'ffff;
    }
    double rounded() const { return static_cast<double>(top_) * 0x1p48 + static_cast<double>(middle_ << 16 | low_); }

private:
    Index top_ = 0;
    Index middle_ = 0;
    Index low_ = 0;
};

/// Sums of products of wider integers outgrow a double, so these are WideSums, a row at a time.
void multiplyWideIntegers(const simd::Factor& a, const simd::Factor& b, FunctionRef<void(const ProductTile&)> finish) {
    const Index depth = a.values.size(-1);
    const Index columns = b.values.size(-1);
    const Dims pieces = a.values.sizes.with(a.values.rank() - 1, ceilDivide(columns, simd::blockLength));
    parallelForEach(pieces, depth * std::min(columns, simd::blockLength), [&](const Dims& at) {
        ProductTile tile{at.first(at.size() - 2), at[at.size() - 2], at.back() * simd::blockLength};
        const simd::ScratchMatrix<double> sums(1, std::min(simd::blockLength, columns - tile.column));
        const Tensor left = a.values.at(tile.batch);
        const Tensor right = b.values.at(tile.batch);
        const Index aZero = a.zeroPoints ? a.zeroPoints->get<Index>({tile.row}) : 0;
        for (Index column = tile.column; column < tile.column + sums.columns; ++column) {
            const Index bZero = b.zeroPoints ? b.zeroPoints->get<Index>({column}) : 0;
            WideSum sum;
            for (Index k = 0; k < depth; ++k) {
                sum.addProduct(left.get<Index>({tile.row, k}) - aZero, right.get<Index>({k, column}) - bZero);
            }
            sums.data[column - tile.column] = sum.rounded();
        }
        tile.sums = sums;
        finish(tile);
    });
}

/// Output = finish((A - AZeroPoint) * (B - BZeroPoint))
template <typename Desc>
void multiplyIntegers(const Desc& op, FunctionRef<void(const ProductTile&)> finish) {
    simd::Factor a{op.ATensor};
    simd::Factor b{.values = op.BTensor, .packed = op.BTensor.packed};
    if (op.AZeroPointTensor) {
        a.zeroPoints = listOf(op.AZeroPointTensor, op.OutputTensor.size(-2));
    }
    if (op.BZeroPointTensor) {
        b.zeroPoints = listOf(op.BZeroPointTensor, op.OutputTensor.size(-1));
    }
    const Index sumBits = bitsOf(op.ATensor.type) + bitsOf(op.BTensor.type) +
                          static_cast<Index>(std::bit_width(static_cast<std::uint64_t>(op.ATensor.size(-1))));
    const auto finishAndWrite = [&](const ProductTile& tile) {
        finish(tile);
        simd::copyTile(tile.sums.tensor(), tile.within(op.OutputTensor));
    };
    sumBits <= 53 ? simd::multiplyTensors<double>(a, b, finishAndWrite) : multiplyWideIntegers(a, b, finishAndWrite);
}

/// sums = AScale * BScale * sums
template <typename Desc>
void applyScales(const Desc& op, const ProductTile& tile) {
    const Tensor aScale = listOf(op.AScaleTensor, op.OutputTensor.size(-2));
    const auto bScale = simd::readAll<double>(
        listOf(op.BScaleTensor, op.OutputTensor.size(-1)).slice(0, tile.column, tile.sums.columns));
    for (Index row = 0; row < tile.sums.rows; ++row) {
        tile.sums.row(row) *= aScale.get<double>({tile.row + row});
        tile.sums.row(row) *= bScale;
    }
}

void integerProduct(const MatrixMultiplyInteger& op) {
    multiplyIntegers(op, [](const ProductTile& tile) {
        for (Index row = 0; row < tile.sums.rows; ++row) {
            simd::transform(wrappedToInt32, tile.sums.row(row));
        }
    });
}

void integerProductToFloat(const MatrixMultiplyIntegerToFloat& op) {
    multiplyIntegers(op, [&](const ProductTile& tile) {
        applyScales(op, tile);
        const simd::Scratch<double> bias(tile.sums.columns);
        for (Index row = 0; op.BiasTensor && row < tile.sums.rows; ++row) {
            simd::read(tile.within(*op.BiasTensor), row * bias.size(), bias);
            tile.sums.row(row) += bias;
        }
    });
}

void quantizedProduct(const QuantizedLinearMatrixMultiply& op) {
    const Tensor scale = listOf(op.OutputScaleTensor, op.OutputTensor.size(-2));
    const Tensor zeroPoint = listOf(op.OutputZeroPointTensor, op.OutputTensor.size(-2));
    multiplyIntegers(op, [&](const ProductTile& tile) {
        applyScales(op, tile);
        for (Index row = 0; row < tile.sums.rows; ++row) {
            quantize(tile.sums.row(row), scale.get<double>({tile.row + row}), zeroPoint.get<double>({tile.row + row}));
        }
    });
}

template <typename Desc, Index bSlot>
void addProduct(Registry& registry, void (*kernel)(const Desc&)) {
    registry.add<Desc>(checkProduct, kernel).packing = {
        .slot = bSlot,
        .bytes = [](const Arguments& arguments) { return simd::packedFactorBytes(Desc::from(arguments).BTensor); },
        .pack = [](const Arguments& arguments,
                   std::byte* packed) { simd::packFactor(Desc::from(arguments).BTensor, packed); }};
}

// ---- Convolutions

void requirePerChannel(const std::optional<Tensor>& parameter, const Tensor& output) {
    const Index rank = parameter ? parameter->rank() : 0;
    requireOneOrPer(parameter, output.size(1), rank == 1 ? -1 : 1 - rank, "output channel");
}

template <typename Desc>
void checkConvolution(const Desc& op) {
    ConvolutionShape::of(op).check(ConvolutionDirection::Forward);
    requireOneElement(op.InputZeroPointTensor);
    requirePerChannel(op.FilterZeroPointTensor, op.OutputTensor);
}

void check(const QuantizedLinearConvolution& op) {
    checkConvolution(op);
    requireOneElement(op.InputScaleTensor);
    requirePerChannel(op.FilterScaleTensor, op.OutputTensor);
    requireOneElement(op.OutputScaleTensor);
    requireOneElement(op.OutputZeroPointTensor);
    if (op.BiasTensor) {
        requireSizes(*op.BiasTensor, Dims::filled(op.OutputTensor.rank(), 1).with(1, op.OutputTensor.size(1)),
                     "[1, output channels, 1...]");
    }
}

/// As those of symmetric weights are.
bool areAllZero(const Tensor& zeroPoints) {
    const auto values = simd::readAll<float>(zeroPoints);
    return simd::dot(values, values) == 0;
}

/// Output = finish(the sums of (Input - InputZeroPoint) * (Filter - FilterZeroPoint))
template <typename Desc, typename Finish>
void convolveIntegers(const Desc& op, const Finish& finish) {
    const ConvolutionShape shape = ConvolutionShape::of(op);
    simd::Correlation correlation = shape.correlation();
    correlation.inputZeroPoint = valueOf(op.InputZeroPointTensor);
    correlation.packedFilter = op.FilterTensor.packed;
    if (op.FilterZeroPointTensor && !areAllZero(*op.FilterZeroPointTensor)) {
        correlation.filterZeroPoints = shape.perChannel(*op.FilterZeroPointTensor);
    }
    const Tensor output = shape.grouped(op.OutputTensor);
    const auto finishAndWrite = [&](const auto& tile) {
        finish(tile);
        tile.writeTo(output);
    };
    op.FilterTensor.sizes.from(1).product() <= simd::mostExactByteProducts
        ? simd::correlate<float>(correlation, finishAndWrite)
        : simd::correlate<double>(correlation, finishAndWrite);
}

void integerConvolution(const ConvolutionInteger& op) {
    convolveIntegers(op, []<typename T>([[maybe_unused]] const simd::CorrelationTile<T>& tile) {
        if constexpr (std::is_same_v<T, double>) {
            tile.transform(wrappedToInt32);
        }
    });
}

void quantizedConvolution(const QuantizedLinearConvolution& op) {
    const ConvolutionShape shape = ConvolutionShape::of(op);
    const Tensor bias = shape.perChannel(orZero(op.BiasTensor));
    const auto scales = simd::readAll<double>(shape.perChannel(op.FilterScaleTensor));
    scales *= valueOf(op.InputScaleTensor);
    scales /= valueOf(op.OutputScaleTensor);
    const Tensor ratio = scales.shaped(bias.sizes);
    const auto formula = [zero = valueOf(op.OutputZeroPointTensor)](double sum, double addend, double factor) {
        return quantizedToByte((sum + addend) * factor, zero);
    };
    convolveIntegers(op, [&](const auto& tile) { tile.template transform<double>(formula, bias, ratio); });
}

template <typename Desc>
Packing filterPacking(Index slot) {
    static constexpr auto correlationOf = [](const Arguments& arguments) {
        return ConvolutionShape::of(Desc::from(arguments)).correlation();
    };
    return {.slot = slot,
            .bytes = [](const Arguments& arguments) { return simd::packedFilterBytes(correlationOf(arguments)); },
            .pack = [](const Arguments& arguments,
                       std::byte* packed) { simd::packFilter(correlationOf(arguments), packed); }};
}

} // namespace

void addIntegerProductOperators(Registry& registry) {
    addProduct<MatrixMultiplyInteger, 2>(registry, integerProduct);
    addProduct<MatrixMultiplyIntegerToFloat, 3>(registry, integerProductToFloat);
    addProduct<QuantizedLinearMatrixMultiply, 3>(registry, quantizedProduct);
    registry.add<ConvolutionInteger>(checkConvolution, integerConvolution).packing =
        filterPacking<ConvolutionInteger>(2);
    registry.add<QuantizedLinearConvolution>(check, quantizedConvolution).packing =
        filterPacking<QuantizedLinearConvolution>(3);
}

} // namespace dmlref::ops
