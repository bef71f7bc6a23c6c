#include "probe/summer.h"

namespace dmlref::probe {
namespace {

using enum OperatorType;

// Large enough for libraries to choose their matrix units, and small enough for a slow runner.
constexpr Index usualWidth = 64;
constexpr Index usualLength = 256;

/// Sum i is row i of a times row i of b, which lies on the diagonal of the result.
Place diagonal(const char* tensor, Index width) {
    return {tensor, 0, width + 1, 0};
}

Place rows(const char* tensor, Index length) {
    return {tensor, 0, length, 1};
}

Values runOnce(const Summer& summer, Subject& subject, std::span<const Sum> sums, double sign) {
    Experiment experiment = summer.blank;
    for (Index row = 0; row < std::ssize(sums); ++row) {
        for (const Term& term : sums[row]) {
            const auto set = [&](const Place& place, double value) {
                experiment.set(place.tensor, place.first + row * place.perSum + term.position * place.perTerm, value);
            };
            set(summer.a, sign * term.a);
            if (summer.b) {
                set(*summer.b, term.b);
            }
        }
    }
    const Values output = subject.run(experiment);
    Values results;
    for (Index row = 0; row < std::ssize(sums); ++row) {
        results.push_back(output[summer.result.first + row * summer.result.perSum]);
    }
    return results;
}

// All 4 x 8 x 8 windows of that size hold the middle of a volume.
constexpr Index volume = Index{7} * 15 * 15;
constexpr std::string_view overlappingWindows = R"("Strides": [1, 1, 1], "WindowSize": [4, 8, 8],
    "StartPadding": [0, 0, 0], "EndPadding": [0, 0, 0], )";

Summer poolingGradient(const char* label, OperatorType operation, DataType type, std::string_view fields) {
    constexpr Index width = 16;
    const TensorDesc volumes = TensorDesc::of(type, {1, width, 7, 15, 15});
    Experiment::Tensors tensors{{"InputGradientTensor", TensorDesc::of(type, {1, width, 4, 8, 8})},
                                {"OutputGradientTensor", volumes}};
    if (operation == MaxPoolingGrad) {
        tensors.emplace_back("InputTensor", volumes);
    }
    return {.label = label,
            .scope = {{operation}, type},
            .blank = Experiment(operation, tensors, fmt::format("{}{}", overlappingWindows, fields)),
            .width = width,
            .length = usualLength,
            .a = rows("InputGradientTensor", usualLength),
            .result = {"OutputGradientTensor", volume / 2, volume, 0}};
}

} // namespace

const NumberFormat& Summer::formatOf(const Place& place) const {
    return dmlref::formatOf((*blank.asCase().desc)[place.tensor].tensors[0].type);
}

Values Summer::compute(Subject& subject, const std::vector<Sum>& sums) const {
    Values results;
    for (Index first = 0; first < std::ssize(sums); first += width) {
        const std::span<const Sum> batch(&sums[first], std::min(width, std::ssize(sums) - first));
        const Values positive = runOnce(*this, subject, batch, 1);
        const Values negative = rectifies ? runOnce(*this, subject, batch, -1) : Values(batch.size());
        for (std::size_t row = 0; row < batch.size(); ++row) {
            results.push_back((positive[row] - negative[row]) * static_cast<double>(divisor));
        }
    }
    return results;
}

std::vector<ProductTypes> productTypesFor(DataType type) {
    if (bitsOf(type) > 8) {
        return {{type, type, type}};
    }
    std::vector<ProductTypes> ways;
    for (const DataType result : {DataType::Float32, DataType::Bfloat16, DataType::Float16}) {
        ways.push_back({type, type, result});
        if (type != DataType::Float8E4m3fn) {
            ways.push_back({type, DataType::Float8E4m3fn, result});
        }
    }
    return ways;
}

Summer matrixProduct(const ProductTypes& types, Index width, Index length) {
    return {.label = fmt::format("GEMM of {}", length),
            .scope = {{Gemm}, types.a},
            .blank = Experiment(Gemm,
                                {{"ATensor", TensorDesc::of(types.a, {1, 1, width, length})},
                                 {"BTensor", TensorDesc::of(types.b, {1, 1, width, length})},
                                 {"OutputTensor", TensorDesc::of(types.result, {1, 1, width, width})}},
                                R"("TransA": "NONE", "TransB": "TRANSPOSE", "Alpha": 1, "Beta": 0)"),
            .width = width,
            .length = length,
            .a = rows("ATensor", length),
            .b = rows("BTensor", length),
            .result = diagonal("OutputTensor", width),
            .isMatrixProduct = true};
}

Experiment convolutionOf(const ProductTypes& types, const ConvolutionShape& shape) {
    const auto [images, channels, filters, imageSide, filterSide] = shape;
    return {Convolution,
            {{"InputTensor", TensorDesc::of(types.a, {images, channels, imageSide, imageSide})},
             {"FilterTensor", TensorDesc::of(types.b, {filters, channels, filterSide, filterSide})},
             {"OutputTensor", TensorDesc::of(types.result, {images, filters, imageSide, imageSide})}},
            fmt::format(R"("Mode": "CROSS_CORRELATION", "Direction": "FORWARD", "Strides": [1, 1], "Dilations": [1, 1],
                           "StartPadding": [{0}, {0}], "EndPadding": [{0}, {0}], "OutputPadding": [0, 0],
                           "GroupCount": 1)",
                        filterSide / 2)};
}

