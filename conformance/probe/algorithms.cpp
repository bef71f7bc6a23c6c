#include "generate/random.h"
#include "probe/summer.h"
#include "probe/tables.h"

namespace dmlref::probe {
namespace {

using enum OperatorType;
using model::Allowance;
using model::Allowances;

/// The cell for an algorithm, once the oracle has confirmed its allowances.
std::string cell(Subject& subject, const Experiment& experiment, const Scope& scope, const std::string& finding,
                 Allowances measured = {}) {
    const std::string declared = subject.confirm(experiment, subject.run(experiment), scope, measured);
    return declared == wrong             ? declared
           : declared == measured.text() ? finding
                                         : fmt::format("{} ({})", finding, declared);
}

/// The same on random data.
std::string confirmed(Subject& subject, Experiment experiment, const Scope& scope, const std::string& finding,
                      Allowances measured = {}) {
    experiment.fillAtRandom(4);
    return cell(subject, experiment, scope, finding, measured);
}

template <ConvolutionShape Shape>
std::string convolutionCell(Subject& subject, DataType type) {
    const auto [name, allowances] = convolutionAlgorithm(subject, type, Shape);
    return confirmed(subject, convolutionOf({type, type, type}, Shape), {{Convolution}, type}, name, allowances);
}

/// Upsampling to the three channels of an image, which libraries may scatter into the output with atomic additions.
std::string transposedCell(Subject& subject, DataType type) {
    const Experiment experiment(Convolution,
                                {{"InputTensor", TensorDesc::of(type, {2, 15, 12, 12})},
                                 {"FilterTensor", TensorDesc::of(type, {15, 3, 4, 4})},
                                 {"OutputTensor", TensorDesc::of(type, {2, 3, 24, 24})}},
                                R"("Mode": "CROSS_CORRELATION", "Direction": "BACKWARD", "Strides": [2, 2],
                                   "Dilations": [1, 1], "StartPadding": [1, 1], "EndPadding": [1, 1],
                                   "OutputPadding": [0, 0], "GroupCount": 1)");
    return confirmed(subject, experiment, {{Convolution}, type}, "plain");
}

std::string runningProductCell(Subject& subject, DataType type) {
    const TensorDesc tensor = TensorDesc::of(type, {1, 1, 16, 64});
    Experiment experiment(CumulativeProduct, {{"InputTensor", tensor}, {"OutputTensor", tensor}},
                          R"("Axis": 3, "AxisDirection": "INCREASING", "HasExclusiveProduct": false)");
    generate::Random random(1, "factors");
    experiment.fill("InputTensor", [&](Index) { return random.uniform(0.9, 1.1); });
    return cell(subject, experiment, {{CumulativeProduct}, type}, "plain");
}

/// Groups of equal values, but for one that is 1 more and one that is 1 less. Their mean is exact in any arithmetic,
/// and their variance is lost beside its square.
std::string varianceCell(Subject& subject, Experiment experiment, Index length, const Scope& scope) {
    const double mean = scope.type == DataType::Bfloat16 ? 200 : 1000;
    experiment.fill("InputTensor", [&](Index offset) {
        return mean + (offset % length == 0 ? 1 : offset % length == 1 ? -1 : 0);
    });
    const Values output = subject.run(experiment);
    const Values exact = experiment.exact();
    const bool isStable = std::abs((output[0] - output[1]) / (exact[0] - exact[1]) - 1) < 0.05;
    return confirmed(subject, experiment, scope, isStable ? "stable variance" : "one-pass variance",
                     isStable ? Allowances() : Allowances{Allowance::OnePassVariance});
}

std::string normalizationCell(Subject& subject, DataType type) {
    constexpr Index length = 768;
    const TensorDesc tensor = TensorDesc::of(type, {1, 1, 16, length});
    const Experiment experiment(MeanVarianceNormalization1, {{"InputTensor", tensor}, {"OutputTensor", tensor}},
                                R"("Axes": [3], "NormalizeVariance": true, "Epsilon": 1e-5)");
    const Scope scope{{MeanVarianceNormalization, MeanVarianceNormalization1, MeanVarianceNormalization2}, type};
    return varianceCell(subject, experiment, length, scope);
}

std::string trainingCell(Subject& subject, DataType type) {
    constexpr Index length = 768;
    const TensorDesc tensor = TensorDesc::of(type, {1, 16, 1, length});
    const TensorDesc statistic = TensorDesc::of(type, {1, 16, 1, 1});
    Experiment experiment(BatchNormalizationTraining,
                          {{"InputTensor", tensor},
                           {"ScaleTensor", statistic},
                           {"BiasTensor", statistic},
                           {"OutputTensor", tensor},
                           {"OutputMeanTensor", statistic},
                           {"OutputVarianceTensor", statistic}},
                          R"("Epsilon": 1e-5)");
    experiment.fill("ScaleTensor", [](Index) { return 1.0; });
    return varianceCell(subject, experiment, length, {{BatchNormalizationTraining}, type});
}

std::string softmaxCell(Subject& subject, DataType type) {
    const TensorDesc tensor = TensorDesc::of(type, {1, 1, 16, 1024});
    const Experiment experiment(ActivationSoftmax1, {{"InputTensor", tensor}, {"OutputTensor", tensor}},
                                R"("Axes": [3])");
    return confirmed(subject, experiment, {{ActivationSoftmax, ActivationSoftmax1}, type}, "plain");
}

/// Between a 0 and a 1, a sample is its own weight.
std::string samplingCell(Subject& subject, DataType type) {
    constexpr Index scale = 333;
    constexpr Index pixels = 4;
    Experiment experiment(Resample1,
                          {{"InputTensor", TensorDesc::of(type, {1, 1, 1, pixels})},
                           {"OutputTensor", TensorDesc::of(type, {1, 1, 1, pixels * scale})}},
                          fmt::format(R"("InterpolationMode": "LINEAR", "Scales": [1, 1, 1, {}],
                                         "InputPixelOffsets": [0.5, 0.5, 0.5, 0.5],
                                         "OutputPixelOffsets": [-0.5, -0.5, -0.5, -0.5])",
                                      scale));
    experiment.fill("InputTensor", [](Index offset) { return offset == 0 ? 0.0 : 1.0; });
    const Values weights = subject.run(experiment);
    const Scope scope{{Upsample2d, Resample, Resample1, Resample2, Resample3}, type};
    // A float16 coordinate has 10 or 11 bits here, so fewer show a texture unit.
    for (int bits = 1; bits < float16.fractionBits; ++bits) {
        const auto isOnGrid = [&](double weight) { return std::fmod(weight, std::ldexp(1, -bits)) == 0; };
        if (std::all_of(weights.begin(), weights.end(), isOnGrid)) {
            return confirmed(subject, experiment, scope, fmt::format("weights of {} bits", bits),
                             {Allowance::FixedPointWeights});
        }
    }
    return confirmed(subject, experiment, scope, "float weights");
}

constexpr std::pair<const char*, std::string (*)(Subject&, DataType)> algorithms[] = {
    {"CONVOLUTION 3x3, 32 channels", convolutionCell<ConvolutionShape{6, 32, 32, 16, 3}>},
    {"CONVOLUTION 3x3, 256 channels", convolutionCell<summingConvolution(3)>},
    {"CONVOLUTION 5x5, 256 channels", convolutionCell<ConvolutionShape{1, 256, 32, 16, 5}>},
    {"transposed convolution", transposedCell},
    {"cumulative product", runningProductCell},
    {"layer normalization", normalizationCell},
    {"batch normalization", trainingCell},
    {"softmax", softmaxCell},
    {"linear sampling", samplingCell},
};

} // namespace

