#include "runtime/buffer_layout.h"

namespace dmlref::runtime {
namespace {

/// A cache line, and the widest vector.
constexpr Index alignment = 64;

Index padded(std::uint64_t bytes) {
    constexpr std::uint64_t most = std::uint64_t{1} << 62;
    require(bytes <= most, "TotalTensorSizeInBytes", bytes, "a tensor that DirectML stores has at most {} bytes", most);
    return roundUp(static_cast<Index>(bytes), alignment);
}

} // namespace

Index BufferLayout::allocate(std::uint64_t bytes) {
    const Index length = padded(bytes);
    if (const auto fit = gapsByLength_.lower_bound({length, 0}); fit != gapsByLength_.end()) {
        const auto [gapLength, offset] = *fit;
        removeGap(gaps_.find(offset));
        addGap(offset + length, gapLength - length);
        return offset;
    }
    Index offset = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
        offset = gaps_.rbegin()->first;
        removeGap(std::prev(gaps_.end()));
    }
    size_ = checkedAdd(offset, length);
    return offset;
}

void BufferLayout::release(Index offset, std::uint64_t bytes) {
    Index end = offset + padded(bytes);
    if (const auto next = gaps_.find(end); next != gaps_.end()) {
        end += next->second;
        removeGap(next);
    }
    if (auto previous = gaps_.lower_bound(offset); previous != gaps_.begin()) {
        --previous;
        if (previous->first + previous->second == offset) {
            offset = previous->first;
            removeGap(previous);
        }
    }
    addGap(offset, end - offset);
}

void BufferLayout::addGap(Index offset, Index bytes) {
    if (bytes != 0) {
        gaps_.emplace(offset, bytes);
        gapsByLength_.emplace(bytes, offset);
    }
}

void BufferLayout::removeGap(std::map<Index, Index>::iterator gap) {
    gapsByLength_.erase({gap->second, gap->first});
    gaps_.erase(gap);
}

} // namespace dmlref::runtime
