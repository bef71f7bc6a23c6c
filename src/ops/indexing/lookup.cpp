#include "ops/indexing/lookup.h"

#include "core/parallel.h"
#include "ops/indexing/elements.h"
#include "simd/transfer.h"

#include <atomic>
#include <cstring>

namespace dmlref::ops {
namespace {

/// What finding one item costs, in elements touched.
constexpr Index lookupCost = 16;

Tensor movedTo(Tensor view, Index offset) {
    view.offset = offset;
    return view;
}

/// The last `rank` axes, after one of size 1, so that a single element has an axis too.
Tensor innerAxes(const Tensor& tensor, Index rank) {
    return tensor.at(Dims::filled(tensor.rank() - rank, 0)).repeated(0, 1);
}

/// Copies between views of one layout at changing offsets. They are often too small to be worth a simd::copy each.
class ItemCopier {
public:
    ItemCopier(const Tensor& source, const Tensor& target, Index innerRank)
        : source_(innerAxes(source, innerRank)), target_(innerAxes(target, innerRank)), count_(source_.count()),
          isOneRun_(source.storage == target.storage && source_.isPacked() && target_.isPacked() && count_ < 1 << 16) {}

    Index count() const { return count_; }

    void copy(Index from, Index to) const {
        if (count_ == 1) {
            copyElement(source_, from, target_, to);
        } else if (isOneRun_) {
            const Index size = bytesOf(source_.storage, 1);
            std::memcpy(target_.data + to * size, source_.data + from * size, count_ * size);
        } else {
            simd::copy(movedTo(source_, from), movedTo(target_, to));
        }
    }

    void markUndefined(Index to) const { movedTo(target_, to).markAllUndefined(); }

    void markOverwrittenUndefined(Index from, Index to) const {
        Dims at = Dims::filled(source_.rank(), 0);
        do {
            const Index offset = to + dot(at, target_.strides);
            if (!holdsCopy(source_, from + dot(at, source_.strides), target_, offset)) {
                target_.markUndefined(offset);
            }
        } while (advance(at, source_.sizes));
    }

private:
    Tensor source_;
    Tensor target_;
    Index count_;
    bool isOneRun_;
};

/// The offset in the table of the entry that a tuple names.
Position entryOf(const Lookup& lookup, const Dims& at) {
    const Index tuple = lookup.indices.offsetOf(at);
    Position entry{lookup.table.offsetOf(at), true};
    for (Index i = 0; i < lookup.indices.size(-1); ++i) {
        const Index axis = at.size() + i;
        const Position position =
            loadPosition(lookup.indices, tuple + i * lookup.indices.stride(-1), lookup.table.size(axis));
        entry.value += position.value * lookup.table.stride(axis);
        entry.inRange &= position.inRange;
    }
    return entry;
}

Dims outerSizes(const Lookup& lookup) {
    return lookup.indices.sizes.first(lookup.indices.rank() - 1);
}

} // namespace

void gatherItems(const Lookup& lookup) {
    const Dims outer = outerSizes(lookup);
    const ItemCopier items(lookup.table, lookup.items, lookup.items.rank() - outer.size());
    parallelForEach(outer, lookupCost + items.count(), [&](const Dims& at) {
        const Position entry = entryOf(lookup, at);
        items.copy(entry.value, lookup.items.offsetOf(at));
        if (!entry.inRange) {
            items.markUndefined(lookup.items.offsetOf(at));
        }
    });
}

bool scatterItems(const Lookup& lookup) {
    const Dims outer = outerSizes(lookup);
    const ItemCopier items(lookup.items, lookup.table, lookup.items.rank() - outer.size());
    // Threads share out only the leading axes along which the table moves too, as no two of those items can collide.
    Index batches = 1;
    for (Index axis = 0; axis < outer.size() && (lookup.table.stride(axis) != 0 || outer[axis] == 1); ++axis) {
        batches *= outer[axis];
    }
    const Index perBatch = outer.product() / batches;
    std::atomic<bool> allInRange = true;
    const auto forEachItem = [&](void (ItemCopier::*action)(Index, Index) const) {
        parallelFor(batches, perBatch * (lookupCost + items.count()), [&](Index begin, Index end) {
            Dims at = coordinatesOf(begin * perBatch, outer);
            for (Index i = begin * perBatch; i < end * perBatch; ++i, advance(at, outer)) {
                if (const Position entry = entryOf(lookup, at); entry.inRange) {
                    (items.*action)(lookup.items.offsetOf(at), entry.value);
                } else {
                    allInRange.store(false, std::memory_order_relaxed);
                }
            }
        });
    };
    forEachItem(&ItemCopier::copy);
    if (lookup.table.undefined != nullptr) {
        forEachItem(&ItemCopier::markOverwrittenUndefined);
    }
    return allInRange;
}

} // namespace dmlref::ops
