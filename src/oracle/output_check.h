// One output of a dispatch: what the backend wrote, the reference's result, and a bound where they differ.
#pragma once

#include "core/function_ref.h"
#include "oracle/model/estimate.h"
#include "simd/block.h"

#include <cstdlib>

namespace dmlref::oracle {

/// What one element may be. All zeros means that it must be the reference's result.
struct Bound {
    Error error;
    /// Whether the values from `low` to `high` are legal as well: the other side of a tie, say.
    bool hasRange;
    double low;
    double high;
};

/// How far one element is from the reference.
struct Miss {
    double distance = 0;
    /// How much of that the last narrowing to float16 explains, to nearest or toward zero.
    double slack = 0;

    static Miss of(double actual, double exact, DataType type);
    double excess() const { return std::max(distance - slack, 0.0); }
};

/// Elements are numbered in row-major order. Each starts out open; the cheapest test that suffices settles it, and
/// bounds are worked out only for those that stay open. Threads may work on different elements at once.
class OutputCheck {
public:
    /// `storage` is the type in which the reference's result is kept.
    OutputCheck(std::string name, const Tensor& actual, DataType storage);

    const std::string& name() const { return name_; }
    DataType type() const { return actual_.type; }
    const Dims& sizes() const { return actual_.sizes; }
    Index count() const { return count_; }
    const Tensor& actual() const { return actual_; }
    /// Packed, and set up for a kernel to mark undefined elements.
    const Tensor& reference() const { return reference_; }

    double actualAt(Index i) const { return actual_.load<double>(offsetOfActual(i)); }
    double exactAt(Index i) const { return reference_.load<double>(i); }
    Index offsetOfActual(Index i) const { return isPacked_ ? i : actual_.offsetOf(coordinatesOf(i, sizes())); }
    Miss missAt(Index i) const;

    bool isOpen(Index i) const { return states_[i] == Open; }
    bool isUndefined(Index i) const { return states_[i] == Undefined; }
    bool anyOpen() const { return anyOpen(0, count_); }
    bool anyOpen(Index first, Index count) const { return nextOpen(first, first + count) < first + count; }
    /// The first open element from `i` on, or count().
    Index nextOpen(Index i) const { return nextOpen(i, count_); }
    Index countOpen() const;
    Index countUndefined() const;
    /// Calls `body(i, coordinates)` for each open element, on all threads.
    void forEachOpen(Index costPerElement, FunctionRef<void(Index, const Dims&)> body) const;

    void settle(Index i) { states_[i] = Settled; }
    /// Settles the elements that equal the reference's result, rounded.
    void settleEqual();

    /// Turns a block of exact results, from element `first` on, into a size for each.
    using Sizes = FunctionRef<void(Index first, simd::Block<double> values)>;
    /// Settles the elements within an allowance, which must not exceed the systematic part of their bound.
    void settleWithin(Sizes allowance);
    /// If the elements lie within one deviation on average, this settles those within `reach` deviations. The
    /// deviation must not exceed that of the bound, nor `reach` of them its limit.
    void settleIfTypical(double reach, Sizes deviation);

    /// Must come before any of the following, which most results never need.
    void prepareBounds();
    void bound(Index i, const Error& error) { bounds_[i].error = error; }
    /// Also makes any value legal where the formula and the reference disagree about an infinity or a NaN.
    void bound(Index i, const Estimate& estimate);
    void allow(Index i, double low, double high);
    /// For an integer output: any rounding of what the estimate allows.
    void allowAnyRounding(Index i, const Estimate& estimate);
    Bound boundAt(Index i) const { return isOpen(i) ? bounds_[i] : Bound{}; }

    /// How many elements share most of their error, as those of one softmax row do.
    Index sharing = 1;

private:
    /// Kernels write 1 for an undefined element.
    enum State : std::uint8_t { Open, Undefined, Settled };

    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };
    /// Zeroed by the system, so that pages that stay untouched cost nothing.
    template <typename T>
    using Zeroed = std::unique_ptr<T[], Free>;
    template <typename T>
    static Zeroed<T> zeroed(Index count);

    Index nextOpen(Index i, Index end) const;
    void settleAll(Index first, Index count);
    template <ComputeType T>
    void settleEqualIn(Index first, Index count, const Tensor& rounded);
    /// Calls `body(first, excesses, sizes)` for each block with an open element, until `givesUp` holds.
    void measure(Sizes sizes, FunctionRef<bool()> givesUp,
                 FunctionRef<void(Index, simd::Block<double>, simd::Block<double>)> body) const;

    std::string name_;
    Tensor actual_;
    Tensor reference_;
    Index count_;
    bool isPacked_;
    Zeroed<std::byte> results_;
    Zeroed<std::uint8_t> states_;
    /// Set for open elements only, so that a few of them touch little memory.
    std::unique_ptr<Bound[], Free> bounds_;
};

} // namespace dmlref::oracle
