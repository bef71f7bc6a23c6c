// Descriptor heaps, and the one kind of view that needs no shader to be of use: the target of a clear.
#include "core/number_format.h"
#include "d3d12/host/objects.h"

#include <cstring>

namespace dmlref::d3d12::host {
namespace {

/// Resource binding tier 3 guarantees this many.
constexpr UINT maxDescriptors = 1'000'000;

class DescriptorHeap final : public Child<ID3D12DescriptorHeap, ID3D12Pageable> {
public:
    DescriptorHeap(const Parent& parent, const D3D12_DESCRIPTOR_HEAP_DESC& desc)
        : Child("descriptor heap", parent.device) {
        // Handles are numbers that are never used twice, so a stale one cannot name a newer heap.
        static std::atomic<uint64_t> nextHandle = uint64_t{1} << 32;
        constexpr uint64_t gpuBit = uint64_t{1} << 62;
        start_.cpu = nextHandle.fetch_add((uint64_t{desc.NumDescriptors} + 1024) * descriptorSize);
        start_.gpu = desc.Flags & D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE ? start_.cpu | gpuBit : 0;
        start_.increment = descriptorSize;
        contents = descriptorHeaps().add(identity(), desc, start_);
    }

    DMLREF_STRUCT_METHOD(D3D12_DESCRIPTOR_HEAP_DESC, GetDesc, contents->desc)
    DMLREF_STRUCT_METHOD(D3D12_CPU_DESCRIPTOR_HANDLE, GetCPUDescriptorHandleForHeapStart, {start_.cpu})
    DMLREF_STRUCT_METHOD(D3D12_GPU_DESCRIPTOR_HANDLE, GetGPUDescriptorHandleForHeapStart, {start_.gpu})

    std::shared_ptr<interop::DescriptorHeap> contents;

private:
    HeapRegistry::Handles start_;
};

struct Format {
    DXGI_FORMAT format;
    uint32_t channels;
    uint32_t channelSize;
    bool isFloat = false;

