#include "model/traced.h"

namespace dmlref::model {
namespace {

/// The finalizer of SplitMix64.
std::uint64_t mixed(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/// 1 for each bit that is set, and -1 for the others.
constexpr auto signsOfNibbles = [] {
    std::array<std::array<float, 4>, 16> signs{};
    for (int bit = 0; bit < 64; ++bit) {
        signs[bit / 4][bit % 4] = (bit / 4 >> bit % 4 & 1) != 0 ? 1 : -1;
    }
    return signs;
}();

} // namespace

/// The signs depend on the value alone, as a real rounding error does. So repeated data repeats its errors.
void Traced::addRandom(double deviation) {
    const auto size = static_cast<float>(deviation);
    const std::uint64_t valueBits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    const std::uint64_t signs = mixed(valueBits << 32 | std::bit_cast<std::uint32_t>(size) >> 16);
    static_assert(FirstRandom == 3);
    samples[FirstRandom] += size * signsOfNibbles[signs & 15][FirstRandom];
    for (int first = 4; first < sampleCount; first += 4) {
        const std::array<float, 4> four = signsOfNibbles[signs >> first & 15];
        for (int i = 0; i < 4; ++i) {
            samples[first + i] += size * four[i];
        }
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
