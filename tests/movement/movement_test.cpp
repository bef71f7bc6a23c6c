#include "movement/checks.h"

#include <algorithm>

using namespace dmlref;
using namespace dmlref::test;

namespace {

/// The table's formula for one axis; -1 for the constant.
Index paddedPosition(PaddingMode mode, Index j, Index n) {
    const auto mod = [j](Index period) { return period == 0 ? 0 : (j % period + period) % period; };
    switch (mode) {
    case PaddingMode::Constant:
        return j >= 0 && j < n ? j : -1;
    case PaddingMode::Edge:
        return std::clamp<Index>(j, 0, n - 1);
    case PaddingMode::Reflection:
        return std::min(mod(2 * n - 2), 2 * n - 2 - mod(2 * n - 2));
    case PaddingMode::Symmetric:
        return std::min(mod(2 * n), 2 * n - 1 - mod(2 * n));
    default:
        return mod(n);
    }
}

Call padding(DataType type, PaddingMode mode, const Sizes& sizes, const Sizes& before, const Sizes& after) {
    Call call(OperatorType::Padding);
    call.input("InputTensor", type, sizes, counting(productOf(sizes)));
    call.output("OutputTensor", type, {before[0] + sizes[0] + after[0], before[1] + sizes[1] + after[1]});
    return call.set("PaddingMode", mode).setArray("StartPadding", before).setArray("EndPadding", after);
}

Call& setFolding(Call& call, const Sizes& window, const Sizes& strides, const Sizes& dilations, const Sizes& pads) {
    call.setArray("WindowSizes", window).setArray("Strides", strides).setArray("Dilations", dilations);
    return call.setArray("StartPadding", pads).setArray("EndPadding", pads);
}

} // namespace

TEST_CASE("padding of any length follows the formula of its mode") {
    for (unsigned seed = 0; seed < 200; ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        const auto mode = static_cast<PaddingMode>(seed % 5);
        const Sizes sizes = {dice(1, 4), dice(1, 4)};
        const Sizes before = {dice(0, 20), dice(0, 20)};
        const Sizes after = {dice(0, 20), dice(0, 20)};
        Values expected;
        for (Index y = -before[0]; y < sizes[0] + after[0]; ++y) {
            for (Index x = -before[1]; x < sizes[1] + after[1]; ++x) {
                const Index row = paddedPosition(mode, y, sizes[0]);
                const Index column = paddedPosition(mode, x, sizes[1]);
                expected.push_back(row < 0 || column < 0 ? -7 : static_cast<double>(row * sizes[1] + column + 1));
            }
        }
        Call call = padding(DataType::Float16, mode, sizes, before, after).setNumber("PaddingValue", -7);
        CHECK(call.run({.threads = 1}, seed % 2 == 0).values("OutputTensor") == expected);
    }
}

TEST_CASE("a FLOAT padding value truncates, and out of range it saturates and is undefined") {
    Call call = padding(DataType::Uint8, PaddingMode::Constant, {1, 1}, {0, 1}, {0, 1});
    CHECK(undefinedElements(call.setNumber("PaddingValue", 255.9F), "OutputTensor") == "...");
    CHECK(call.values("OutputTensor") == Values{255, 1, 255});
    CHECK(undefinedElements(call.setNumber("PaddingValue", -3), "OutputTensor") == "?.?");
    CHECK(call.values("OutputTensor") == Values{0, 1, 0});
}

TEST_CASE("SLICE repeats with stride 0, and refuses a reach that overflows 64 bits") {
    Call call(OperatorType::Slice);
    call.input("InputTensor", f32, {4}, counting(4)).output("OutputTensor", f32, {3});
    call.setArray("Offsets", {2}).setArray("Sizes", {3}).setArray("Strides", {0});
    CHECK(call.run().values("OutputTensor") == Values{3, 3, 3});
    call.desc["OutputTensor"].tensors = {TensorDesc::of(f32, {largestUint})};
    checkRefusal(call.setArray("Sizes", {largestUint}).setArray("Strides", {largestUint}),
                 "Offsets is [2]: Offsets + (Sizes - 1) * Strides must be below InputTensor.Sizes, which is [4]");
}

