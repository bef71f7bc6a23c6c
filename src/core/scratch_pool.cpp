#include "core/scratch_pool.h"

#include "core/parallel.h"

#include <algorithm>
#include <bit>

// Shows AddressSanitizer which part of a pooled block is in use. In other builds these do nothing.
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(first, size)
#define ASAN_UNPOISON_MEMORY_REGION(first, size)
#endif

namespace dmlref {
namespace {

constexpr std::size_t leastPooledBytes = 32 << 10;
constexpr std::size_t mostPooledBytes = 2 << 20;
constexpr std::size_t sparesPerThread = 6;

} // namespace

ScratchMemory::ScratchMemory(std::size_t bytes) : bytes_(nullptr, {0}) {
    ScratchPool* pool = bytes < leastPooledBytes || bytes > mostPooledBytes ? nullptr : currentScratchPool();
    if (pool == nullptr) {
        bytes_.reset(new std::byte[bytes]);
        return;
    }
    // With few sizes, one operator's blocks suit the next.
    const std::size_t size = std::bit_ceil(bytes);
    std::unique_ptr<std::byte[]> spare = pool->take(size);
    bytes_ = {spare ? spare.release() : new std::byte[size], {size}};
    ASAN_POISON_MEMORY_REGION(data(), size);
    ASAN_UNPOISON_MEMORY_REGION(data(), bytes);
}

void ScratchMemory::Release::operator()(std::byte* block) const {
    std::unique_ptr<std::byte[]> owned(block);
    if (ScratchPool* pool = pooledSize == 0 ? nullptr : currentScratchPool()) {
        ASAN_POISON_MEMORY_REGION(block, pooledSize);
        pool->keep(std::move(owned), pooledSize);
    }
}

ScratchPool::ScratchPool(std::size_t threads) {
    spares_.reserve(threads * sparesPerThread);
}

std::unique_ptr<std::byte[]> ScratchPool::take(std::size_t size) {
    const auto fits = [&](const Spare& spare) { return spare.size == size; };
    const auto isWarm = [&](const Spare& spare) { return fits(spare) && spare.lastUser == std::this_thread::get_id(); };
    const std::lock_guard lock(mutex_);
    auto found = std::find_if(spares_.begin(), spares_.end(), isWarm);
    if (found == spares_.end()) {
        found = std::find_if(spares_.begin(), spares_.end(), fits);
    }
    if (found == spares_.end()) {
        return nullptr;
    }
    std::unique_ptr<std::byte[]> block = std::move(found->block);
    spares_.erase(found);
    return block;
}

void ScratchPool::keep(std::unique_ptr<std::byte[]> block, std::size_t size) noexcept {
    const std::lock_guard lock(mutex_);
    if (spares_.size() == spares_.capacity()) {
        spares_.erase(spares_.begin());
    }
    spares_.push_back({std::move(block), size, std::this_thread::get_id()});
}

} // namespace dmlref
