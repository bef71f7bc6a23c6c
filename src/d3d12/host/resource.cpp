// Heaps and buffers.
#include "d3d12/host/memory.h"
#include "d3d12/host/objects.h"

namespace dmlref::d3d12::host {
namespace {

constexpr uint64_t placementAlignment = D3D12_DEFAULT_RESOURCE_PLACEMENT_ALIGNMENT;

void validate(const D3D12_HEAP_PROPERTIES& properties, D3D12_HEAP_FLAGS flags) {
    const int type = properties.Type;
    require(type >= D3D12_HEAP_TYPE_DEFAULT && type <= D3D12_HEAP_TYPE_CUSTOM, "the heap's Type", type,
            "it must be DEFAULT, UPLOAD, READBACK or CUSTOM");
    const bool isCustom = type == D3D12_HEAP_TYPE_CUSTOM;
    const char* rule = isCustom ? "a CUSTOM heap must name one" : "it must be UNKNOWN unless the heap is CUSTOM";
    require((properties.CPUPageProperty != D3D12_CPU_PAGE_PROPERTY_UNKNOWN) == isCustom, "CPUPageProperty",
            static_cast<int>(properties.CPUPageProperty), "{}", rule);
    require((properties.MemoryPoolPreference != D3D12_MEMORY_POOL_UNKNOWN) == isCustom, "MemoryPoolPreference",
            static_cast<int>(properties.MemoryPoolPreference), "{}", rule);
    if (flags & (D3D12_HEAP_FLAG_SHARED | D3D12_HEAP_FLAG_SHARED_CROSS_ADAPTER)) {
        refuseGpuOnly("a shared heap");
    }
}

std::shared_ptr<Memory> allocate(const Parent& parent, D3D12_HEAP_PROPERTIES properties, D3D12_HEAP_FLAGS flags,
                                 uint64_t size) {
    validate(properties, flags);
    properties.CreationNodeMask = properties.VisibleNodeMask = 1;
    try {
        return std::make_shared<Memory>(properties, flags, size, parent.layer);
    } catch (const std::bad_alloc&) {
        throw com::Error(E_OUTOFMEMORY, fmt::format("out of memory: {} bytes cannot be allocated", size));
    }
}

class Heap final : public Child<ID3D12Heap, ID3D12Pageable> {
public:
    Heap(const Parent& parent, const D3D12_HEAP_DESC& desc)
        : Child("heap", parent.device), memory(allocate(parent, desc.Properties, desc.Flags, desc.SizeInBytes)),
          size(desc.SizeInBytes), alignment_(std::max(desc.Alignment, placementAlignment)) {}

    DMLREF_STRUCT_METHOD(D3D12_HEAP_DESC, GetDesc,
                         (D3D12_HEAP_DESC{size, memory->properties, alignment_, memory->flags}))

    const std::shared_ptr<Memory> memory;
    const uint64_t size;

private:
    uint64_t alignment_;
};

class Resource final : public Child<ID3D12Resource, ID3D12Pageable> {
public:
    /// `heap` is null for a committed resource.
    Resource(const Parent& parent, const D3D12_RESOURCE_DESC& desc, std::shared_ptr<Memory> memory, Heap* heap,
             uint64_t offset)
        : Child("resource", parent.device), desc_(desc), memory_(std::move(memory)), heap_(heap),
          first_(memory_, memory_->bytes() + offset) {
        const D3D12_HEAP_TYPE type = memory_->properties.Type;
        require(!(desc.Flags & D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS) ||
                    (type != D3D12_HEAP_TYPE_UPLOAD && type != D3D12_HEAP_TYPE_READBACK),
                "Flags", "ALLOW_UNORDERED_ACCESS", "UPLOAD and READBACK heaps do not allow that; CUSTOM ones do");
        desc_.Alignment = placementAlignment;
        buffer_ = std::make_shared<interop::Buffer>(
            interop::Buffer{identity(), desc.Width, type, desc.Flags, heap, offset, first_, memory_});
    }

    const std::shared_ptr<const interop::Buffer>& buffer() const { return buffer_; }

    HRESULT STDMETHODCALLTYPE Map(UINT subresource, const D3D12_RANGE* toRead, void** data) noexcept override {
        if (data != nullptr) {
            *data = nullptr;
        }
        return com::guard("ID3D12Resource::Map", [&] {
            require(subresource == 0, "Subresource", subresource, "a buffer has only subresource 0");
            if (!memory_->isMappable()) {
                refuse(identity()->describe(), "in a heap that the CPU cannot reach",
                       "copy through an UPLOAD or READBACK buffer, or use a CUSTOM heap");
            }
            if (data != nullptr) {
                *data = first_.get();
            }
            const D3D12_RANGE part = toRead != nullptr ? *toRead : D3D12_RANGE{0, desc_.Width};
            const auto inMemory = [&](uint64_t at) { return buffer_->heapOffset + std::min(at, desc_.Width); };
            memory_->map({inMemory(part.Begin), inMemory(part.End)});
        });
    }

    void STDMETHODCALLTYPE Unmap(UINT, const D3D12_RANGE*) noexcept override {
        com::guard("ID3D12Resource::Unmap", [&] { memory_->unmap(); });
    }