    uint32_t size() const { return channels * channelSize; }
};

// clang-format off
constexpr Format formats[] = {
    {DXGI_FORMAT_R32_TYPELESS, 1, 4},
    {DXGI_FORMAT_R32_UINT, 1, 4}, {DXGI_FORMAT_R32G32_UINT, 2, 4}, {DXGI_FORMAT_R32G32B32A32_UINT, 4, 4},
    {DXGI_FORMAT_R32_SINT, 1, 4}, {DXGI_FORMAT_R32G32_SINT, 2, 4}, {DXGI_FORMAT_R32G32B32A32_SINT, 4, 4},
    {DXGI_FORMAT_R16_UINT, 1, 2}, {DXGI_FORMAT_R16G16_UINT, 2, 2}, {DXGI_FORMAT_R16G16B16A16_UINT, 4, 2},
    {DXGI_FORMAT_R16_SINT, 1, 2}, {DXGI_FORMAT_R16G16_SINT, 2, 2}, {DXGI_FORMAT_R16G16B16A16_SINT, 4, 2},
    {DXGI_FORMAT_R8_UINT, 1, 1}, {DXGI_FORMAT_R8G8_UINT, 2, 1}, {DXGI_FORMAT_R8G8B8A8_UINT, 4, 1},
    {DXGI_FORMAT_R8_SINT, 1, 1}, {DXGI_FORMAT_R8G8_SINT, 2, 1}, {DXGI_FORMAT_R8G8B8A8_SINT, 4, 1},
    {DXGI_FORMAT_R32_FLOAT, 1, 4, true}, {DXGI_FORMAT_R32G32_FLOAT, 2, 4, true},
    {DXGI_FORMAT_R32G32B32A32_FLOAT, 4, 4, true},
    {DXGI_FORMAT_R16_FLOAT, 1, 2, true}, {DXGI_FORMAT_R16G16_FLOAT, 2, 2, true},
    {DXGI_FORMAT_R16G16B16A16_FLOAT, 4, 2, true},
};
// clang-format on

/// Its one range is the viewed bytes.
struct View : interop::Bindings {
    /// Null for a structured buffer.
    const Format* format = nullptr;
};

const Format& formatOf(DXGI_FORMAT format) {
    for (const Format& each : formats) {
        if (each.format == format) {
            return each;
        }
    }
    refuseGpuOnly(fmt::format("a view of DXGI_FORMAT {}", static_cast<int>(format)));
}

/// One element: integers give their low bits, floats are converted.
std::vector<std::byte> elementOf(const Format& format, std::variant<const UINT*, const FLOAT*> values) {
    std::vector<std::byte> element(format.size());
    for (size_t channel = 0; channel < format.channels; ++channel) {
        uint32_t bits = 0;
        if (const auto* integers = std::get_if<const UINT*>(&values)) {
            bits = (*integers)[channel];
        } else {
            require(format.isFloat, "the view's Format", static_cast<int>(format.format), "it must be a FLOAT format");
            const float value = std::get<const FLOAT*>(values)[channel];
            bits = format.channelSize == 2 ? float16.encoded(value) : std::bit_cast<uint32_t>(value);
        }
        std::memcpy(&element[channel * format.channelSize], &bits, format.channelSize);
    }
    return element;
}

void fill(std::byte* destination, uint64_t size, const std::vector<std::byte>& element) {
    std::memcpy(destination, element.data(), element.size());
    constexpr uint64_t cachedSize = 16 * 1024;
    for (uint64_t done = element.size(); done < size;) {
        const uint64_t count = std::min({done, size - done, cachedSize});
        std::memcpy(destination + done, destination, count);
        done += count;
    }
}

} // namespace

HeapRegistry& descriptorHeaps() {
    // Never destroyed: a program's own static destructors may still use a device.
    static HeapRegistry& registry = *new HeapRegistry;
    return registry;
}

ComPtr<IUnknown> createDescriptorHeap(const Parent& parent, const D3D12_DESCRIPTOR_HEAP_DESC& desc) {
    // Microsoft's application template makes heaps for render targets at its start, whether or not it draws.
    const bool isForTargets =
        desc.Type == D3D12_DESCRIPTOR_HEAP_TYPE_RTV || desc.Type == D3D12_DESCRIPTOR_HEAP_TYPE_DSV;
    require(isForTargets || desc.Type == D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV ||
                desc.Type == D3D12_DESCRIPTOR_HEAP_TYPE_SAMPLER,
            "Type", static_cast<int>(desc.Type), "it must be a D3D12_DESCRIPTOR_HEAP_TYPE");
    require(!isForTargets || (desc.Flags & D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE) == 0, "Flags", "SHADER_VISIBLE",
            "shaders see no heap of render target or depth stencil views");
    require(desc.NumDescriptors >= 1 && desc.NumDescriptors <= maxDescriptors, "NumDescriptors", desc.NumDescriptors,
            "it must be from 1 to {}", maxDescriptors);
    return unknownOf(com::make<DescriptorHeap>(parent, desc));
}

std::shared_ptr<interop::DescriptorHeap> contentsOf(ID3D12DescriptorHeap* heap) {
    return ours<DescriptorHeap>(heap, "a descriptor heap").contents;
}

void createUnorderedAccessView(ID3D12Resource* resource, const D3D12_UNORDERED_ACCESS_VIEW_DESC& desc,
                               D3D12_CPU_DESCRIPTOR_HANDLE destination) {
    const interop::Descriptors descriptor = descriptorHeaps().find(destination, 1, "DestDescriptor");
    if (resource == nullptr) {
        descriptor.store(nullptr);
        return;
    }
    require(desc.ViewDimension == D3D12_UAV_DIMENSION_BUFFER, "ViewDimension", static_cast<int>(desc.ViewDimension),
            "it must be D3D12_UAV_DIMENSION_BUFFER");
    auto view = std::make_shared<View>();
    view->format = desc.Format == DXGI_FORMAT_UNKNOWN ? nullptr : &formatOf(desc.Format);
    const uint64_t elementSize = view->format != nullptr ? view->format->size() : desc.Buffer.StructureByteStride;
    require(elementSize > 0, "StructureByteStride", 0, "a view without a Format needs one");
    require(desc.Buffer.FirstElement <= UINT64_MAX / elementSize, "FirstElement", desc.Buffer.FirstElement,
            "it must lie inside the buffer");
    view->ranges = {rangeOf(resource, desc.Buffer.FirstElement * elementSize, desc.Buffer.NumElements * elementSize,
                            "view", interop::Use::Write)};
    const interop::Buffer& buffer = *view->ranges.front().buffer;
    if (!(buffer.flags & D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS)) {
        refuse("pResource", buffer.identity->describe(), "it must have D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS");
    }
    descriptor.store(view);
}

std::vector<Transfer> clearsOf(D3D12_CPU_DESCRIPTOR_HANDLE handle, ID3D12Resource* resource,
                               std::variant<const UINT*, const FLOAT*> values, std::span<const D3D12_RECT> rectangles) {
    const auto stored = descriptorHeaps().find(handle, 1, "ViewCPUHandle").load();
    const auto* view = dynamic_cast<const View*>(stored.get());
    require(view != nullptr && view->ranges.front().buffer == bufferOf(resource, "pResource"), "ViewCPUHandle",
            "not a view of pResource", "create one there with CreateUnorderedAccessView");
    require(view->format != nullptr, "ViewCPUHandle", "a structured view", "only raw and typed views can be cleared");
    const std::vector<std::byte> element = elementOf(*view->format, values);
    const interop::Range& whole = view->ranges.front();
    const auto elementCount = static_cast<int64_t>(whole.size / element.size());

    std::vector<Transfer> clears;
    const auto clear = [&](int64_t begin, int64_t end) {
        begin = std::max<int64_t>(begin, 0);
        end = std::min(end, elementCount);
        if (begin < end) {
            interop::Range range = whole;
            range.offset += begin * element.size();
            range.size = (end - begin) * element.size();
            const auto run = [element, size = range.size](std::byte* to, const std::byte*) { fill(to, size, element); };
            clears.push_back({"ClearUnorderedAccessView", range, {}, run, D3D12_RESOURCE_STATE_UNORDERED_ACCESS});
        }
    };
    if (rectangles.empty()) {
        clear(0, elementCount);
    }
    for (const D3D12_RECT& rectangle : rectangles) {
        if (rectangle.top <= 0 && rectangle.bottom > 0) {
            clear(rectangle.left, rectangle.right);
        }
    }
    return clears;
}

} // namespace dmlref::d3d12::host
