#include "model/traced.h"

namespace dmlref::model {
namespace {

/// The finalizer of SplitMix64.
std::uint64_t mixed(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

} // namespace

/// The signs depend on the value alone, as a real rounding error does. So repeated data repeats its errors.
void Traced::addRandom(double deviation) {
    const auto size = static_cast<float>(deviation);
    const std::uint64_t valueBits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    const std::uint64_t signs = mixed(valueBits << 32 | std::bit_cast<std::uint32_t>(size) >> 16);
    for (int i = FirstRandom; i < sampleCount; ++i) {
        samples[i] += size * static_cast<float>(static_cast<int>(signs >> i & 1) * 2 - 1);
    }
}

void Traced::disturb(const Error& error) {
    const double bias = error.isBounded() ? error.bias() : INFINITY;
    samples[Upward] += static_cast<float>(bias);
    samples[Outward] += static_cast<float>(std::copysign(bias, value));
    addRandom(error.isBounded() ? std::sqrt(error.variance()) : INFINITY);
}

void Traced::round(const Arithmetic& arithmetic, double size) {
    const NumberFormat& format = arithmetic.steps;
    const double largest = std::abs(size) <= format.largest ? format.unit() * std::abs(size) : INFINITY;
    if (arithmetic.truncatesSteps()) {
        samples[Truncated] -= static_cast<float>(std::copysign(largest, value));
    }
    addRandom(size == 0 ? 0 : (largest + arithmetic.underflow(format)) * std::numbers::inv_sqrt3);
}

void Traced::narrow(const NumberFormat& format) {
    const double half = std::abs(value) <= format.largest ? std::min(format.ulp(value) / 2, std::abs(value)) : INFINITY;
    samples[Truncated] -= static_cast<float>(std::copysign(half, value));
    addRandom(half * std::numbers::inv_sqrt3);
}

void Traced::inherit(const Traced& other, double derivative) {
    const auto factor = static_cast<float>(derivative);
    const std::array<float, sampleCount> inherited = other.samples;
    for (int i = 0; i < sampleCount; ++i) {
        samples[i] += factor * inherited[i];
    }
}

Error Traced::error() const {
    double squares = 0;
    for (int i = FirstRandom; i < sampleCount; ++i) {
        squares += double{samples[i]} * samples[i];
    }
    const double deviation = std::sqrt(squares / (sampleCount - FirstRandom));
    const double systematic =
        std::abs(samples[Truncated]) + std::max(std::abs(samples[Upward]), std::abs(samples[Outward]));
    return {systematic + deviationsAllowed * deviation, systematic, deviation};
}

} // namespace dmlref::model
