// Block transfers against core's single-element conversions, for every pair of types and many layouts.
#include "core/schema.h"
#include "simd/transfer.h"
#include "support/targets.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

using namespace dmlref;

namespace {

/// A tensor of random bits, permuted, stepped, reversed or broadcast at random.
struct RandomTensor {
    std::vector<std::uint64_t> memory;
    Tensor view;

    RandomTensor(DataType type, const Dims& sizes, bool mayBroadcast, std::mt19937_64& random) {
        view = Tensor::over(nullptr, type, sizes);
        Dims order = Dims::iota(sizes.size());
        if (random() % 2 == 0) {
            std::shuffle(order.begin(), order.end(), random);
        }
        Index stride = random() % 3 == 0 ? 2 : 1;
        for (Index i = sizes.size() - 1; i >= 0; --i) {
            view.strides[order[i]] = mayBroadcast && random() % 6 == 0 ? 0 : stride;
            stride = stride * sizes[order[i]] + static_cast<Index>(random() % 2);
        }
        view.offset = static_cast<Index>(random() % 3);
        memory.resize(bytesOf(type, view.offset + stride) / 8 + 1);
        std::generate(memory.begin(), memory.end(), std::ref(random));
        view.data = reinterpret_cast<std::byte*>(memory.data());
        view = random() % 8 == 0 ? view.reversed(0) : view;
    }
};

void checkCopy(DataType from, DataType to, const Dims& sizes, std::mt19937_64& random) {
    const RandomTensor source(from, sizes, true, random);
    const RandomTensor target(to, sizes, false, random);
    std::vector<std::uint64_t> expected = target.memory;
    Tensor plainTarget = from == to ? target.view.asBits() : target.view;
    plainTarget.data = reinterpret_cast<std::byte*>(expected.data());
    const Tensor plainSource = from == to ? source.view.asBits() : source.view;
    withComputeType<double>(plainSource.type, [&]<typename T>(T) {
        Dims at = Dims::filled(sizes.size(), 0);
        do {
            plainTarget.set(at, plainSource.get<T>(at));
        } while (advance(at, sizes));
    });
    simd::copy(source.view, target.view);
    CHECK_MESSAGE(target.memory == expected,
                  fmt::format("{} {} to {} {}, sizes {}", from, source.view.strides, to, target.view.strides, sizes));
}

Dims randomSizes(std::mt19937_64& random) {
    return {static_cast<Index>(random() % 3 + 1), static_cast<Index>(random() % 19 + 1),
            static_cast<Index>(random() % 37 + 1)};
}

} // namespace

TEST_CASE("copy converts every pair of types as single elements do, and leaves gaps alone") {
    test::onEachTarget([] {
        std::mt19937_64 random(1);
        for (int from = 1; from < dataTypeEnum().valueCount(Extensions::Allowed); ++from) {
            for (int to = 1; to < dataTypeEnum().valueCount(Extensions::Allowed); ++to) {
                const bool areFloats = isFloat(DataType(from)) && isFloat(DataType(to));
                for (int round = 0; round < (!areFloats                                                 ? 5
                                             : isExtension(DataType(from)) || isExtension(DataType(to)) ? 10
                                                                                                        : 60);
                     ++round) {
                    checkCopy(DataType(from), DataType(to), randomSizes(random), random);
                }
            }
        }
    });
}

TEST_CASE("floats around the ends of each integer type convert as single elements do") {
    std::vector<double> doubles = {NAN, INFINITY, -INFINITY, -0.0};
    for (const int bits : {0, 3, 4, 7, 8, 15, 16, 24, 31, 32, 52, 53, 63, 64}) {
        for (const double step : {-1025.0, -1.0, -0.5, 0.0, 0.5, 1.0}) {
            doubles.insert(doubles.end(), {std::ldexp(1, bits) + step, -std::ldexp(1, bits) - step});
        }
    }
    const std::vector<float> floats(doubles.begin(), doubles.end());
    const Dims sizes = {std::ssize(doubles)};
    test::onEachTarget([&] {
        for (const Tensor& source : {Tensor::over(doubles.data(), DataType::Float64, sizes),
                                     Tensor::over(floats.data(), DataType::Float32, sizes)}) {
            for (int to = 1; to <= 13; ++to) {
                std::vector<std::uint64_t> tuned(doubles.size());
                std::vector<std::uint64_t> plain = tuned;
                simd::copy(source, Tensor::over(tuned.data(), DataType(to), sizes));
                for (Index i = 0; i < sizes[0]; ++i) {
                    Tensor::over(plain.data(), DataType(to), sizes).store(i, source.load<double>(i));
                }
                CHECK_MESSAGE(tuned == plain, fmt::format("{} to {}", source.type, DataType(to)));
            }
        }
    });
}