    DMLREF_STRUCT_METHOD(D3D12_RESOURCE_DESC, GetDesc, desc_)

    D3D12_GPU_VIRTUAL_ADDRESS STDMETHODCALLTYPE GetGPUVirtualAddress() noexcept override {
        return reinterpret_cast<uintptr_t>(first_.get());
    }

    HRESULT STDMETHODCALLTYPE GetHeapProperties(D3D12_HEAP_PROPERTIES* properties,
                                                D3D12_HEAP_FLAGS* flags) noexcept override {
        if (properties != nullptr) {
            *properties = memory_->properties;
        }
        if (flags != nullptr) {
            *flags = memory_->flags;
        }
        return S_OK;
    }

    using Api = ID3D12Resource;
    DMLREF_METHOD(WriteToSubresource, 5) { return refuseTextureMethod("ID3D12Resource::WriteToSubresource"); }
    DMLREF_METHOD(ReadFromSubresource, 5) { return refuseTextureMethod("ID3D12Resource::ReadFromSubresource"); }

private:
    static HRESULT refuseTextureMethod(const char* method) {
        com::report(method, "this method is for textures: use Map for a buffer");
        return E_INVALIDARG;
    }

    D3D12_RESOURCE_DESC desc_;
    std::shared_ptr<Memory> memory_;
    ComPtr<ID3D12Heap> heap_;
    std::shared_ptr<std::byte> first_;
    std::shared_ptr<const interop::Buffer> buffer_;
};

} // namespace

void validateBufferDesc(const D3D12_RESOURCE_DESC& desc) {
    require(desc.Dimension != D3D12_RESOURCE_DIMENSION_UNKNOWN, "Dimension", "UNKNOWN", "it must be BUFFER");
    if (desc.Dimension != D3D12_RESOURCE_DIMENSION_BUFFER) {
        refuseGpuOnly("a texture");
    }
    const auto requireValue = [](const char* field, uint64_t value, uint64_t expected, const char* name) {
        require(value == expected, field, value, "for a buffer it must be {}", name);
    };
    require(desc.Width > 0, "Width", desc.Width, "a buffer has at least one byte");
    require(desc.Alignment == 0 || desc.Alignment == placementAlignment, "Alignment", desc.Alignment,
            "for a buffer it must be 0 or {}", placementAlignment);
    requireValue("Height", desc.Height, 1, "1");
    requireValue("DepthOrArraySize", desc.DepthOrArraySize, 1, "1");
    requireValue("MipLevels", desc.MipLevels, 1, "1");
    requireValue("Format", desc.Format, DXGI_FORMAT_UNKNOWN, "DXGI_FORMAT_UNKNOWN");
    requireValue("SampleDesc.Count", desc.SampleDesc.Count, 1, "1");
    requireValue("Layout", desc.Layout, D3D12_TEXTURE_LAYOUT_ROW_MAJOR, "D3D12_TEXTURE_LAYOUT_ROW_MAJOR");
}

ComPtr<IUnknown> createHeap(const Parent& parent, const D3D12_HEAP_DESC& desc) {
    require(desc.SizeInBytes > 0, "SizeInBytes", desc.SizeInBytes, "a heap has at least one byte");
    return unknownOf(com::make<Heap>(parent, desc));
}

ComPtr<IUnknown> createCommittedResource(const Parent& parent, const D3D12_HEAP_PROPERTIES& properties,
                                         D3D12_HEAP_FLAGS flags, const D3D12_RESOURCE_DESC& desc) {
    validateBufferDesc(desc);
    return unknownOf(com::make<Resource>(parent, desc, allocate(parent, properties, flags, desc.Width), nullptr, 0));
}

ComPtr<IUnknown> createPlacedResource(const Parent& parent, ID3D12Heap* heap, uint64_t offset,
                                      const D3D12_RESOURCE_DESC& desc) {
    validateBufferDesc(desc);
    Heap& place = ours<Heap>(heap, "pHeap");
    require(!(place.memory->flags & D3D12_HEAP_FLAG_DENY_BUFFERS), "pHeap", "a heap with DENY_BUFFERS",
            "it must allow buffers");
    require(offset % placementAlignment == 0, "HeapOffset", offset, "it must be a multiple of {}", placementAlignment);
    require(offset <= place.size && desc.Width <= place.size - offset, "HeapOffset", offset,
            "{} bytes from there must lie inside the heap, which has {}", desc.Width, place.size);
    return unknownOf(com::make<Resource>(parent, desc, place.memory, &place, offset));
}

std::shared_ptr<const interop::Buffer> bufferOf(ID3D12Resource* resource, std::string_view field) {
    return ours<Resource>(resource, field).buffer();
}

interop::Range rangeOf(ID3D12Resource* resource, uint64_t offset, uint64_t size, const char* role, interop::Use use) {
    auto buffer = bufferOf(resource, role);
    if (offset > buffer->size || size > buffer->size - offset) {
        refuse(role, fmt::format("{} bytes at offset {}", size, offset), "they must lie inside {}, which has {}",
               buffer->identity->describe(), buffer->size);
    }
    return {std::move(buffer), offset, size, use, role};
}

} // namespace dmlref::d3d12::host
