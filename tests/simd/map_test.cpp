#include "simd/map.h"
#include "simd/runs.h"
#include "support/targets.h"

#include <numeric>
#include <vector>

using namespace dmlref;

namespace {

/// Over `memory`, which it fills with numbers that count up from `first`.
Tensor counting(std::vector<float>& memory, const Dims& sizes, float first) {
    memory.resize(sizes.product());
    std::iota(memory.begin(), memory.end(), first);
    return Tensor::over(memory.data(), DataType::Float32, sizes);
}

void checkSubtraction(const Dims& sizes, const Dims& rightSizes, Index gap, bool inPlace) {
    INFO(fmt::format("{} - {}, gap {}, in place {}", sizes, rightSizes, gap, inPlace));
    const Dims padded = sizes.with(2, sizes[2] + gap);
    std::vector<float> memory[4];
    const Tensor a = counting(memory[0], padded, 1).slice(2, 0, sizes[2]);
    const Tensor b = counting(memory[1], rightSizes, -0.5F);
    const Tensor separate = counting(memory[2], padded, 1).slice(2, 0, sizes[2]);
    const Tensor expected = counting(memory[3], padded, 1).slice(2, 0, sizes[2]);
    const Tensor broadcast = b.broadcastTo(sizes);
    Dims at = {0, 0, 0};
    do {
        expected.set(at, a.get<float>(at) - broadcast.get<float>(at));
    } while (advance(at, sizes));
    simd::mapOperation<float>(simd::Binary::Subtract, a, b, inPlace ? a : separate);
    CHECK(memory[inPlace ? 0 : 2] == memory[3]);
}

} // namespace

TEST_CASE("an operation on rows where they lie equals a plain loop, and leaves gaps alone") {
    const auto checkAll = [] {
        for (const Dims& sizes : {Dims{3, 7, 63}, Dims{3, 7, 65}, Dims{2, 3, 5501}}) {
            for (const Dims& right : {sizes, sizes.with(1, 1), sizes.with(2, 1), Dims{1, 1, sizes[2]}, Dims{1, 1, 1}}) {
                checkSubtraction(sizes, right, 0, true);
                checkSubtraction(sizes, right, 3, false);
            }
        }
    };
    test::onEachTarget(checkAll, 2);
}

TEST_CASE("a formula on runs sees repeating, converted and transposed operands as a plain loop does") {
    const auto checkAll = [] {
        for (const Dims& sizes : {Dims{2, 5, 3}, Dims{40, 300, 3}, Dims{3, 50, 301}}) {
            std::vector<float> memory[3];
            const Tensor repeating = counting(memory[0], {sizes[2]}, 1);
            const Tensor transposed = counting(memory[1], {sizes[0], sizes[2], sizes[1]}, 2).transposed();
            const Tensor packed = counting(memory[2], sizes, 3);
            std::vector<std::int32_t> results(sizes.product());
            const auto formula = [](float a, float b, float c) { return a + 2 * b - c; };
            simd::mapLanes<float>(Tensor::over(results.data(), DataType::Int32, sizes), formula, repeating, transposed,
                                  packed);
            std::vector<std::int32_t> expected;
            Dims at = {0, 0, 0};
            do {
                expected.push_back(static_cast<std::int32_t>(
                    formula(memory[0][at[2]], transposed.get<float>(at), packed.get<float>(at))));
            } while (advance(at, sizes));
            CHECK((results == expected));
        }
    };
    test::onEachTarget(checkAll, 2);
}
