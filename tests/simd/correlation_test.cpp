// Each way to compute a correlation against plain loops. The values are exact in FLOAT16, so their products are exact
// in a float, and only the order of a sum decides its bits.
#include "core/number_format.h"
#include "simd/correlation_lanes.h"
#include "simd/tile.h"
#include "support/run_operator.h"
#include "support/targets.h"

using namespace dmlref;

namespace {

/// Random values whose axes lie in memory in the given order, with no room after the last.
struct Values {
    std::vector<std::byte> bytes;
    Tensor view;

    Values(DataType type, const Dims& sizes, const Dims& order, unsigned seed) : bytes(bytesOf(type, sizes.product())) {
        view = Tensor::over(bytes.data(), type, sizes);
        for (Index i = order.size() - 1, stride = 1; i >= 0; stride *= sizes[order[i--]]) {
            view.strides[order[i]] = stride;
        }
        const test::Values values = test::randomValues(sizes.product(), seed);
        for (Index i = 0; i < std::ssize(values); ++i) {
            view.store(i, float16.rounded(values[i]));
        }
    }
};

const Dims planar = {0, 1, 2, 3, 4, 5};
const Dims channelsLast = {0, 3, 4, 5, 1, 2};

struct Shape {
    Index groups, inputs, outputs;
    Dims image, taps, strides, dilations, padding;
};

template <typename T>
std::vector<float> plainOutputs(const simd::Correlation& c, const Tensor& bias, const Dims& sizes) {
    std::vector<float> x(c.input.count());
    std::vector<float> w(c.filter.count());
    simd::copyTile(c.input, Tensor::over(x.data(), DataType::Float32, c.input.sizes));
    simd::copyTile(c.filter, Tensor::over(w.data(), DataType::Float32, c.filter.sizes));
    const Index inputs = c.input.size(2);
    const Index area = c.input.sizes.from(3).product();
    const Dims taps = c.filter.sizes.from(3);
    const Index tapCount = taps.product();
    std::vector<float> outputs;
    std::vector<Index> places(tapCount);
    Dims at = Dims::filled(6, 0);
    do {
        Dims tap = {0, 0, 0};
        for (Index& place : places) {
            place = 0;
            for (Index axis = 0; axis < 3 && place >= 0; ++axis) {
                const Index i = c.starts[axis] + at[3 + axis] * c.strides[axis] + tap[axis] * c.dilations[axis];
                place = i < 0 || i >= c.input.size(3 + axis) ? -1 : place * c.input.size(3 + axis) + i;
            }
            advance(tap, taps);
        }
        const Index* place = places.data();
        const float* image = &x[(at[0] * sizes[1] + at[1]) * inputs * area];
        const float* weights = &w[(at[1] * sizes[2] + at[2]) * inputs * tapCount];
        T sum = 0;
        for (Index input = 0; input < inputs; ++input) {
            for (Index k = 0; k < tapCount; ++k) {
                sum += place[k] < 0 ? 0 : image[input * area + place[k]] * weights[input * tapCount + k];
            }
        }
        outputs.push_back(static_cast<float>(std::clamp<T>(sum + bias.get<T>({at[1], at[2]}), -1.5, 2)));
    } while (advance(at, sizes));
    return outputs;
}

template <typename T>
void checkAllLanes(const Shape& shape, unsigned variant) {
    const DataType type = variant == 2 ? DataType::Float16 : DataType::Float32;
    const Values input(type, Dims{1 + variant / 3, shape.groups, shape.inputs}.followedBy(shape.image),
                       variant % 2 == 0 ? planar : channelsLast, 1);
    const Values filter(type, Dims{shape.groups, shape.outputs, shape.inputs}.followedBy(shape.taps),
                        variant == 3 ? Dims{0, 1, 3, 4, 5, 2} : planar, 2);
    const Values bias(type, {shape.groups, shape.outputs}, {0, 1}, 3);
    simd::Correlation c{input.view, filter.view, {}, {}, shape.strides, shape.dilations};
    for (Index axis = 0; axis < 3; ++axis) {
        const Index reach = (shape.taps[axis] - 1) * shape.dilations[axis];
        c.starts.append(-shape.padding[axis]);
        c.extents.append((shape.image[axis] + 2 * shape.padding[axis] - reach - 1) / shape.strides[axis] + 1);
    }
    std::vector<std::byte> packed(variant == 1 || variant == 2 ? simd::packedFilterBytes(c) : 0);
    if (!packed.empty()) {
        simd::packFilter(c, packed.data());
        c.packedFilter = packed.data();
    }
    const Dims sizes = Dims{input.view.size(0), shape.groups, shape.outputs}.followedBy(c.extents);
    const std::vector<float> expected = plainOutputs<T>(c, bias.view, sizes);
    Values output(DataType::Float32, sizes, variant == 0 || variant == 3 ? planar : channelsLast, 4);
    const auto finish = [&](const simd::CorrelationTile<T>& tile) {
        tile.transform(std::plus<T>(), bias.view);
        tile.forEachRun([](simd::Block<T> y) { simd::atMost(y, 2), simd::atLeast(y, -1.5); });
        tile.writeTo(output.view);
    };
    const auto check = [&](auto correlate) {
        const auto run = [&] {
            simd::clearTile(output.view);
            correlate(c, finish, simd::PlainFinish{output.view, bias.view, {-1.5F, 2.0F}});
            std::vector<float> actual(expected.size());
            simd::copyTile(output.view, Tensor::over(actual.data(), DataType::Float32, sizes));
            CHECK((actual == expected));
        };
        test::onEachTarget(run, variant % 2 == 0 ? 1 : 3);
    };
    check(simd::correlateWithPositionLanes<T>);
    REQUIRE(simd::allowsChannelLanes(c) != simd::allowsGroupLanes(c));
    check(simd::allowsGroupLanes(c) ? simd::correlateWithGroupLanes<T> : simd::correlateWithChannelLanes<T>);
}

} // namespace