TEST_CASE("SLICE_GRAD is the transpose of SLICE1") {
    for (unsigned seed = 0; seed < 50; ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        const Sizes strides = {dice(1, 3), seed % 7 == 0 ? INT32_MIN : -dice(1, 3)};
        const Sizes window = {dice(1, 6), dice(1, 6)};
        const Sizes part = {dice(1, ceilDivide(window[0], strides[0])), dice(1, ceilDivide(window[1], -strides[1]))};
        const Values x = randomValues(72, seed);
        const Values dy = randomValues(productOf(part), seed + 1);
        Call forward(OperatorType::Slice1);
        forward.input("InputTensor", f32, {8, 9}, x).output("OutputTensor", f32, part);
        Call backward(OperatorType::SliceGrad);
        backward.input("InputGradientTensor", f32, part, dy).input("OutputGradientTensor", f32, {8, 9}, x);
        for (Call* call : {&forward, &backward}) {
            call->setArray("InputWindowOffsets", {2, 1}).setArray("InputWindowSizes", window);
            call->setArray("InputWindowStrides", strides).run();
        }
        CHECK(dotProduct(forward.values("OutputTensor"), dy) ==
              doctest::Approx(dotProduct(backward.values("OutputGradientTensor"), x)).epsilon(1e-12));
    }
}

TEST_CASE("FOLD is the transpose of UNFOLD, in 1 to 6 dimensions and across tiles") {
    for (unsigned seed = 0; seed < 37; ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        const bool isLarge = seed == 36;
        const Index dimensions = isLarge ? 2 : seed % 6 + 1;
        Sizes image = {dice(1, 2), isLarge ? 1 : dice(1, 2)};
        Sizes columns = {image[0], image[1], 1};
        Sizes window, strides, dilations, pads;
        for (Index axis = 0; axis < dimensions; ++axis) {
            image.push_back(isLarge ? 400 : dice(3, 9 - dimensions));
            window.push_back(isLarge ? 2 : dice(1, 2));
            strides.push_back(dice(2, 3));
            dilations.push_back(dice(1, 2));
            pads.push_back(dice(0, 1));
            columns[1] *= window[axis];
            columns[2] *=
                (image.back() + 2 * pads[axis] - dilations[axis] * (window[axis] - 1) - 1) / strides[axis] + 1;
        }
        const Values x = randomValues(productOf(image), seed);
        const Values y = randomValues(productOf(columns), seed + 1);
        Call unfold(OperatorType::Unfold);
        unfold.input("InputTensor", f32, image, x).input("OutputTensor", f32, columns, y);
        Call fold(OperatorType::Fold);
        fold.input("InputTensor", f32, columns, y).output("OutputTensor", f32, image);
        setFolding(unfold, window, strides, dilations, pads).run();
        setFolding(fold, window, strides, dilations, pads).run({.threads = 2}, true);
        CHECK(dotProduct(unfold.values("OutputTensor"), y) ==
              doctest::Approx(dotProduct(fold.values("OutputTensor"), x)).epsilon(1e-10));
    }
}

TEST_CASE("FOLD wraps integers, and takes a column tensor with leading ones") {
    Call call(OperatorType::Fold);
    call.input("InputTensor", DataType::Int8, {1, 1, 2, 2}, {-5, 100, 100, 7});
    call.output("OutputTensor", DataType::Int8, {1, 1, 3});
    CHECK(setFolding(call, {2}, {1}, {1}, {0}).run().values("OutputTensor") == Values{-5, -56, 7});
    checkRefusal(setFolding(call, {largestUint}, {1}, {largestUint}, {largestUint}), "must fit the padded image");
    checkRefusal(setFolding(call, {2}, {1}, {1}, {largestUint}), "would need sizes of more than 32 bits");
    checkRefusal(setFolding(call, {2}, {0}, {1}, {0}), "Strides is [0]: each must be at least 1");
}

