#include "ops/indexing/lookup.h"

#include "core/parallel.h"
#include "ops/indexing/elements.h"
#include "simd/lanes.h"
#include "simd/order.h"
#include "simd/transfer.h"

#include <atomic>
#include <cstring>
#include <functional>
#include <numeric>
#include <vector>

namespace dmlref::ops {
namespace {

/// What finding one item costs, in elements touched.
constexpr Index lookupCost = 4;

using Offsets = simd::Block<Index>;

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

    /// Skips those with a negative target.
    void copy(Offsets from, Offsets to) const {
        if (count_ == 1) {
            return copyElements(source_, from, target_, to);
        }
        const Index size = bytesOf(source_.storage, 1);
        for (Index i = 0; i < from.size(); ++i) {
            if (to[i] >= 0 && isOneRun_) {
                std::memcpy(target_.data + to[i] * size, source_.data + from[i] * size, count_ * size);
            } else if (to[i] >= 0) {
                simd::copy(movedTo(source_, from[i]), movedTo(target_, to[i]));
            }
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

/// From 0 up to `size`.
bool areAllBelow(Offsets indices, Index size) {
    Index signs = 0;
    simd::vectorized([&] {
        constexpr Index width = 16;
        Index lanes[width] = {};
        for (Index first = 0; first < indices.size(); first += width) {
            simd::forEachLaneHere(std::min(width, indices.size() - first),
                                  [&lanes, part = &indices[first], size](Index i) {
                                      lanes[i] |= part[i] | (size - 1 - (part[i] & INT64_MAX));
                                  });
        }
        signs = std::accumulate(lanes, lanes + width, Index{0}, std::bit_or<>());
    });
    return signs >= 0;
}

enum class OutOfRange { Clamped, Negative };
enum class Way { ToItems, ToTable };

/// Moves single elements between adjacent items and `entries[i] + indices[i] * stride` of a table, until an index is
/// not from 0 up to `size`. Returns whether none was.
template <typename Element, Way way>
bool moveWhileInRange(std::byte* table, std::byte* items, Offsets entries, const Index* indices, Index size,
                      Index stride) {
    for (Index i = 0; i < entries.size(); ++i) {
        const Index index = indices[i];
        if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(size)) {
            return false;
        }
        std::byte* entry = table + (entries[i] + index * stride) * Index{sizeof(Element)};
        std::byte* item = items + i * Index{sizeof(Element)};
        std::memcpy(way == Way::ToItems ? item : entry, way == Way::ToItems ? entry : item, sizeof(Element));
    }
    return true;
}

/// Finds items and their entries in the table, a block at a time.
class Finder {
public:
    explicit Finder(const Lookup& lookup)
        : lookup_(lookup), outer_(lookup.indices.sizes.first(lookup.indices.rank() - 1)),
          entries_(outerAxes(lookup.table)), items_(outerAxes(lookup.items)) {
        for (Index i = 0; i < lookup.indices.size(-1); ++i) {
            indices_.push_back(lookup.indices.select(-1, i).merged());
        }
    }

    const Dims& outer() const { return outer_; }

    /// Calls `body` with the offsets of the items at some row-major positions, and with those of their entries.
    void forEachBlock(Index begin, Index end, OutOfRange outOfRange,
                      FunctionRef<void(Offsets items, Offsets entries)> body) const {
        alignas(64) Index storage[2][length];
        for (Index first = begin; first < end; first += length) {
            const Offsets entries(storage[0], std::min(length, end - first));
            const Offsets spare(storage[1], entries.size());
            simd::listOffsets(entries_, first, entries);
            for (Index i = 0; i < std::ssize(indices_); ++i) {
                simd::read(indices_[i], first, spare);
                moveAlong(outer_.size() + i, outOfRange, entries, spare);
            }
            simd::listOffsets(items_, first, spare);
            body(spare, entries);
        }
    }

    /// Moves the usual kind of blocks, of single elements whose indices are all in range, in one pass. The others go to
    /// `body`, which must move all of theirs again.
    template <Way way>
    void moveOrFind(Index begin, Index end, OutOfRange outOfRange,
                    FunctionRef<void(Offsets items, Offsets entries)> body) const {
        const Tensor& table = lookup_.table;
        if (indices_.size() != 1 || items_.count() != lookup_.items.count() || !items_.isPacked() ||
            items_.storage != table.storage) {
            return forEachBlock(begin, end, outOfRange, body);
        }
        const Index bits = bitsOf(table.storage);
        const auto move = bits == 8    ? moveWhileInRange<std::uint8_t, way>
                          : bits == 16 ? moveWhileInRange<std::uint16_t, way>
                          : bits == 32 ? moveWhileInRange<std::uint32_t, way>
                                       : moveWhileInRange<std::uint64_t, way>;
        const Tensor& all = indices_[0];
        const bool liesReady = bitsOf(all.storage) == 64 && all.isPacked();
        alignas(64) Index storage[2][length];
        for (Index first = begin; first < end; first += length) {
            const Offsets entries(storage[0], std::min(length, end - first));
            simd::listOffsets(entries_, first, entries);
            if (!liesReady) {
                simd::read(all, first, Offsets(storage[1], entries.size()));
            }
            const Index* indices = liesReady ? reinterpret_cast<Index*>(all.data) + all.offset + first : storage[1];
            if (!move(table.data, items_.data + (items_.offset + first) * (bits / 8), entries, indices,
                      table.size(outer_.size()), table.stride(outer_.size()))) {
                forEachBlock(first, first + entries.size(), outOfRange, body);
            }
        }
    }

private:
    static constexpr Index length = 512;

    Tensor outerAxes(Tensor tensor) const {
        tensor.sizes = outer_;
        tensor.strides = tensor.strides.first(outer_.size());
        return tensor.merged();
    }

    /// The rule of loadPosition.
    void moveAlong(Index axis, OutOfRange outOfRange, Offsets entries, Offsets indices) const {
        const Index size = lookup_.table.size(axis);
        const Index stride = lookup_.table.stride(axis);
        const Index signedMask = isSignedInteger(lookup_.indices.type) ? -1 : 0;
        const Index miss = outOfRange == OutOfRange::Negative ? INT64_MIN : 0;
        const auto moved = [=](Index entry, Index index) {
            const Index position = index < 0 ? (index & signedMask) + size : index;
            const Index above = position < 0 ? 0 : position;
            const Index clamped = above < size ? above : size - 1;
            return (entry + clamped * stride) | (clamped == position ? 0 : miss);
        };
        // Most indices are in range and not negative, and most are along the last axis.
        if (stride == 1 && areAllBelow(indices, size)) {
            return entries += indices;
        }
        simd::transform(moved, entries, indices);
    }

    const Lookup& lookup_;
    Dims outer_;
    Tensor entries_;
    Tensor items_;
    std::vector<Tensor> indices_;
};

} // namespace

void gatherItems(const Lookup& lookup) {
    const Finder finder(lookup);
    const ItemCopier copier(lookup.table, lookup.items, lookup.items.rank() - finder.outer().size());
    parallelFor(finder.outer().product(), lookupCost + copier.count(), [&](Index begin, Index end) {
        finder.moveOrFind<Way::ToItems>(begin, end, OutOfRange::Clamped,
                                        [&](Offsets items, Offsets entries) { copier.copy(entries, items); });
        if (lookup.items.undefined != nullptr) {
            finder.forEachBlock(begin, end, OutOfRange::Negative, [&](Offsets items, Offsets entries) {
                for (Index i = 0; i < items.size(); ++i) {
                    if (entries[i] < 0) {
                        copier.markUndefined(items[i]);
                    }
                }
            });
        }
    });
}

bool scatterItems(const Lookup& lookup) {
    // Where the table moves along the last outer axis too, strips of that axis cannot collide, and stay in the cache.
    constexpr Index stripWidth = 32;
    const Index last = lookup.indices.rank() - 2;
    if (last > 0 && lookup.table.stride(last) != 0 && lookup.items.size(last) > stripWidth &&
        lookup.items.count() > 1 << 15) {
        std::atomic<bool> allInRange = true;
        const Index width = lookup.items.size(last);
        parallelForEach(
            ceilDivide(width, stripWidth), lookupCost * lookup.items.count() / width * stripWidth, [&](Index strip) {
                const auto part = [&](const Tensor& all) {
                    return all.slice(last, strip * stripWidth, std::min(stripWidth, width - strip * stripWidth));
                };
                if (!scatterItems({part(lookup.table), part(lookup.indices), part(lookup.items)})) {
                    allInRange.store(false, std::memory_order_relaxed);
                }
            });
        return allInRange;
    }
    const Finder finder(lookup);
    const Dims& outer = finder.outer();
    const ItemCopier copier(lookup.items, lookup.table, lookup.items.rank() - outer.size());
    // Threads share out only the leading axes along which the table moves too, as no two of those items can collide.
    Index batches = 1;
    for (Index axis = 0; axis < outer.size() && (lookup.table.stride(axis) != 0 || outer[axis] == 1); ++axis) {
        batches *= outer[axis];
    }
    const Index perBatch = outer.product() / batches;
    const Index costPerBatch = perBatch * (lookupCost + copier.count());
    std::atomic<bool> allInRange = true;
    const auto copy = [&](Offsets items, Offsets entries) {
        copier.copy(items, entries);
        if (!areAllBelow(entries, INT64_MAX)) {
            allInRange.store(false, std::memory_order_relaxed);
        }
    };
    parallelFor(batches, costPerBatch, [&](Index begin, Index end) {
        finder.moveOrFind<Way::ToTable>(begin * perBatch, end * perBatch, OutOfRange::Negative, copy);
    });
    if (lookup.table.undefined != nullptr) {
        const auto mark = [&](Offsets items, Offsets entries) {
            for (Index i = 0; i < items.size(); ++i) {
                if (entries[i] >= 0) {
                    copier.markOverwrittenUndefined(items[i], entries[i]);
                }
            }
        };
        parallelFor(batches, costPerBatch, [&](Index begin, Index end) {
            finder.forEachBlock(begin * perBatch, end * perBatch, OutOfRange::Negative, mark);
        });
    }
    return allInRange;
}

} // namespace dmlref::ops
