#include "ops/limits.h"

#include "core/parallel.h"
#include "model/stop.h"
#include "ops/box.h"
#include "simd/lanes.h"

#include <cstring>

namespace dmlref::ops {

using model::Error;
using model::Estimate;

Index countMarks(std::span<const std::uint8_t> marks) {
    Index count = 0;
    std::size_t i = 0;
    for (std::uint64_t eight = 0; i + sizeof eight <= marks.size(); i += sizeof eight) {
        std::memcpy(&eight, &marks[i], sizeof eight);
        count += static_cast<Index>(eight * 0x0101'0101'0101'0101 >> 56);
    }
    return count + std::count(marks.begin() + static_cast<Index>(i), marks.end(), 1);
}

Limits::Limits(DataType type, const Dims& sizes, DataType storage)
    : count_(sizes.product()), values_(roundUp(bytesOf(storage, count_), 8)), undefined_(count_), wanted_(count_),
      errors_(count_) {
    exact_ = Tensor::over(values_.data(), type, sizes);
    exact_.storage = storage;
    exact_.undefined = undefined_.data();
}

void Limits::wantAll() {
    std::memset(wanted_.data(), 1, static_cast<std::size_t>(count_));
}

void Limits::wantMarked(const std::uint8_t* marks) {
    simd::forEachLane<64>(count_, [=, wanted = wanted_.data()](Index i) { wanted[i] |= marks[i]; });
}

void Limits::wantNone() {
    constexpr Index stretch = 256;
    for (Index i = nextWanted(0, count_); i < count_; i = nextWanted(i + stretch, count_)) {
        std::memset(wanted_.data() + i, 0, static_cast<std::size_t>(std::min(stretch, count_ - i)));
    }
}

Index Limits::searchWanted(Index i, Index end) const {
    const void* found = std::memchr(wanted_.data() + i, 1, static_cast<std::size_t>(end - i));
    return found == nullptr ? end : static_cast<const std::uint8_t*>(found) - wanted_.data();
}

Index Limits::wantedAmong(Index first, Index count) const {
    return countMarks({wanted_.data() + first, static_cast<std::size_t>(count)});
}

bool Limits::wantsAnyOf(const Tensor& part) const {
    model::throwIfStopped();
    if (part.isPacked()) {
        return wantsAny(part.offset, part.count());
    }
    bool any = false;
    forEachOffset(part.merged(), [&](Index i) { any |= isWanted(i); });
    return any;
}

void Limits::forEachWanted(Index costPerElement, FunctionRef<void(Index, const Dims&)> body) const {
    const Index first = nextWanted(0, count_);
    parallelFor(count_ - first, costPerElement, [&](Index begin, Index end) {
        Dims at;
        Index next = -1;
        for (Index i = nextWanted(first + begin, first + end); i < first + end; i = nextWanted(i + 1, first + end)) {
            model::throwIfStopped();
            if (next >= 0 && at.back() + i - next < sizes().back()) {
                at[at.size() - 1] += i - next;
            } else {
                at = coordinatesOf(i, sizes());
            }
            body(i, at);
            advance(at, sizes());
            next = i + 1;
        }
    });
}

void Limits::define(Index costPerElement, FunctionRef<Estimate(const Dims&)> formula) {
    forEachWanted(costPerElement, [&](Index i, const Dims& at) { set(i, formula(at)); });
}

void Limits::definePart(const Tensor& part, FunctionRef<Estimate(Index)> formula) {
    Index position = 0;
    forEachOffset(part.merged(), [&](Index i) {
        if (isWanted(i)) {
            set(i, formula(position));
        }
        ++position;
    });
}

void Limits::defineRow(const Tensor& part, FunctionRef<Estimate(Index)> formula,
                       FunctionRef<std::pair<double, model::Error>(Index)> member, double sum) {
    definePart(part, formula);
    if (!wantsRows) {
        return;
    }
    Index position = 0;
    forEachOffset(part.merged(), [&](Index i) {
        if (isWanted(i)) {
            const auto [sensitivity, own] = member(position);
            const std::scoped_lock lock(mutex_);
            rowMembers.push_back({i, part.offset, sensitivity, own, sum});
        }
        ++position;
    });
}

[[gnu::flatten]] void Limits::set(Index i, const Estimate& estimate) {
    const double exact = exactAt(i);
    const bool areNumbers = std::isfinite(estimate.value) && std::isfinite(exact);
    const bool agree = areNumbers || estimate.value == exact || (std::isnan(estimate.value) && std::isnan(exact));
    set(i, agree ? estimate.error : Error::unbounded());
    // Both are computed in float64, so they differ by far less than a float32 backend may.
    const double difference = std::abs(estimate.value - exact);
    if (areNumbers && difference > 0x1p-10 * estimate.limit() + 0x1p-40 * std::abs(exact) && !isUndefined(i)) {
        ++disagreements_;
    }
}

void Limits::setFloors(Index first, std::span<const double> floors) {
    for (Index k = 0; k < std::ssize(floors); ++k) {
        if (isWanted(first + k)) {
            errors_[first + k] = PackedError::upTo(floors[k]);
        }
    }
}

void Limits::forgetWanted() {
    for (Index i = nextWanted(0, count_); i < count_; i = nextWanted(i + 1, count_)) {
        if (!errors_[i].isZero()) {
            set(i, Error{});
        }
    }
}

void Limits::allow(Index i, const Alternative& alternative) {
    if (alternative.low != exactAt(i) || alternative.high != alternative.low) {
        const std::scoped_lock lock(mutex_);
        alternatives_[i].push_back(alternative);
    }
}

void Limits::allowAnyRounding(Index i, const Estimate& estimate) {
    const double low = std::floor(estimate.value - estimate.limit());
    const double high = std::ceil(estimate.value + estimate.limit());
    if (std::isfinite(low) && std::isfinite(high)) {
        allow(i, {low, high});
    } else {
        set(i, Error::unbounded());
    }
}

} // namespace dmlref::ops