TEST_CASE("REVERSE_SUBSEQUENCES clamps lengths of all 64 bits") {
    Call call(OperatorType::ReverseSubsequences);
    call.input("InputTensor", f32, {3, 3}, counting(9)).output("OutputTensor", f32, {3, 3}).set("Axis", 1);
    call.input("SequenceLengthsTensor", DataType::Uint64, {3, 1}, {0x1p63, 0x1p32, 2});
    CHECK(call.run().values("OutputTensor") == Values{3, 2, 1, 6, 5, 4, 8, 7, 9});
}

TEST_CASE("extreme repeats and block sizes are refused") {
    Call tile(OperatorType::Tile);
    tile.input("InputTensor", f32, {2}, {}).output("OutputTensor", f32, {2});
    checkRefusal(tile.setArray("Repeats", {0x80000001}), "Repeats is [2147483649]");
    for (const OperatorType type : {OperatorType::DepthToSpace, OperatorType::SpaceToDepth}) {
        Call call(type);
        call.input("InputTensor", f32, {1, 4, 2, 2}, {}).output("OutputTensor", f32, {1, 4, 2, 2});
        checkRefusal(call.set("BlockSize", 0), "BlockSize is 0");
        checkRefusal(call.set("BlockSize", largestUint), "BlockSize is 4294967295");
    }
}

TEST_CASE("diagonal bounds may be the ends of INT") {
    Call call(OperatorType::DiagonalMatrix);
    call.output("OutputTensor", f32, {2, 2}).setNumber("Value", 5);
    CHECK(call.set("Offset", INT32_MAX).run().values("OutputTensor") == Values{0, 0, 0, 0});
    CHECK(call.set("Offset", -1).run().values("OutputTensor") == Values{0, 0, 5, 0});
    Call band(OperatorType::DiagonalMatrix1);
    band.output("OutputTensor", DataType::Int8, {2, 2}).set("ValueDataType", DataType::Int8).set("Value", 3);
    band.set("DiagonalFillBegin", INT32_MIN).set("DiagonalFillEnd", 1);
    CHECK(band.run().values("OutputTensor") == Values{3, 0, 3, 3});
    band.set("DiagonalFillBegin", INT32_MAX).set("DiagonalFillEnd", 0);
    CHECK(band.run().values("OutputTensor") == Values{0, 0, 3, 0});
}

TEST_CASE("each block of a long Philox output is the first of its own counter") {
    const auto generate = [](Index blocksOn, Index count) {
        const Index counter = UINT32_MAX - 20 + blocksOn;
        Call call(OperatorType::RandomGenerator);
        call.input("InputStateTensor", DataType::Uint32, {6},
                   {static_cast<double>(counter & UINT32_MAX), static_cast<double>(counter >> 32), 3, 4, 5, 6});
        return call.output("OutputTensor", DataType::Uint32, {count}).run().values("OutputTensor");
    };
    Values expected;
    for (Index block = 0; block < 300; ++block) {
        const Values words = generate(block, 4);
        expected.insert(expected.end(), words.begin(), words.end());
    }
    expected.pop_back();
    CHECK((generate(0, std::ssize(expected)) == expected));
}

TEST_CASE("Philox gives Random123's known answer, and its counter carries through 128 bits") {
    Call call(OperatorType::RandomGenerator);
    call.input("InputStateTensor", DataType::Uint32, {6}, Values(6, largestUint));
    call.output("OutputTensor", DataType::Uint32, {5}).output("OutputStateTensor", DataType::Uint32, {6}).run();
    const Values words = call.values("OutputTensor");
    CHECK(Values(words.begin(), words.begin() + 4) == Values{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
    CHECK(call.values("OutputStateTensor") == Values{1, 0, 0, 0, largestUint, largestUint});
}
