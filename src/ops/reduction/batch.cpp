#include "ops/reduction/batch.h"

#include "core/parallel.h"

#include <algorithm>
#include <limits>

namespace dmlref::ops {
namespace {

using simd::Binary;
using simd::Reduction;

/// More than any formula takes.
constexpr Index mostPerGroupValues = 12;

/// Long groups are cut into sections, each with totals of its own, for threads to share.
constexpr Index mostSections = 64;
constexpr Index leastSectionElements = 1 << 16;

template <ComputeType T>
PerGroup<T> reduceGroups(Batch<T>& x, Reduction reduction, Binary operation, T initial) {
    return x.fold(initial, operation, [=](const GroupTile<T>& tile, PerGroup<T> totals) {
        if (!tile.linesAreGroups()) {
            for (Index line = 0; line < tile.lineCount(); ++line) {
                simd::combine(operation, totals, tile.line(line));
            }
            return;
        }
        const PerGroup<T> ofLines = tile.spare().first(totals.size());
        for (Index line = 0; line < tile.lineCount(); ++line) {
            ofLines[line] = simd::reduce(reduction, tile.line(line));
        }
        simd::combine(operation, totals, ofLines);
    });
}

} // namespace

template <ComputeType T>
Batch<T>::Batch(const Groups& groups)
    : groups_(groups), storage_(GroupTile<T>::storageSize(groups) + mostPerGroupValues * groups.tileWidth()) {}

template <ComputeType T>
void Batch<T>::forEach(const Groups& groups, FunctionRef<void(Batch&)> formula) {
    groups.parallelForBatches([&](Index begin, Index end) {
        Batch x(groups);
        for (Index index = begin; index < end; ++index) {
            x.batch_ = groups.batch(index);
            x.used_ = GroupTile<T>::storageSize(groups);
            formula(x);
        }
    });
}

template <ComputeType T>
void Batch<T>::load(const Tensor& source) {
    steps_.clear();
    transform([&source](const GroupTile<T>& tile) { tile.read(source); });
}

template <ComputeType T>
void Batch<T>::store(const Tensor& target) {
    if (isResident()) {
        wholeTile().write(target);
    } else {
        replay([&](const GroupTile<T>& tile, Index) { tile.write(target); });
    }
}

template <ComputeType T>
PerGroup<T> Batch<T>::fold(T initial, Binary merge, Accumulate accumulate) {
    const PerGroup<T> totals = perGroup(initial);
    if (isResident()) {
        accumulate(wholeTile(), totals);
        return totals;
    }
    // Padded, so that no two threads write to one cache line.
    const Index pitch = roundUp(batch_.count, 16);
    const simd::Scratch<T> sectionTotals(sectionCount() * pitch);
    const auto totalsOf = [&](Index section) { return sectionTotals.part(section * pitch, batch_.count); };
    simd::assign(sectionTotals, initial);
    replay([&](const GroupTile<T>& tile, Index section) { accumulate(tile, totalsOf(section)); });
    for (Index section = 0; section < sectionCount(); ++section) {
        simd::combine(merge, totals, totalsOf(section));
    }
    return totals;
}

template <ComputeType T>
Index Batch<T>::sectionCount() const {
    return std::clamp<Index>(groups_.tileWidth() * groups_.length() / leastSectionElements, 1, mostSections);
}

template <ComputeType T>
void Batch<T>::replay(FunctionRef<void(const GroupTile<T>&, Index)> finish) const {
    const Index sections = sectionCount();
    const Index tiles = ceilDivide(groups_.length(), groups_.tileLength());
    parallelForEach(sections, leastSectionElements, [&](Index section) {
        const simd::Scratch<T> storage(GroupTile<T>::storageSize(groups_));
        for (Index index = tiles * section / sections; index < tiles * (section + 1) / sections; ++index) {
            const GroupTile<T> tile(groups_, batch_, index * groups_.tileLength(), storage);
            for (const auto& step : steps_) {
                step(tile);
            }
            finish(tile, section);
        }
    });
}

template <ComputeType T>
PerGroup<T> Batch<T>::allocatePerGroup() {
    if (used_ + batch_.count > storage_.size()) {
        throw std::logic_error("a formula takes more than mostPerGroupValues");
    }
    used_ += batch_.count;
    return storage_.part(used_ - batch_.count, batch_.count);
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
    return reduceGroups(x, Reduction::Maximum, Binary::Maximum,
                        Limits::is_integer ? Limits::min() : Limits::quiet_NaN());
}

template <ComputeType T>
PerGroup<T> minimum(Batch<T>& x) {
    using Limits = std::numeric_limits<T>;
    return reduceGroups(x, Reduction::Minimum, Binary::Minimum,
                        Limits::is_integer ? Limits::max() : Limits::quiet_NaN());
}

template <ComputeType T>
PerGroup<T> sum(Batch<T>& x) {
    return reduceGroups(x, Reduction::Sum, Binary::Add, T{0});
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
