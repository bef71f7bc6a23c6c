#include "ops/reduction/batch.h"

#include "core/parallel.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace dmlref::ops {
namespace {

using simd::Binary;
using simd::Reduction;

/// More than any formula takes.
constexpr Index mostPerGroupValues = 16;

template <ComputeType T>
PerGroup<T> reduceGroups(Batch<T>& x, Reduction reduction, T initial) {
    return x.fold(initial, simd::joinOf(reduction),
                  [=](GroupTile<T>& tile, PerGroup<T> totals) { simd::accumulate(reduction, tile.grouped(), totals); });
}

} // namespace

template <ComputeType T>
Batch<T>::Batch(const Groups& groups)
    : groups_(groups), tile_(groups), storage_(mostPerGroupValues * roundUp(groups.tileWidth(), alignedLength)) {}

template <ComputeType T>
void Batch<T>::forEach(const Groups& groups, FunctionRef<void(Batch&)> formula) {
    groups.parallelForBatches([&](Index begin, Index end) {
        Batch x(groups);
        for (Index index = begin; index < end; ++index) {
            x.batch_ = groups.batch(index);
            x.tile_.moveTo(x.batch_, 0);
            x.used_ = 0;
            formula(x);
        }
    });
}

template <ComputeType T>
void Batch<T>::load(const Arranged& source) {
    steps_.clear();
    transform([&source](GroupTile<T>& tile) { tile.read(source); });
}

template <ComputeType T>
void Batch<T>::store(const Arranged& target) {
    if (isResident()) {
        tile_.write(target);
    } else {
        replay([&](GroupTile<T>& tile, Index) { tile.write(target); });
    }
}

template <ComputeType T>
PerGroup<T> Batch<T>::fold(T initial, Binary merge, Accumulate accumulate) {
    const PerGroup<T> totals = perGroup(initial);
    if (isResident()) {
        accumulate(tile_, totals);
        return totals;
    }
    // Padded, so that no two threads write to one cache line.
    const Index pitch = roundUp(batch_.count, alignedLength);
    const simd::Scratch<T> sectionTotals(groups_.sectionCount() * pitch);
    const auto totalsOf = [&](Index section) { return sectionTotals.part(section * pitch, batch_.count); };
    simd::assign(sectionTotals, initial);
    replay([&](GroupTile<T>& tile, Index section) { accumulate(tile, totalsOf(section)); });
    for (Index section = 0; section < groups_.sectionCount(); ++section) {
        simd::combine(merge, totals, totalsOf(section));
    }
    return totals;
}

template <ComputeType T>
void Batch<T>::replay(FunctionRef<void(GroupTile<T>&, Index)> finish) {
    const Index sections = groups_.sectionCount();
    const Index tiles = ceilDivide(groups_.length(), groups_.tileLength());
    const auto replaySection = [&](GroupTile<T>& tile, Index section) {
        const Index end = tiles * (section + 1) / sections;
        for (Index index = tiles * section / sections; index < end; ++index) {
            tile.moveTo(batch_, index * groups_.tileLength());
            for (const auto& step : steps_) {
                step(tile);
            }
            finish(tile, section);
        }
    };
    if (sections == 1) {
        return replaySection(tile_, 0);
    }
    parallelForEach(sections, batch_.count * groups_.length() / sections, [&](Index section) {
        GroupTile<T> tile(groups_);
        replaySection(tile, section);
    });
}

template <ComputeType T>
PerGroup<T> Batch<T>::allocatePerGroup() {
    if (used_ + batch_.count > storage_.size()) {
        throw std::logic_error("a formula takes more than mostPerGroupValues");
    }
    return storage_.part(std::exchange(used_, used_ + roundUp(batch_.count, alignedLength)), batch_.count);
}

template <ComputeType T>
PerGroup<T> Batch<T>::perGroup(simd::Operand<T> initial) {
    const PerGroup<T> values = allocatePerGroup();
    simd::assign(values, initial);
    return values;
}

template <ComputeType T>
PerGroup<T> Batch<T>::loadPerGroup(const Tensor& source) {
    const PerGroup<T> values = allocatePerGroup();
    simd::read(source, batch_.first, values);
    return values;
}

template <ComputeType T>
void Batch<T>::markUndefinedWhere(const Tensor& output, PerGroup<T> values, FunctionRef<bool(T)> condition) const {
    for (Index group = 0; output.undefined != nullptr && group < batch_.count; ++group) {
        if (condition(values[group])) {
            groups_.membersOf(output, batch_.first + group).markAllUndefined();
        }
    }
}

template <ComputeType T>
PerGroup<T> maximum(Batch<T>& x) {
    using Limits = std::numeric_limits<T>;
    return reduceGroups(x, Reduction::Maximum, Limits::is_integer ? Limits::min() : Limits::quiet_NaN());
}

template <ComputeType T>
PerGroup<T> minimum(Batch<T>& x) {
    using Limits = std::numeric_limits<T>;
    return reduceGroups(x, Reduction::Minimum, Limits::is_integer ? Limits::max() : Limits::quiet_NaN());
}

template <ComputeType T>
PerGroup<T> sum(Batch<T>& x) {
    return reduceGroups(x, Reduction::Sum, T{0});
}

#define DMLREF_INSTANTIATE(T)                                                                                          \
    template class Batch<T>;                                                                                           \
    template PerGroup<T> maximum(Batch<T>&);                                                                           \
    template PerGroup<T> minimum(Batch<T>&);                                                                           \
    template PerGroup<T> sum(Batch<T>&);
DMLREF_INSTANTIATE(double)
DMLREF_INSTANTIATE(float)
DMLREF_INSTANTIATE(std::int64_t)
DMLREF_INSTANTIATE(std::uint64_t)
#undef DMLREF_INSTANTIATE

} // namespace dmlref::ops