Summer convolution(const ProductTypes& types, Index side) {
    constexpr ConvolutionShape shape = summingConvolution(1);
    static_assert(shape.channels == usualLength && shape.filters == usualWidth &&
                  shape.imageSide * shape.imageSide == usualWidth);
    const Index taps = side * side;
    return {.label = fmt::format("CONVOLUTION {0}x{0}", side),
            .scope = {{Convolution}, types.a},
            .blank = convolutionOf(types, summingConvolution(side)),
            .width = usualWidth,
            .length = usualLength,
            .a = {"InputTensor", 0, 1, usualWidth},
            .b = Place{"FilterTensor", taps / 2, usualLength * taps, taps},
            .result = diagonal("OutputTensor", usualWidth),
            .isMatrixProduct = true};
}

Summer attention(DataType type) {
    const TensorDesc queries = TensorDesc::of(type, {1, 64, usualWidth});
    const TensorDesc keys = TensorDesc::of(type, {1, usualLength, usualWidth});
    return {.label = "attention",
            .scope = {{MultiheadAttention, MultiheadAttention1}, type},
            .blank = Experiment(
                MultiheadAttention,
                {{"QueryTensor", queries}, {"KeyTensor", keys}, {"ValueTensor", keys}, {"OutputTensor", queries}},
                R"("Scale": 0.5, "MaskFilterValue": 0, "HeadCount": 1, "MaskType": "NONE")"),
            .width = usualWidth,
            .length = usualLength,
            .a = {"ValueTensor", 0, 1, usualWidth},
            .result = {"OutputTensor", 0, 1, 0},
            .divisor = usualLength,
            .isMatrixProduct = true};
}

Summer recurrent(DataType type) {
    const TensorDesc factor = TensorDesc::of(type, {1, 1, usualWidth, usualLength});
    const TensorDesc square = TensorDesc::of(type, {1, 1, usualWidth, usualWidth});
    return {.label = "recurrent",
            .scope = {{Rnn, Lstm, Gru}, type},
            .blank = Experiment(Rnn,
                                {{"InputTensor", factor},
                                 {"WeightTensor", factor},
                                 {"RecurrenceTensor", square},
                                 {"OutputSequenceTensor", square}},
                                R"("ActivationDescs": [{"Type": "ACTIVATION_RELU"}], "Direction": "FORWARD")"),
            .width = usualWidth,
            .length = usualLength,
            .a = rows("InputTensor", usualLength),
            .b = rows("WeightTensor", usualLength),
            .result = diagonal("OutputSequenceTensor", usualWidth),
            .rectifies = true,
            .isMatrixProduct = true};
}

Summer reduction(DataType type, Index width, Index length) {
    return {.label = fmt::format("REDUCE of {}", length),
            .scope = {{Reduce}, type},
            .blank = Experiment(Reduce,
                                {{"InputTensor", TensorDesc::of(type, {1, 1, width, length})},
                                 {"OutputTensor", TensorDesc::of(type, {1, 1, width, 1})}},
                                R"("Function": "SUM", "Axes": [3])"),
            .width = width,
            .length = length,
            .a = rows("InputTensor", length),
            .result = {"OutputTensor", 0, 1, 0}};
}

Summer scan(DataType type) {
    const TensorDesc tensor = TensorDesc::of(type, {1, 1, usualWidth, usualLength});
    return {.label = "cumulative sum",
            .scope = {{CumulativeSummation}, type},
            .blank = Experiment(CumulativeSummation, {{"InputTensor", tensor}, {"OutputTensor", tensor}},
                                R"("Axis": 3, "AxisDirection": "INCREASING", "HasExclusiveSum": false)"),
            .width = usualWidth,
            .length = usualLength,
            .a = rows("InputTensor", usualLength),
            .result = {"OutputTensor", usualLength - 1, usualLength, 0}};
}

Summer pooling(DataType type) {
    static_assert(usualLength == Index{16} * 16);
    return {.label = "average pooling",
            .scope = {{AveragePooling, AveragePooling1}, type},
            .blank = Experiment(AveragePooling,
                                {{"InputTensor", TensorDesc::of(type, {1, usualWidth, 16, 16})},
                                 {"OutputTensor", TensorDesc::of(type, {1, usualWidth, 1, 1})}},
                                R"("Strides": [1, 1], "WindowSize": [16, 16], "StartPadding": [0, 0],
                                   "EndPadding": [0, 0], "IncludePadding": false)"),
            .width = usualWidth,
            .length = usualLength,
            .a = rows("InputTensor", usualLength),
            .result = {"OutputTensor", 0, 1, 0},
            .divisor = usualLength};
}

Summer averagePoolingGradient(DataType type) {
    Summer summer = poolingGradient("average's gradient", AveragePoolingGrad, type, R"("IncludePadding": false)");
    summer.divisor = usualLength;
    return summer;
}

Summer maxPoolingGradient(DataType type) {
    Summer summer = poolingGradient("maximum's gradient", MaxPoolingGrad, type, R"("Dilations": [1, 1, 1])");
    summer.blank.fill("InputTensor", [](Index offset) { return offset % volume == volume / 2 ? 1.0 : 0.0; });
    return summer;
}

} // namespace dmlref::probe
