#pragma once

#include "support/run_operator.h"

#include <doctest/doctest.h>

#include <cmath>
#include <functional>

namespace dmlref::test {

using Sizes = std::vector<Index>;

inline constexpr DataType f32 = DataType::Float32;

inline Index countOf(const Sizes& sizes) {
    return Dims(sizes).product();
}

/// The largest |actual - expected| / (1 + |expected|); infinite where just one of them is NaN.
inline double worstError(const Values& actual, const Values& expected) {
    REQUIRE(actual.size() == expected.size());
    double worst = 0;
    const double* wanted = expected.data();
    for (const double value : actual) {
        if (value != *wanted && !(std::isnan(value) && std::isnan(*wanted))) {
            const double error = std::abs(value - *wanted) / (1 + std::abs(*wanted));
            worst = std::isnan(error) ? INFINITY : std::max(worst, error);
        }
        ++wanted;
    }
    return worst;
}

/// An output of the reference, before it is rounded.
inline Values exactly(Call& call, const char* output = "OutputTensor") {
    return call.run({.threads = 1}, true).values(output);
}

inline double dotProduct(const Values& a, const Values& b) {
    double sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
        sum += a[i] * b[i];
    }
    return sum;
}

/// The central differences of `loss` at `values`, with steps that FLOAT32 holds exactly.
inline Values numericGradient(Values values, const std::function<double(const Values&)>& loss) {
    Values gradient;
    for (double& value : values) {
        const double centre = value;
        const double above = value = static_cast<float>(centre + 0x1p-16);
        const double high = loss(values);
        value = static_cast<float>(centre - 0x1p-16);
        gradient.push_back((high - loss(values)) / (above - value));
        value = centre;
    }
    return gradient;
}

/// 1 for each element of the first output that the kernel marks as undefined, else 0.
inline Values undefinedMarks(Call& call) {
    const ops::Operator op(call.desc);
    const auto memoryOf = [&](std::span<const Slot> slots) {
        std::vector<Memory> memory;
        for (const Slot& slot : slots) {
            memory.push_back({.data = slot.tensor == nullptr ? nullptr : call.data(slot.name)});
        }
        return memory;
    };
    std::vector<Memory> outputs = memoryOf(op.outputs());
    std::vector<std::uint8_t> marks(op.outputs()[0].tensor->bufferElements());
    outputs[0].undefined = marks.data();
    op.run(memoryOf(op.inputs()), outputs);
    return {marks.begin(), marks.end()};
}

/// The refusal without the operator's name.
inline std::string reasonOf(const Call& call) {
    const std::string message = call.refusal();
    return message.empty() ? "" : message.substr(message.find(": ") + 2);
}

/// Ends the refusal by a rule that is not documented.
inline const std::string ourReading = " (this rule is only dmlref's reading: Microsoft does not document it)";

} // namespace dmlref::test
