#include "oracle/output_check.h"

#include "core/parallel.h"
#include "simd/transfer.h"

#include <atomic>
#include <cstring>

#include <vector>

namespace dmlref::oracle {
namespace {

using simd::Block;
using simd::blockLength;

bool isSame(double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
}

void forEachBlock(Index count, FunctionRef<void(Index first, Index length)> body) {
    parallelForEach(ceilDivide(count, blockLength), 4 * blockLength, [&](Index block) {
        body(block * blockLength, std::min(blockLength, count - block * blockLength));
    });
}

} // namespace

Miss Miss::of(double actual, double exact, DataType type) {
    if (isSame(actual, exact)) {
        return {};
    }
    if (std::isnan(actual) || !std::isfinite(exact)) {
        return {INFINITY};
    }
    // An infinity stands for all numbers from the one that would follow the largest.
    const Format& format = formatOf(type);
    const double size = std::min(std::abs(actual), format.largest + format.ulp(format.largest));
    const double outward = (actual == 0 ? std::abs(exact) : actual < 0 ? -exact : exact) - size;
    if (outward >= 0 && (std::isinf(actual) || (type == DataType::Float16 && size == format.largest))) {
        return {};
    }
    if (type != DataType::Float16) {
        return {std::abs(outward)};
    }
    // Outward, the last float32 before the next float16 still truncates to this one.
    const double slack =
        outward >= 0 ? float16.ulp(size) - float32.ulp(size) : float16.ulp(size - float32.ulp(size)) / 2;
    return {std::abs(outward), slack};
}

template <typename T>
OutputCheck::Zeroed<T> OutputCheck::zeroed(Index count) {
    Zeroed<T> memory(static_cast<T*>(std::calloc(static_cast<std::size_t>(count), sizeof(T))));
    if (memory == nullptr) {
        throw std::bad_alloc();
    }
    return memory;
}

OutputCheck::OutputCheck(std::string name, const Tensor& actual, DataType storage)
    : name_(std::move(name)), actual_(actual), count_(actual.count()), isPacked_(actual.isPacked()),
      results_(zeroed<std::byte>(roundUp(bytesOf(storage, count_), 4))), states_(zeroed<std::uint8_t>(count_)) {
    reference_ = Tensor::over(results_.get(), actual.type, actual.sizes);
    reference_.storage = storage;
    reference_.undefined = states_.get();
}

Miss OutputCheck::missAt(Index i) const {
    if (isFloat(type())) {
        return Miss::of(actualAt(i), exactAt(i), type());
    }
    const auto actual = actual_.load<std::uint64_t>(offsetOfActual(i));
    const auto exact = reference_.load<std::uint64_t>(i);
    const bool isAbove =
        isSignedInteger(type()) ? std::bit_cast<Index>(actual) > std::bit_cast<Index>(exact) : actual > exact;
    return {static_cast<double>(isAbove ? actual - exact : exact - actual)};
}

Index OutputCheck::nextOpen(Index i, Index end) const {
    const void* found = std::memchr(states_.get() + i, Open, static_cast<std::size_t>(end - i));
    return found == nullptr ? end : static_cast<const std::uint8_t*>(found) - states_.get();
}

Index OutputCheck::countOpen() const {
    return anyOpen() ? std::count(states_.get(), states_.get() + count_, Open) : 0;
}

Index OutputCheck::countUndefined() const {
    const bool any = std::memchr(states_.get(), Undefined, static_cast<std::size_t>(count_)) != nullptr;
    return any ? std::count(states_.get(), states_.get() + count_, Undefined) : 0;
}

void OutputCheck::forEachOpen(Index costPerElement, FunctionRef<void(Index, const Dims&)> body) const {
    parallelFor(count_, costPerElement, [&](Index begin, Index end) {
        for (Index i = nextOpen(begin, end); i < end; i = nextOpen(i + 1, end)) {
            body(i, coordinatesOf(i, sizes()));
        }
    });
}

void OutputCheck::settleAll(Index first, Index count) {
    std::uint8_t* states = states_.get() + first;
    for (Index i = 0; i < count; ++i) {
        states[i] = states[i] == Undefined ? Undefined : Settled;
    }
}

template <ComputeType T>
void OutputCheck::settleEqualIn(Index first, Index count, const Tensor& rounded) {
    T expected[blockLength];
    simd::read(reference_, first, Block<T>(expected, count));
    simd::write(rounded, 0, Block<T>(expected, count));
    std::uint8_t* states = states_.get() + first;
    if (isPacked_ && std::memcmp(rounded.data, actual_.data + bytesOf(type(), first), bytesOf(type(), count)) == 0) {
        return settleAll(first, count);
    }
    T actual[blockLength];
    simd::read(rounded, 0, Block<T>(expected, count));
    simd::read(actual_, first, Block<T>(actual, count));
    for (Index i = 0; i < count; ++i) {
        const int bothNan = int{std::isnan(actual[i])} & int{std::isnan(expected[i])};
        states[i] |= (((actual[i] == expected[i]) | bothNan) & (states[i] == Open)) * Settled;
    }
}

void OutputCheck::settleEqual() {
    forEachBlock(count_, [&](Index first, Index count) {
        if (!anyOpen(first, count)) {
            return;
        }
        alignas(8) std::byte bytes[8 * blockLength];
        bytes[bytesOf(type(), count) - 1] = {}; // the spare half of a 4-bit tensor's last byte
        const Tensor rounded = Tensor::over(bytes, type(), {count});
        if (isFloat(type())) {
            settleEqualIn<double>(first, count, rounded);
        } else {
            settleEqualIn<std::int64_t>(first, count, rounded);
        }
    });
}

void OutputCheck::measure(Sizes sizes, FunctionRef<bool()> givesUp,
                          FunctionRef<void(Index, Block<double>, Block<double>)> body) const {
    forEachBlock(count_, [&](Index first, Index count) {
        if (!anyOpen(first, count) || givesUp()) {
            return;
        }
        double memory[2][blockLength];
        const Block<double> excesses(memory[0], count);
        const Block<double> exact(memory[1], count);
        simd::read(actual_, first, excesses);
        simd::read(reference_, first, exact);
        if (type() == DataType::Float16) {
            for (Index i = 0; i < count; ++i) {
                excesses[i] = isOpen(first + i) ? Miss::of(excesses[i], exact[i], DataType::Float16).excess() : 0;
            }
        } else {
            excesses -= exact;
            simd::apply(simd::Unary::Abs, excesses);
        }
        sizes(first, exact);
        body(first, excesses, exact);
    });
}

void OutputCheck::settleWithin(Sizes allowance) {
    const auto never = [] { return false; };
    measure(allowance, never, [&](Index first, Block<double> excesses, Block<double> allowed) {
        allowed -= excesses; // NaN where both are infinite
        std::uint8_t* states = states_.get() + first;
        for (Index i = 0; i < allowed.size(); ++i) {
            states[i] |= ((allowed[i] >= 0) & (states[i] == Open)) * Settled;
        }
    });
}

void OutputCheck::settleIfTypical(double reach, Sizes deviation) {
    std::vector<std::vector<Index>> outliers(ceilDivide(count_, blockLength));
    // What is left of the sum of squares that is allowed. Whole numbers add up the same in any order.
    constexpr double fixedPoint = 1024;
    std::atomic<Index> budget = count_ * static_cast<Index>(fixedPoint);
    const auto isHopeless = [&] { return budget < 0; };
    measure(deviation, isHopeless, [&](Index first, Block<double> scores, Block<double> deviations) {
        // An element without a deviation says nothing about precision, and so must not lower the mean.
        const Index silent = simd::minimum(deviations) == 0 ? std::count(deviations.begin(), deviations.end(), 0.0) : 0;
        simd::atLeast(deviations, float64.smallestNormal);
        scores /= deviations;
        if (std::isnan(simd::sum(scores)) || simd::maximum(scores) > reach) {
            for (Index i = 0; i < scores.size(); ++i) {
                if (!(scores[i] <= reach)) {
                    scores[i] = isOpen(first + i) && std::isfinite(exactAt(first + i)) ? reach : 1;
                    outliers[first / blockLength].push_back(first + i);
                }
            }
        }
        budget -= static_cast<Index>((simd::dot(scores, scores) + static_cast<double>(silent)) * fixedPoint);
    });
    if (isHopeless()) {
        return;
    }
    forEachBlock(count_, [&](Index first, Index count) {
        std::vector<Index>& stayOpen = outliers[first / blockLength];
        std::erase_if(stayOpen, [&](Index i) { return !isOpen(i); });
        settleAll(first, count);
        for (const Index i : stayOpen) {
            states_[i] = Open;
        }
    });
}

void OutputCheck::prepareBounds() {
    bounds_.reset(static_cast<Bound*>(std::malloc(static_cast<std::size_t>(count_) * sizeof(Bound))));
    if (bounds_ == nullptr) {
        throw std::bad_alloc();
    }
    for (Index i = nextOpen(0); i < count_; i = nextOpen(i + 1)) {
        bounds_[i] = {};
    }
}

void OutputCheck::bound(Index i, const Estimate& estimate) {
    const double exact = exactAt(i);
    const bool agree = isSame(estimate.value, exact) || (std::isfinite(estimate.value) && std::isfinite(exact));
    bound(i, agree ? estimate.error : Error::unbounded());
}

void OutputCheck::allow(Index i, double low, double high) {
    bounds_[i] = {boundAt(i).error, true, low, high};
}

void OutputCheck::allowAnyRounding(Index i, const Estimate& estimate) {
    const double low = std::floor(estimate.value - estimate.limit());
    const double high = std::ceil(estimate.value + estimate.limit());
    if (std::isfinite(low) && std::isfinite(high)) {
        allow(i, low, high);
    } else {
        bound(i, Error::unbounded());
    }
}

} // namespace dmlref::oracle
