// Keeps kernels' working memory from one dispatch to the next. The C library gives large freed blocks back to the
// system, and faulting them in again can add half to a convolution's time.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace dmlref {

/// Goes back to the current executor's pool, if there is one.
class ScratchMemory {
public:
    /// At least this many bytes, which start out unset.
    explicit ScratchMemory(std::size_t bytes);

    std::byte* data() const { return bytes_.get(); }

private:
    struct Release {
        /// 0 for a block that is not worth keeping.
        std::size_t pooledSize;
        void operator()(std::byte* block) const;
    };
    std::unique_ptr<std::byte, Release> bytes_;
};

/// A few blocks for each thread.
class ScratchPool {
public:
    explicit ScratchPool(std::size_t threads);

    /// Null if it holds no block of this size. Prefers one that is still in the calling thread's cache.
    std::unique_ptr<std::byte[]> take(std::size_t size);
    /// A full pool frees its oldest block.
    void keep(std::unique_ptr<std::byte[]> block, std::size_t size) noexcept;

private:
    struct Spare {
        std::unique_ptr<std::byte[]> block;
        std::size_t size;
        std::thread::id lastUser;
    };
    std::mutex mutex_;
    std::vector<Spare> spares_;
};

} // namespace dmlref
