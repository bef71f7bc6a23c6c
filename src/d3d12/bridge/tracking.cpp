#include "d3d12/bridge/objects.h"

namespace dmlref::d3d12::bridge {
namespace {

/// A real object releases its private data when it is destroyed, which is how the bridge learns of that.
class Tracker final : public com::Unknown<IUnknown> {
public:
    static constexpr GUID key{0x6d1c5b02, 0x93a7, 0x4e52, {0xb1, 0x0c, 0x5f, 0x27, 0xd8, 0x44, 0x9a, 0xe5}};

    Tracker(const char* kind, ID3D12Object* object) : identity(std::make_shared<com::Identity>(kind, object)) {}
    ~Tracker() override { identity->release(); }

    const std::shared_ptr<com::Identity> identity;
    /// Points at the resource without owning it.
    std::shared_ptr<void> storage;
    std::shared_ptr<const interop::Buffer> buffer;
    std::shared_ptr<interop::DescriptorHeap> heap;
};

void attach(ID3D12Object* object, const ComPtr<Tracker>& tracker) {
    com::check(object->SetPrivateDataInterface(Tracker::key, tracker.Get()), "SetPrivateDataInterface");
}

/// SetName goes to the real object, so its name is fetched whenever the bridge meets it.
void refreshName(ID3D12Object* object, com::Identity& identity) {
    wchar_t name[256] = {};
    UINT size = sizeof name - sizeof *name;
    if (SUCCEEDED(object->GetPrivateData(com::PrivateData::wideNameKey, &size, name))) {
        identity.setName(com::toUtf8(name));
    }
}

ComPtr<Tracker> trackerOf(ID3D12Object* object) {
    ComPtr<Tracker> tracker;
    IUnknown* stored = nullptr;
    UINT size = sizeof stored;
    if (SUCCEEDED(object->GetPrivateData(Tracker::key, &size, &stored))) {
        *tracker.GetAddressOf() = static_cast<Tracker*>(stored);
        refreshName(object, *tracker->identity);
    }
    return tracker;
}

std::shared_ptr<const interop::Buffer> track(ID3D12Resource* resource, ID3D12Heap* heap, uint64_t offset) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    if (const auto tracker = trackerOf(resource)) {
        return tracker->buffer;
    }
    const D3D12_RESOURCE_DESC desc = com::descOf(resource);
    if (desc.Dimension != D3D12_RESOURCE_DIMENSION_BUFFER) {
        return nullptr;
    }
    // A reserved resource has no heap properties, and behaves as one of a default heap.
    D3D12_HEAP_PROPERTIES properties{};
    const bool hasHeap = SUCCEEDED(resource->GetHeapProperties(&properties, nullptr));
    const auto tracker = com::make<Tracker>("resource", resource);
    tracker->storage = std::shared_ptr<void>(resource, [](void*) {});
    tracker->buffer = std::make_shared<interop::Buffer>(
        interop::Buffer{tracker->identity, desc.Width, hasHeap ? properties.Type : D3D12_HEAP_TYPE_DEFAULT, desc.Flags,
                        heap, offset, tracker->storage});
    refreshName(resource, *tracker->identity);
    attach(resource, tracker);
    return tracker->buffer;
}

} // namespace

std::shared_ptr<const interop::Buffer> bufferOf(ID3D12Resource* resource) {
    return track(resource, nullptr, 0);
}

void trackPlacement(ID3D12Resource* resource, ID3D12Heap* heap, uint64_t offset) {
    track(resource, heap, offset);
}

HeapRegistry& descriptorHeaps() {
    static HeapRegistry& registry = *new HeapRegistry;
    return registry;
}

void trackDescriptorHeap(ID3D12DescriptorHeap* heap, UINT increment) {
    const auto desc = DMLREF_STRUCT_CALL(D3D12_DESCRIPTOR_HEAP_DESC, heap, GetDesc);
    if (desc.Type != D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV) {
        return;
    }
    const bool isVisible = desc.Flags & D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE;
    const auto tracker = com::make<Tracker>("descriptor heap", heap);
    tracker->heap = descriptorHeaps().add(
        tracker->identity, desc, {com::cpuStartOf(heap).ptr, isVisible ? com::gpuStartOf(heap).ptr : 0, increment});
    attach(heap, tracker);
}

std::shared_ptr<interop::DescriptorHeap> contentsOf(ID3D12DescriptorHeap* heap) {
    const auto tracker = trackerOf(heap);
    return tracker ? tracker->heap : nullptr;
}

} // namespace dmlref::d3d12::bridge
