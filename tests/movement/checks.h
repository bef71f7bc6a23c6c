#pragma once

#include "support/run_operator.h"

#include <doctest/doctest.h>

#include <numeric>

namespace dmlref::test {

using Sizes = std::vector<Index>;

inline constexpr DataType f32 = DataType::Float32;
inline constexpr Index largestUint = UINT32_MAX;

inline Index productOf(const Sizes& sizes) {
    return Dims(sizes).product();
}

/// 1, 2, 3, ...
inline Values counting(Index count) {
    Values values(count);
    std::iota(values.begin(), values.end(), 1);
    return values;
}

inline double dotProduct(const Values& a, const Values& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Runs a call as the oracle does, and gives one character for each element of an output: '?' if undefined, else '.'.
inline std::string undefinedElements(Call& call, const std::string& output) {
    const ops::Operator op(call.desc);
    std::map<std::string, std::vector<std::uint8_t>> marks;
    const auto memoryOf = [&](std::span<const Slot> slots) {
        std::vector<Memory> memory(slots.size());
        for (std::size_t i = 0; i < slots.size(); ++i) {
            if (slots[i].tensor != nullptr) {
                marks[slots[i].name].resize(slots[i].tensor->bufferElements());
                memory[i] = {.data = call.data(slots[i].name), .undefined = marks[slots[i].name].data()};
            }
        }
        return memory;
    };
    op.run(memoryOf(op.inputs()), memoryOf(op.outputs()));
    std::string text;
    for (const std::uint8_t mark : marks.at(output)) {
        text += mark != 0 ? '?' : '.';
    }
    return text;
}

inline void checkRefusal(const Call& call, const std::string& expected) {
    const std::string message = call.refusal();
    CHECK_MESSAGE(message.find(expected) != std::string::npos, "the message is '", message, "'");
}

/// Whole numbers from `low` to `high`, the same on every platform.
class Dice {
public:
    explicit Dice(unsigned seed) : bits_(seed) {}
    Index operator()(Index low, Index high) { return low + static_cast<Index>(bits_() % (high - low + 1)); }

private:
    std::mt19937 bits_;
};

} // namespace dmlref::test