TEST_CASE("a correlation is one chain of multiply-adds, whatever its lanes hold") {
    const Dims ones = {1, 1, 1};
    const Shape shapes[] = {
        {1, 330, 21, {1, 7, 7}, ones, ones, ones, {0, 0, 0}},
        {1, 512, 72, {1, 5, 3}, ones, {1, 2, 2}, ones, {0, 0, 0}},
        {1, 5, 270, {1, 3, 9}, ones, ones, ones, {0, 1, 0}},
        {1, 6, 16, {1, 1, 700}, {1, 1, 2}, ones, ones, {0, 0, 0}},
        {1, 41, 24, {1, 9, 8}, {1, 3, 3}, ones, ones, {0, 1, 1}},
        {1, 3, 9, {1, 23, 139}, {1, 3, 3}, {1, 2, 2}, ones, {0, 1, 1}},
        {1, 2, 40, {1, 20, 20}, {1, 19, 19}, ones, ones, {0, 0, 1}},
        {2, 9, 12, {1, 11, 13}, {1, 2, 3}, {1, 4, 2}, {1, 6, 3}, {0, 9, 2}},
        {1, 4, 16, {4, 5, 6}, {2, 2, 2}, {2, 1, 3}, {2, 1, 1}, {1, 0, 0}},
        {1, 20, 130, ones, ones, ones, ones, {0, 0, 0}},
        {107, 1, 1, {1, 7, 7}, {1, 3, 3}, ones, ones, {0, 1, 1}},
        {19, 1, 1, {1, 37, 75}, {1, 3, 2}, {1, 2, 1}, {1, 1, 2}, {0, 2, 1}},
        {8, 1, 1, {3, 4, 9}, {2, 1, 5}, {1, 1, 2}, ones, {1, 0, 2}},
    };
    for (const Shape& shape : shapes) {
        for (unsigned variant = 0; variant < 4; ++variant) {
            INFO("shape ", &shape - shapes, ", variant ", variant);
            checkAllLanes<double>(shape, variant);
            checkAllLanes<float>(shape, variant);
        }
    }
}
