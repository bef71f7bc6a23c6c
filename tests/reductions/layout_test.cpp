// Images whose channels are adjacent take other loops than planar ones, which other tests hold to their formulas.
#include "reductions/checks.h"

using namespace dmlref;
using namespace dmlref::test;

namespace {

/// Gives a call its images in one layout.
struct Images {
    Call& call;
    bool channelsLast;

    Tensor viewOf(const Sizes& sizes) const {
        const Dims nhwc = {sizes[0], sizes[2], sizes[3], sizes[1]};
        return channelsLast ? Tensor::over(nullptr, f32, nhwc).permuted({0, 3, 1, 2})
                            : Tensor::over(nullptr, f32, Dims(sizes));
    }

    /// `visit(row-major position, offset)`
    void forEachElement(const Sizes& sizes, FunctionRef<void(Index, Index)> visit) const {
        const Tensor view = viewOf(sizes);
        Dims at = {0, 0, 0, 0};
        Index position = 0;
        do {
            visit(position++, view.offsetOf(at));
        } while (advance(at, view.sizes));
    }

    const Images& add(const char* field, const Sizes& sizes, DataType type = f32) const {
        const Values values = randomValues(countOf(sizes), 1, -9, 9);
        Values buffer = values;
        forEachElement(sizes, [&](Index position, Index offset) { buffer[offset] = values[position]; });
        const Dims strides = viewOf(sizes).strides;
        call.input(field, type, sizes, buffer, {strides.begin(), strides.end()});
        return *this;
    }

    Values elements(const char* field) const {
        const Values buffer = call.values(field);
        Values values = buffer;
        forEachElement(call.desc[field].tensors[0].sizes,
                       [&](Index position, Index offset) { values[position] = buffer[offset]; });
        return values;
    }
};

void checkLayouts(Call call, const char* output, FunctionRef<void(const Images&)> addImages) {
    INFO(std::string(call.desc.schema->name));
    for (const Precision precision : {Precision::Reference, Precision::Fast}) {
        Values results[2];
        for (const bool channelsLast : {false, true}) {
            const Images images{call, channelsLast};
            addImages(images);
            call.run({.threads = channelsLast ? 3 : 1, .precision = precision}, precision == Precision::Reference);
            results[channelsLast ? 1 : 0] = images.elements(output);
        }
        CHECK((results[0] == results[1]));
    }
}

Call strided(OperatorType type) {
    Call call(type);
    if (call.desc.schema->indexOf("Dilations") >= 0) {
        call.setArray("Dilations", {1, 2});
    }
    if (call.desc.schema->indexOf("WindowSize") >= 0) {
        call.setArray("WindowSize", {3, 2});
    }
    return call.setArray("Strides", {1, 2}).setArray("StartPadding", {1, 1}).setArray("EndPadding", {1, 1});
}

const Sizes image = {1, 37, 35, 62};
const Sizes pooled = {1, 37, 35, 31};

} // namespace

TEST_CASE("pooling, resampling and depthwise convolution give the same bits in NHWC") {
    using enum OperatorType;
    const auto forward = [](const Images& images) { images.add("InputTensor", image).add("OutputTensor", pooled); };
    const auto backward = [](const Images& images) {
        images.add("InputGradientTensor", pooled).add("OutputGradientTensor", image);
    };
    checkLayouts(strided(AveragePooling1), "OutputTensor", forward);
    checkLayouts(strided(LpPooling1).set("P", 2), "OutputTensor", forward);
    checkLayouts(strided(MaxPooling2), "OutputIndicesTensor", [&](const Images& images) {
        forward(images);
        images.add("OutputIndicesTensor", pooled, DataType::Uint32);
    });
    checkLayouts(strided(AveragePoolingGrad), "OutputGradientTensor", backward);
    checkLayouts(strided(MaxPoolingGrad), "OutputGradientTensor",
                 [&](const Images& images) { backward(images.add("InputTensor", image)); });
    checkLayouts(
        Call(Resample).set("InterpolationMode", InterpolationMode::Linear).setNumbers("Scales", {1, 1, 1.1F, 0.6F}),
        "OutputTensor", forward);
    checkLayouts(Call(Resample).set("InterpolationMode", InterpolationMode::Linear).setNumbers("Scales", {1, 1, 2, 2}),
                 "OutputTensor", [](const Images& images) {
                     images.add("InputTensor", {2, 130, 9, 11}).add("OutputTensor", {2, 130, 18, 22});
                 });
    checkLayouts(strided(Convolution).setArray("OutputPadding", {0, 0}).set("GroupCount", 37), "OutputTensor",
                 [&](const Images& images) {
                     forward(images.add("FilterTensor", {37, 1, 3, 2}).add("BiasTensor", {1, 37, 1, 1}));
                 });
}

TEST_CASE("a scale and bias per channel give the same bits as their copies at each position") {
    const Sizes sizes = {2, 3, 5, 70};
    const Values scale = randomValues(15, 2);
    const Values bias = randomValues(15, 3);
    const auto spread = [](const Values& values) {
        Values all;
        for (const double value : values) {
            all.insert(all.end(), 70, value);
        }
        return all;
    };
    Call call(OperatorType::MeanVarianceNormalization1);
    call.setArray("Axes", {2, 3}).set("NormalizeVariance", 1).output("OutputTensor", f32, sizes);
    call.input("InputTensor", f32, sizes, randomValues(countOf(sizes), 1));
    const Values byRuns =
        exactly(call.input("ScaleTensor", f32, {1, 3, 5, 1}, scale).input("BiasTensor", f32, {1, 3, 5, 1}, bias));
    call.input("ScaleTensor", f32, {1, 3, 5, 70}, spread(scale)).input("BiasTensor", f32, {1, 3, 5, 70}, spread(bias));
    CHECK((exactly(call) == byRuns));
}

TEST_CASE("sums over any axes give the same bits in NHWC") {
    for (const Sizes& sizes : {Sizes{2, 21, 9, 13}, Sizes{2, 150, 7, 7}, Sizes{5, 17, 30, 30}, Sizes{2, 5, 260, 270}}) {
        for (const Sizes& axes : {Sizes{2, 3}, Sizes{0, 2, 3}, Sizes{1, 2, 3}}) {
            if (sizes[2] > 100 && axes[0] != 0) {
                continue; // one case with groups so long that threads share them is enough
            }
            Call call(OperatorType::MeanVarianceNormalization1);
            checkLayouts(call.setArray("Axes", axes).set("NormalizeVariance", 1), "OutputTensor",
                         [&](const Images& images) { images.add("InputTensor", sizes).add("OutputTensor", sizes); });
        }
    }
}