TEST_CASE("large copies are cut into tiles without loss") {
    std::mt19937_64 random(2);
    const auto copyLarge = [&] {
        for (const DataType type : {DataType::Float32, DataType::Float32, DataType::Float32, DataType::Int4}) {
            checkCopy(type, type, {2, 131, 258}, random);
        }
        for (int round = 0; round < 60; ++round) {
            const Dims sizes = round % 2 == 0 ? Dims{2, 2100} : Dims{19, 135};
            checkCopy(DataType(random() % 13 + 1), DataType(random() % 13 + 1), sizes, random);
        }
    };
    test::onEachTarget(copyLarge, 3);
}

TEST_CASE("transposes of 8 and 16 bits keep every bit") {
    test::onEachTarget([] {
        std::mt19937_64 random(4);
        for (int round = 0; round < 100; ++round) {
            for (const DataType type : {DataType::Uint8, DataType::Int8, DataType::Uint16, DataType::Float16}) {
                checkCopy(type, type, randomSizes(random).from(1), random);
            }
        }
    });
}

TEST_CASE("floats that lie a few places apart, or go to rows a power of two apart, are copied as by a plain loop") {
    const auto check = [](const Dims& sizes, const Dims& strides, Index targetPitch) {
        INFO(fmt::format("sizes {}, strides {}", sizes, strides));
        std::vector<float> source(dot({sizes[0] - 1, sizes[1] - 1}, strides) + 1);
        std::iota(source.begin(), source.end(), 1.0F);
        std::vector<float> target(sizes[0] * targetPitch);
        std::vector<float> expected = target;
        Dims at = {0, 0};
        do {
            expected[at[0] * targetPitch + at[1]] = source[dot(at, strides)];
        } while (advance(at, sizes));
        Tensor from = Tensor::over(source.data(), DataType::Float32, sizes);
        from.strides = strides;
        simd::copy(from, Tensor::over(target.data(), DataType::Float32, {sizes[0], targetPitch}).slice(1, 0, sizes[1]));
        CHECK((target == expected));
    };
    test::onEachTarget([&] {
        for (Index columns = 1; columns < 50; ++columns) {
            check({3, columns}, {2 * columns + 1, 2}, 64);
            check({3, columns}, {4 * columns - 3, 4}, 64);
            check({2, columns}, {1, 4}, 64);
            check({6, columns}, {1, 6}, 512);
        }
    });
}

TEST_CASE("a reversed row keeps every bit") {
    test::onEachTarget([] {
        std::mt19937_64 random(5);
        for (Index count = 1; count < 70; ++count) {
            for (const DataType type : {DataType::Float16, DataType::Float32, DataType::Float64}) {
                std::vector<std::uint8_t> source(bytesOf(type, count));
                std::generate(source.begin(), source.end(), std::ref(random));
                std::vector<std::uint8_t> target(source.size());
                simd::copy(Tensor::over(source.data(), type, {count}).reversed(0),
                           Tensor::over(target.data(), type, {count}));
                const Index size = bytesOf(type, 1);
                for (Index i = 0; i < count; ++i) {
                    std::reverse(source.begin() + i * size, source.begin() + (i + 1) * size);
                }
                CHECK(std::equal(source.rbegin(), source.rend(), target.begin()));
            }
        }
    });
}

TEST_CASE("doubles just off a float16 tie round once") {
    test::onEachTarget([] {
        double values[] = {1 + 0x1p-11 + 0x1p-40, 1 + 0x3p-11 - 0x1p-40, 0x1p-25 + 0x1p-70, 65520 - 0x1p-30, 1e300};
        std::vector<std::uint16_t> halves(5);
        simd::write(Tensor::over(halves.data(), DataType::Float16, {5}), 0, simd::Block<double>(values, 5));
        CHECK(halves == std::vector<std::uint16_t>{0x3c01, 0x3c01, 0x0001, 0x7bff, 0x7c00});
    });
}

TEST_CASE("read and write take any run of positions") {
    test::onEachTarget([] {
        std::mt19937_64 random(3);
        for (int round = 0; round < 200; ++round) {
            const RandomTensor tensor(DataType::Int16, randomSizes(random), false, random);
            const auto first = static_cast<Index>(random() % tensor.view.count());
            const simd::Scratch<double> values(static_cast<Index>(random() % (tensor.view.count() - first)) + 1);
            const auto matches = [&] {
                return std::all_of(values.begin(), values.end(), [&](const double& value) {
                    return value ==
                           tensor.view.get<double>(coordinatesOf(first + (&value - values.data()), tensor.view.sizes));
                });
            };
            simd::read(tensor.view, first, values);
            CHECK(matches());
            std::reverse(values.begin(), values.end());
            simd::write(tensor.view, first, values);
            CHECK(matches());
        }
    });
}
