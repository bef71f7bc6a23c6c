// Lets a kernel state its formula once, for groups of any length and along any axes:
//
//     Batch<Real>::forEach(groups, [&](Batch<Real>& x) {
//         x.load(source);
//         x -= maximum(x);
//         apply(Unary::Exp, x);
//         x *= reciprocal(sum(x));
//         x.store(target);
//     });
//
// Where whole groups fit in a tile, each step is applied at once. Longer groups are never held in memory: their steps
// are recorded, and replayed tile by tile for each reduction and store.
#pragma once

#include "ops/reduction/groups.h"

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

    // These take arranged tensors, which must outlive the batch.
    void load(const Tensor& source);
    void store(const Tensor& target);

    /// Changes the elements by `step(const GroupTile<T>&)`, which may run later, and more than once on fresh values.
    template <typename Step>
    void transform(const Step& step) {
        if (isResident()) {
            step(wholeTile());
        } else {
            steps_.emplace_back(step);
        }
    }

    /// Starts each group's total at `initial`, and has `accumulate` add every tile to the totals. Threads may work on
    /// separate totals, which `merge` then joins in a fixed order.
    using Accumulate = FunctionRef<void(const GroupTile<T>&, PerGroup<T> totals)>;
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
    GroupTile<T> wholeTile() const { return {groups_, batch_, 0, storage_}; }
    PerGroup<T> allocatePerGroup();
    Index sectionCount() const;
    void replay(FunctionRef<void(const GroupTile<T>&, Index section)> finish) const;

    const Groups& groups_;
    Interval batch_{};
    /// A tile, and then the PerGroup values.
    simd::Scratch<T> storage_;
    Index used_ = 0;
    std::vector<std::function<void(const GroupTile<T>&)>> steps_;
};

/// x = operation(x, the value of its group)
template <ComputeType T>
void combine(simd::Binary operation, Batch<T>& x, PerGroup<T> values) {
    x.transform([=](const GroupTile<T>& tile) {
        for (Index line = 0; line < tile.lineCount(); ++line) {
            simd::combine(operation, tile.line(line), tile.operand(values, line));
        }
    });
}

/// x = operation(x, the same element of an arranged tensor)
template <ComputeType T>
void combine(simd::Binary operation, Batch<T>& x, const Tensor& other) {
    x.transform(
        [=, &other](const GroupTile<T>& tile) { simd::combine(operation, tile.values(), tile.readOther(other)); });
}

template <ComputeType T, typename Other>
void operator+=(Batch<T>& x, const Other& other) {
    combine(simd::Binary::Add, x, other);
}
template <ComputeType T, typename Other>
void operator-=(Batch<T>& x, const Other& other) {
    combine(simd::Binary::Subtract, x, other);
}
template <ComputeType T, typename Other>
void operator*=(Batch<T>& x, const Other& other) {
    combine(simd::Binary::Multiply, x, other);
}

/// x = x * scale + bias
template <std::floating_point Real>
void affine(Batch<Real>& x, PerGroup<Real> scale, PerGroup<Real> bias) {
    x.transform([=](const GroupTile<Real>& tile) {
        for (Index line = 0; line < tile.lineCount(); ++line) {
            simd::affine(tile.line(line), tile.operand(scale, line), tile.operand(bias, line));
        }
    });
}

template <std::floating_point Real>
void apply(simd::Unary function, Batch<Real>& x) {
    x.transform([=](const GroupTile<Real>& tile) { simd::apply(function, tile.values()); });
}

/// Replaces each value by its reciprocal, so that the elements take a multiplication in place of a division.
template <std::floating_point Real>
PerGroup<Real> reciprocal(PerGroup<Real> values) {
    for (Real& value : values) {
        value = 1 / value;
    }
    return values;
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
    for (Real& value : values) {
        value = std::log(value);
    }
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

template <std::floating_point Real>
PerGroup<Real> sumOfSquares(Batch<Real>& x) {
    return x.fold(0, simd::Binary::Add, [](const GroupTile<Real>& tile, PerGroup<Real> totals) {
        for (Index line = 0; line < tile.lineCount(); ++line) {
            if (tile.linesAreGroups()) {
                totals[line] += simd::dot(tile.line(line), tile.line(line));
            } else {
                simd::addProduct(totals, tile.line(line), tile.line(line));
            }
        }
    });
}

} // namespace dmlref::ops
