// Lets a kernel state its formula once, for groups of any length and along any axes:
//
//     Batch<Real>::forEach(groups, [&](Batch<Real>& x) {
//         x.load(source);
//         expOfExcess(x, maximum(x));
//         x *= reciprocal(x, sum(x));
//         x.store(target);
//     });
//
// Where whole groups fit in a tile, each step is applied at once. Longer groups are never held in memory: their steps
// are recorded, and replayed tile by tile for each reduction and store.
#pragma once

#include "ops/reduction/group_tile.h"
#include "simd/transfer.h"

#include <cmath>
#include <functional>
#include <vector>

namespace dmlref::ops {

/// One value for each group of a batch. It lives as long as the batch.
template <ComputeType T>
using PerGroup = simd::Block<T>;

/// The elements of a few groups.
template <ComputeType T>
class Batch {
public:
    /// Runs `formula` on every batch, on all threads.
    static void forEach(const Groups& groups, FunctionRef<void(Batch&)> formula);

    Index groupLength() const { return groups_.length(); }

    // These tensors must outlive the batch.
    void load(const Arranged& source);
    /// A formula goes on from here only with another load.
    void store(const Arranged& target);

    /// Changes the elements by `step(GroupTile<T>&)`, which may run later, and more than once on fresh values.
    template <typename Step>
    void transform(const Step& step) {
        if (isResident()) {
            step(tile_);
        } else {
            steps_.emplace_back(step);
        }
    }

    /// Starts each group's total at `initial`, and has `accumulate` add every tile to the totals. Threads may work on
    /// separate totals, which `merge` then joins in a fixed order.
    using Accumulate = FunctionRef<void(GroupTile<T>&, PerGroup<T> totals)>;
    PerGroup<T> fold(T initial, simd::Binary merge, Accumulate accumulate);

    PerGroup<T> perGroup(simd::Operand<T> initial);

    // These take tensors with size 1 on the reduced axes.
    PerGroup<T> loadPerGroup(const Tensor& source);
    void storePerGroup(const Tensor& target, PerGroup<T> values) const { simd::write(target, batch_.first, values); }

    /// Marks the groups of `output`, which is not arranged, whose value in `values` meets `condition`.
    void markUndefinedWhere(const Tensor& output, PerGroup<T> values, FunctionRef<bool(T)> condition) const;

private:
    explicit Batch(const Groups& groups);

    bool isResident() const { return groups_.tileLength() == groups_.length(); }
    PerGroup<T> allocatePerGroup();
    void replay(FunctionRef<void(GroupTile<T>&, Index section)> finish);

    const Groups& groups_;
    Interval batch_{};
    GroupTile<T> tile_;
    /// Of the PerGroup values.
    simd::Scratch<T> storage_;
    Index used_ = 0;
    std::vector<std::function<void(GroupTile<T>&)>> steps_;
};

/// x = (x - shift) * scale + bias, with the values of each element's group. The defaults change nothing, not even -0.
template <std::floating_point Real>
void rescale(Batch<Real>& x, simd::Operand<Real> shift, simd::Operand<Real> scale = Real{1},
             simd::Operand<Real> bias = -Real{0}) {
    x.transform([=](GroupTile<Real>& tile) { tile.rescale(shift, scale, bias); });
}

/// x = exp(x - shift)
template <std::floating_point Real>
void expOfExcess(Batch<Real>& x, PerGroup<Real> shift) {
    x.transform([=](GroupTile<Real>& tile) { simd::expOfExcess(tile.groupedToOverwrite(), shift); });
}

template <std::floating_point Real>
void operator*=(Batch<Real>& x, PerGroup<Real> values) {
    rescale(x, Real{0}, values);
}

// These take the same element of another tensor.
template <ComputeType T>
void operator+=(Batch<T>& x, const Arranged& other) {
    x.transform([&other](GroupTile<T>& tile) { tile.values() += tile.readOther(other); });
}
template <ComputeType T>
void operator*=(Batch<T>& x, const Arranged& other) {
    x.transform([&other](GroupTile<T>& tile) { tile.values() *= tile.readOther(other); });
}

template <std::floating_point Real>
void apply(simd::Unary function, Batch<Real>& x) {
    x.transform([=](GroupTile<Real>& tile) { simd::apply(function, tile.values()); });
}

/// Lets the elements take a multiplication in place of a division.
template <std::floating_point Real>
PerGroup<Real> reciprocal(Batch<Real>& x, PerGroup<Real> values) {
    const PerGroup<Real> result = x.perGroup(Real{1});
    result /= values;
    return result;
}

/// Replaces each value by its square root.
template <std::floating_point Real>
PerGroup<Real> squareRoot(PerGroup<Real> values) {
    simd::apply(simd::Unary::Sqrt, values);
    return values;
}

/// Replaces each value by its natural logarithm.
template <std::floating_point Real>
PerGroup<Real> logarithm(PerGroup<Real> values) {
    simd::apply(simd::Unary::Log, values);
    return values;
}

// As in simd/block.h, extremes ignore NaN unless the whole group is NaN.
template <ComputeType T>
PerGroup<T> maximum(Batch<T>& x);
template <ComputeType T>
PerGroup<T> minimum(Batch<T>& x);
template <ComputeType T>
PerGroup<T> sum(Batch<T>& x);

template <std::floating_point Real>
PerGroup<Real> mean(Batch<Real>& x) {
    const PerGroup<Real> total = sum(x);
    total /= static_cast<Real>(x.groupLength());
    return total;
}

/// sum((x - shift)^2)
template <std::floating_point Real>
PerGroup<Real> sumOfSquares(Batch<Real>& x, simd::Operand<Real> shift = Real{0}) {
    return x.fold(0, simd::Binary::Add, [=](GroupTile<Real>& tile, PerGroup<Real> totals) {
        simd::accumulateSquares(tile.grouped(), shift, totals);
    });
}

} // namespace dmlref::ops