std::pair<std::string, Allowances> convolutionAlgorithm(Subject& subject, DataType type,
                                                        const ConvolutionShape& shape) {
    // An impulse at each place in a tile. A direct sum copies the filter exactly. A transform adds the small taps to
    // the large one, and spreads the error over the outputs of a tile.
    constexpr Index widestTile = 6;
    const Index side = shape.imageSide;
    const Index taps = shape.filterSide * shape.filterSide;
    Experiment experiment = convolutionOf({type, type, type}, shape);
    experiment.fill("FilterTensor", [&](Index offset) {
        return std::ldexp(1 + static_cast<double>(offset % 7) / 8, offset % taps == taps / 2 ? 12 : -13);
    });
    Index reach = -1;
    for (Index place = (side - widestTile) / 2; place < (side + widestTile) / 2; ++place) {
        experiment.fill("InputTensor", [&](Index offset) { return offset == place * (side + 1) ? 1.0 : 0.0; });
        const Values output = subject.run(experiment);
        const Values exact = experiment.exact();
        for (Index offset = 0; offset < std::ssize(output); ++offset) {
            if (output[offset] != exact[offset]) {
                reach = std::max({reach, std::abs(offset / side % side - place), std::abs(offset % side - place)});
            }
        }
    }
    if (reach < 0) {
        return {"direct", {}};
    }
    for (const auto& [tile, allowance] :
         {std::pair{2, Allowance::Winograd2}, {4, Allowance::Winograd4}, {6, Allowance::Winograd6}}) {
        if (reach < tile) {
            return {fmt::format("Winograd {0}x{0}", tile), {allowance}};
        }
    }
    return {"FFT", {Allowance::Fft}};
}

Table probeAlgorithms(Subject& subject, const Types& types) {
    std::vector<std::string> names;
    for (const auto& algorithm : algorithms) {
        names.emplace_back(algorithm.first);
    }
    return tableByType(subject, types, "algorithm", names,
                       [&](std::size_t row, DataType type) { return algorithms[row].second(subject, type); });
}

} // namespace dmlref::probe
