#include "oracle/model/traced.h"

namespace dmlref::oracle {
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
        samples_[i] += size * static_cast<float>(static_cast<int>(signs >> i & 1) * 2 - 1);
    }
}

void Traced::disturb(const Error& error) {
    const double systematic = error.isBounded() ? error.systematic : INFINITY;
    samples_[Upward] += static_cast<float>(systematic);
    samples_[Outward] += static_cast<float>(std::copysign(systematic, value));
    addRandom(std::hypot(error.deviation, Error::uniform(systematic).deviation));
}

void Traced::round(const Format& format, double size) {
    const double largest = std::abs(size) <= format.largest ? format.unit() * std::abs(size) : INFINITY;
    addRandom(size == 0 ? 0 : Error::uniform(largest + underflow(format)).deviation);
}

void Traced::narrow() {
    const double half =
        std::abs(value) <= float16.largest ? std::min(float16.ulp(value) / 2, std::abs(value)) : INFINITY;
    samples_[Truncated] -= static_cast<float>(std::copysign(half, value));
    addRandom(Error::uniform(half).deviation);
}

void Traced::inherit(const Traced& other, double derivative) {
    const auto factor = static_cast<float>(derivative);
    const std::array<float, sampleCount> inherited = other.samples_;
    for (int i = 0; i < sampleCount; ++i) {
        samples_[i] += factor * inherited[i];
    }
}

Error Traced::error() const {
    double squares = 0;
    for (int i = FirstRandom; i < sampleCount; ++i) {
        squares += double{samples_[i]} * samples_[i];
    }
    const double deviation = std::sqrt(squares / (sampleCount - FirstRandom));
    const double systematic =
        std::abs(samples_[Truncated]) + std::max(std::abs(samples_[Upward]), std::abs(samples_[Outward]));
    return {systematic + deviationsAllowed * deviation, systematic, deviation};
}

} // namespace dmlref::oracle
