// The private interface between libdirectml and libd3d12: "run this host work at this point of the command list, on
// these buffer ranges". C++ objects cross it, so both libraries must come from one release; exceptions do not.
#pragma once

#include "com/identity.h"
#include "com/platform.h"

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace dmlref::interop {

/// A buffer resource. Holding this does not keep the resource or its memory alive.
struct Buffer {
    std::shared_ptr<com::Identity> identity;
    uint64_t size = 0;
    D3D12_HEAP_TYPE heapType = D3D12_HEAP_TYPE_DEFAULT;
    D3D12_RESOURCE_FLAGS flags = D3D12_RESOURCE_FLAG_NONE;
    /// Equal for placed resources of one heap, which share bytes where their offsets say so.
    const void* heap = nullptr;
    uint64_t heapOffset = 0;
    /// The host device's bytes, or over the bridge the real ID3D12Resource. Only libd3d12 looks at it.
    std::weak_ptr<void> storage;
    /// The host device's record of the memory that those bytes are in.
    std::weak_ptr<void> memory;
};

enum class Use : uint8_t {
    Read,
    /// Bytes that the work leaves alone keep their values.
    Write,
    /// Written, and of no interest before or afterwards.
    Scratch,
};

/// The bytes that work touches in one buffer. They lie inside it.
struct Range {
    /// Null for a tensor that is not bound.
    std::shared_ptr<const Buffer> buffer;
    uint64_t offset = 0;
    uint64_t size = 0;
    Use use = Use::Read;
    /// For messages, as in "input 1" or "temporary resource"; a negative index is left out. `role` is a literal.
    const char* role = "";
    int index = -1;
    /// Of an input: so many bytes from its start are read whatever the data is. The rest may be gaps or padding.
    uint64_t surelyRead = 0;
};

/// What descriptors hold. A stored value never changes: binding anew stores a new one. libdirectml may derive from it,
/// but must not hold COM references in it.
struct Bindings {
    virtual ~Bindings() = default;
    std::vector<Range> ranges;
};

/// Where the faults of one DirectML device go. It must not keep that device alive. Any thread may call it.
class Monitor : public com::Reporter {
public:
    /// Whether to look for misuse that only a GPU would punish.
    virtual bool isDebug() const noexcept = 0;
    /// The work cannot run: says why, and removes the DirectML device.
    virtual void fail(HRESULT reason, std::string_view message) noexcept = 0;
};

/// One operator, graph or initializer, ready to run. Many dispatches may share it, also at the same time.
class Work {
public:
    virtual ~Work() = default;

    /// `data[i]` is the first byte of `bindings.ranges[i]`, or null where that has no buffer. Ranges that overlap in
    /// a buffer overlap in memory, and an address is as aligned as its offset, up to 256. Failures go to `monitor`.
    /// For descriptors that are read at submission `bindings` is whatever they held, so it may be incomplete, another
    /// dispatchable's, or a plain Bindings that CreateUnorderedAccessView stored.
    virtual void run(const Bindings& bindings, std::span<std::byte* const> data) const noexcept = 0;

    /// Whether the results are the same whatever `bindings.ranges[index]` holds, as in an XOR of it with itself.
    virtual bool ignoresValues(const Bindings&, std::size_t /*index*/) const { return false; }

    /// Of the dispatchable: its name in messages, and whether it was released too early.
    std::shared_ptr<com::Identity> identity;
    std::shared_ptr<Monitor> monitor;
};

} // namespace dmlref::interop
