#include "reductions/checks.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

using namespace dmlref;
using namespace dmlref::test;

namespace {

struct Alignment {
    Sizes imageSizes = {2, 2, 5, 6};
    Values image = randomValues(countOf(imageSizes), 1);
    /// Overlapping, mirrored and partly outside.
    Values boxes = {0.31, 0.43, 4.17, 3.29, 5.13, 3.91, 1.07, 0.23, -4.19, 1.37, 3.53, 9.11};
    Values batches = {1, 1, 0};
    ReduceFunction function = ReduceFunction::Average;
    InterpolationMode mode = InterpolationMode::Linear;
    bool alignsCorners = false;

    Sizes pooledSizes() const { return {std::ssize(batches), imageSizes[1], 2, 3}; }

    Call common(OperatorType type) const {
        Call call(type);
        call.input("InputTensor", f32, imageSizes, image).input("ROITensor", f32, {std::ssize(batches), 4}, boxes);
        call.input("BatchIndicesTensor", DataType::Uint32, {std::ssize(batches)}, batches);
        call.set("ReductionFunction", function).set("InterpolationMode", mode);
        call.setNumber("SpatialScaleX", 1.125).setNumber("SpatialScaleY", 0.875);
        call.setNumber("InputPixelOffset", 0.5).setNumber("OutputPixelOffset", -0.5);
        call.set("MinimumSamplesPerOutput", 1).set("MaximumSamplesPerOutput", UINT32_MAX);
        return call.set("AlignRegionsToCorners", alignsCorners);
    }

    Call forward() const { return common(OperatorType::RoiAlign1).output("OutputTensor", f32, pooledSizes()); }

    Call backward(const Values& dy) const {
        Call call = common(OperatorType::RoiAlignGrad).input("InputGradientTensor", f32, pooledSizes(), dy);
        call.output("OutputGradientTensor", f32, imageSizes);
        return call.output("OutputROIGradientTensor", f32, {std::ssize(batches), 4});
    }
};

Call pooling(const Values& rows) {
    Call call(OperatorType::RoiPooling);
    const Index regions = std::ssize(rows) / 5;
    call.input("InputTensor", f32, {1, 1, 2, 2}, {1, 2, 3, 4}).input("ROITensor", f32, {1, 1, regions, 5}, rows);
    call.output("OutputTensor", f32, {regions, 1, 1, 2}).setArray("PooledSize", {2, 1});
    return call.setNumber("SpatialScale", 1);
}

const double hostile[] = {NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, 4e9, -4e9, 1e-40, 0, 2};

} // namespace

TEST_CASE("the gradients of ROI_ALIGN agree with finite differences") {
    for (int variant = 0; variant < 8; ++variant) {
        INFO("variant ", variant);
        Alignment point;
        point.function = (variant & 1) != 0 ? ReduceFunction::Max : ReduceFunction::Average;
        point.mode = (variant & 2) != 0 ? InterpolationMode::NearestNeighbor : InterpolationMode::Linear;
        point.alignsCorners = (variant & 4) != 0;
        const Values dy = randomValues(countOf(point.pooledSizes()), 2);
        const auto numericBy = [&](Values Alignment::*variable) {
            return numericGradient(point.*variable, [&](const Values& values) {
                Alignment moved = point;
                moved.*variable = values;
                Call call = moved.forward();
                return dotProduct(exactly(call), dy);
            });
        };
        Call call = point.backward(dy);
        CHECK(worstError(exactly(call, "OutputGradientTensor"), numericBy(&Alignment::image)) < 1e-8);
        CHECK(worstError(exactly(call, "OutputROIGradientTensor"), numericBy(&Alignment::boxes)) < 1e-8);
    }
}

TEST_CASE("the image gradient is the transpose where it takes several tasks") {
    for (const Sizes& sizes : {Sizes{2, 70, 5, 6}, Sizes{1, 1, 520, 510}}) {
        Alignment point{.imageSizes = sizes};
        if (sizes[0] == 1) {
            point.boxes = {3.3, 570.1, 9.7, 593.2};
            point.batches = {0};
        }
        const Values dy = randomValues(countOf(point.pooledSizes()), 3);
        Call forward = point.forward();
        Call backward = point.backward(dy);
        CHECK(dotProduct(exactly(backward, "OutputGradientTensor"), point.image) ==
              doctest::Approx(dotProduct(exactly(forward), dy)).epsilon(1e-12));
    }
}

TEST_CASE("hostile boxes end quickly and give only values of the image or the fill") {
    Alignment point{.image = Values(120, 7), .boxes = {}, .batches = {}};
    Values poolingRows;
    for (const double from : hostile) {
        for (const double to : hostile) {
            point.boxes.insert(point.boxes.end(), {from, from, to, to, 1, from, 3, to});
            point.batches.insert(point.batches.end(), {0, 1});
            poolingRows.insert(poolingRows.end(), {0, from, from, to, to, from, 0, 0, to, 1});
        }
    }
    for (const ReduceFunction function : {ReduceFunction::Average, ReduceFunction::Max}) {
        point.function = function;
        Call forward = point.forward().setNumber("OutOfBoundsInputValue", 7);
        const Index outputs = countOf(point.pooledSizes());
        CHECK(worstError(exactly(forward), Values(outputs, 7)) < 1e-12);
        Call backward = point.backward(Values(outputs, 1));
        const double passedOn = dotProduct(exactly(backward, "OutputGradientTensor"), Values(120, 1));
        CHECK((passedOn > 0 && passedOn < static_cast<double>(outputs)));
    }
    const Values maxima = pooling(poolingRows).run().values("OutputTensor");
    CHECK(std::all_of(maxima.begin(), maxima.end(), [](double value) { return value >= 0 && value <= 4; }));
}

TEST_CASE("only the regions that DirectML leaves undefined are marked") {
    Alignment point{.imageSizes = {1, 1, 5, 6}, .batches = {0, UINT32_MAX, 0}};
    point.boxes[8] = NAN;
    Call align = point.forward();
    Values expected(18, 1);
    std::fill_n(expected.begin(), 6, 0);
    CHECK(undefinedMarks(align) == expected);

    // Whole; half outside; inverted; in a second image.
    Call pool = pooling({0, 0, 0, 1, 1, 0, 1, 0, 2, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 1});
    CHECK(undefinedMarks(pool) == Values{0, 0, 0, 1, 1, 1, 1, 1});
    CHECK(pool.values("OutputTensor") == Values{3, 4, 4, 0, 4, 4, 3, 4});
}

TEST_CASE("ROI descs are refused with field, value and rule") {
    const Alignment point;
    CHECK(reasonOf(point.forward().set("ReductionFunction", ReduceFunction::Sum)) ==
          "ReductionFunction is SUM: it must be AVERAGE or MAX");
    CHECK(reasonOf(point.forward().set("MaximumSamplesPerOutput", 0)) ==
          "MinimumSamplesPerOutput is 1: it must be from 1 to MaximumSamplesPerOutput, which is 0" + ourReading);
    CHECK(reasonOf(point.forward().input("BatchIndicesTensor", DataType::Uint32, {3, 1}, {})) ==
          "BatchIndicesTensor.Sizes is [3, 1]: it must be [regions] after any sizes of 1, which is [1, 3]");
    CHECK(reasonOf(point.backward({}).output("OutputGradientTensor", f32, {2, 2, 5, 5})) ==
          "OutputGradientTensor.Sizes is [2, 2, 5, 5]: it must be InputTensor.Sizes, which is [2, 2, 5, 6]");
}
