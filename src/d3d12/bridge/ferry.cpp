// No barriers are needed here: each copy is a submission of its own, before and after which every buffer is in the
// COMMON state, and is promoted from there.
#include "d3d12/bridge/ferry.h"

#include "com/buffers.h"
#include "com/errors.h"
#include "com/struct_return.h"
#include "d3d12/host/platform.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace dmlref::d3d12::bridge {

using interop::Range;
using interop::Use;

Ferry::Ferry(ID3D12Device* device, ID3D12CommandQueue* queue)
    : device_(device), queue_(queue), queueDesc_(DMLREF_STRUCT_CALL(D3D12_COMMAND_QUEUE_DESC, queue, GetDesc)) {
    com::check(device->CreateFence(0, D3D12_FENCE_FLAG_NONE, IID_PPV_ARGS(fence_.GetAddressOf())), "CreateFence");
    com::check(device->CreateCommandAllocator(queueDesc_.Type, IID_PPV_ARGS(allocator_.GetAddressOf())),
               "CreateCommandAllocator");
    com::check(device->CreateCommandList(queueDesc_.NodeMask, queueDesc_.Type, allocator_.Get(), nullptr,
                                         IID_PPV_ARGS(list_.GetAddressOf())),
               "CreateCommandList");
    com::check(list_->Close(), "Close");
}

void Ferry::finish() {
    com::check(queue_->Signal(fence_.Get(), ++fenceValue_), "the real queue's Signal");
    com::check(fence_->SetEventOnCompletion(fenceValue_, nullptr), "the real fence's SetEventOnCompletion");
    com::check(device_->GetDeviceRemovedReason(), "the real device's GetDeviceRemovedReason");
}

void Ferry::run(const interop::Work& work, const interop::Bindings& bindings,
                std::span<const ComPtr<ID3D12Resource>> resources) {
    const std::vector<Range>& ranges = bindings.ranges;
    // Placed resources of one heap are one memory.
    const auto placeOf = [&](size_t i) {
        const interop::Buffer& buffer = *ranges[i].buffer;
        return std::pair(buffer.heap != nullptr ? buffer.heap : &buffer, buffer.heapOffset + ranges[i].offset);
    };
    std::vector<size_t> order(ranges.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](size_t i) { return !ranges[i].buffer; });
    std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return placeOf(a) < placeOf(b); });

    // Ranges that overlap on the device overlap on the host, and keep their alignment.
    constexpr uint64_t alignment = 256;
    std::vector<uint64_t> hostOffsets(ranges.size());
    std::vector<Cargo> inbound;
    std::vector<Cargo> outbound;
    uint64_t hostSize = 0;
    const void* lastMemory = nullptr;
    uint64_t lastEnd = 0;
    for (const size_t i : order) {
        const Range& range = ranges[i];
        const auto [memory, start] = placeOf(i);
        if (memory != lastMemory || start >= lastEnd) {
            hostSize += (start - hostSize) % alignment;
            lastMemory = memory;
            lastEnd = start;
        }
        hostOffsets[i] = hostSize - (lastEnd - start);
        lastEnd = std::max(lastEnd, start + range.size);
        hostSize = std::max(hostSize, hostOffsets[i] + range.size);

        const Cargo cargo{resources[i].Get(), range.offset, range.size, hostOffsets[i]};
        // Outputs come in too, since the gaps between strided elements keep their bytes.
        if (range.use != Use::Scratch && range.size > 0) {
            inbound.push_back(cargo);
        }
        if (range.use == Use::Write && range.size > 0) {
            outbound.push_back(cargo);
        }
    }

    const auto host = host::allocateZeroed(hostSize);
    std::vector<std::byte*> data(ranges.size());
    for (const size_t i : order) {
        data[i] = host.get() + hostOffsets[i];
    }
    download(inbound, host.get());
    work.run(bindings, data);
    upload(outbound, host.get());
}

void Ferry::download(std::span<const Cargo> cargo, std::byte* host) {
    if (cargo.empty()) {
        return;
    }
    reserve(readback_, cargo);
    copyAndFinish(readback_, cargo);
    const com::Mapping mapping(readback_.buffer.Get());
    const std::byte* next = mapping.data();
    for (const Cargo& each : cargo) {
        std::memcpy(host + each.hostOffset, next, each.size);
        next += each.size;
    }
}

void Ferry::upload(std::span<const Cargo> cargo, const std::byte* host) {
    if (cargo.empty()) {
        return;
    }
    reserve(upload_, cargo);
    {
        const com::Mapping mapping(upload_.buffer.Get());
        std::byte* next = mapping.data();
        for (const Cargo& each : cargo) {
            next = std::copy_n(host + each.hostOffset, each.size, next);
        }
    }
    copyAndFinish(upload_, cargo);
}

void Ferry::reserve(Staging& staging, std::span<const Cargo> cargo) {
    uint64_t size = 0;
    for (const Cargo& each : cargo) {
        size += each.size;
    }
    if (size > staging.size) {
        staging = {staging.type};
        size = std::max<uint64_t>(size + size / 4, D3D12_DEFAULT_RESOURCE_PLACEMENT_ALIGNMENT);
        staging = {staging.type, com::createBuffer(device_.Get(), staging.type, size), size};
    }
}

void Ferry::copyAndFinish(const Staging& staging, std::span<const Cargo> cargo) {
    com::check(allocator_->Reset(), "the real allocator's Reset");
    com::check(list_->Reset(allocator_.Get(), nullptr), "the real list's Reset");
    uint64_t stagingOffset = 0;
    for (const Cargo& each : cargo) {
        if (staging.type == D3D12_HEAP_TYPE_READBACK) {
            list_->CopyBufferRegion(staging.buffer.Get(), stagingOffset, each.resource, each.offset, each.size);
        } else {
            list_->CopyBufferRegion(each.resource, each.offset, staging.buffer.Get(), stagingOffset, each.size);
        }
        stagingOffset += each.size;
    }
    com::check(list_->Close(), "the real list's Close");
    ID3D12CommandList* list = list_.Get();
    queue_->ExecuteCommandLists(1, &list);
    finish();
}

} // namespace dmlref::d3d12::bridge
