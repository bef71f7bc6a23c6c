#include "d3d12/host/device.h"

#include "d3d12/debug/interfaces.h"
#include "d3d12/host/adapter.h"
#include "d3d12/host/objects.h"
#include "d3d12/host/platform.h"

namespace dmlref::d3d12::host {
namespace {

using com::dereference;

constexpr uint64_t placementAlignment = D3D12_DEFAULT_RESOURCE_PLACEMENT_ALIGNMENT;

const D3D12_RESOURCE_DESC& plain(const D3D12_RESOURCE_DESC& desc) {
    return desc;
}

D3D12_RESOURCE_DESC plain(const D3D12_RESOURCE_DESC1& desc) {
    return {desc.Dimension, desc.Alignment, desc.Width,      desc.Height, desc.DepthOrArraySize,
            desc.MipLevels, desc.Format,    desc.SampleDesc, desc.Layout, desc.Flags};
}

uint64_t roundUp(uint64_t size, uint64_t alignment) {
    require(size <= UINT64_MAX / 2, "the size", size, "it is too large");
    return (size + alignment - 1) / alignment * alignment;
}

/// As in Direct3D 12, a size of UINT64_MAX says that a desc is invalid.
template <typename Desc>
D3D12_RESOURCE_ALLOCATION_INFO allocationOf(UINT count, const Desc* descs, D3D12_RESOURCE_ALLOCATION_INFO1* each) {
    uint64_t total = 0;
    const HRESULT code = com::guard("ID3D12Device::GetResourceAllocationInfo", [&] {
        for (const Desc& desc : arrayOf(descs, count, "pResourceDescs")) {
            validateBufferDesc(plain(desc));
            const uint64_t size = roundUp(desc.Width, placementAlignment);
            if (each != nullptr) {
                *each++ = {total, placementAlignment, size};
            }
            total = roundUp(total + size, placementAlignment);
        }
    });
    return {SUCCEEDED(code) ? total : UINT64_MAX, placementAlignment};
}

D3D12_HEAP_PROPERTIES customEquivalentOf(D3D12_HEAP_TYPE type) {
    const bool isDefault = type == D3D12_HEAP_TYPE_DEFAULT;
    return {D3D12_HEAP_TYPE_CUSTOM,
            isDefault ? D3D12_CPU_PAGE_PROPERTY_NOT_AVAILABLE : D3D12_CPU_PAGE_PROPERTY_WRITE_BACK,
            D3D12_MEMORY_POOL_L0, 1, 1};
}

template <typename T>
void setIfAsked(T* output, const std::type_identity_t<T>& value) {
    if (output != nullptr) {
        *output = value;
    }
}

template <typename Desc>
void describeFootprint(const Desc* desc, UINT first, UINT count, UINT64 offset,
                       D3D12_PLACED_SUBRESOURCE_FOOTPRINT* layout, UINT* rows, UINT64* rowSize, UINT64* totalSize) {
    setIfAsked(totalSize, UINT64_MAX);
    com::guard("ID3D12Device::GetCopyableFootprints", [&] {
        validateBufferDesc(plain(dereference(desc, "pResourceDesc")));
        require(first == 0 && count == 1, "NumSubresources", count, "a buffer has only subresource 0");
        const auto pitch = static_cast<UINT>(roundUp(desc->Width, D3D12_TEXTURE_DATA_PITCH_ALIGNMENT));
        setIfAsked(layout, {offset, {DXGI_FORMAT_UNKNOWN, static_cast<UINT>(desc->Width), 1, 1, pitch}});
        setIfAsked(rows, 1);
        setIfAsked(rowSize, desc->Width);
        setIfAsked(totalSize, desc->Width);
    });
}

void requireUnprotected(ID3D12ProtectedResourceSession* session) {
    if (session != nullptr) {
        refuseGpuOnly("a protected resource session");
    }
}

class Device final : public DeviceBase {
public:
    Device() : DeviceBase("device") {}

    HRESULT STDMETHODCALLTYPE QueryInterface(REFIID iid, void** result) noexcept override {
        return debug::isDeviceInterface(iid) ? debug::queryDevice(this, layer_, messages_, iid, result)
                                             : DeviceBase::QueryInterface(iid, result);
    }

    // ---- For libdirectml

    interop::Status findBuffer(ID3D12Resource* resource,
                               std::shared_ptr<const interop::Buffer>& result) noexcept override {
        return statusOf([&] { result = bufferOf(resource, "Buffer"); });
    }

    interop::Status findDescriptors(D3D12_CPU_DESCRIPTOR_HANDLE cpu, D3D12_GPU_DESCRIPTOR_HANDLE gpu, uint32_t count,
                                    interop::DescriptorTable& result) noexcept override {
        return statusOf([&] { result = descriptorHeaps().findTable(cpu, gpu, count); });
    }

    interop::Status record(ID3D12CommandList* list, interop::Dispatch&& dispatch) noexcept override {
        return statusOf([&] { recorderOf(list).record(std::move(dispatch)); });
    }

    void enableDebugLayer() noexcept override { layer_->enable(); }
    com::Listener listener() noexcept override { return debug::broadcast; }

    // ---- Queues, lists and fences

    HRESULT STDMETHODCALLTYPE CreateCommandQueue(const D3D12_COMMAND_QUEUE_DESC* desc, REFIID iid,
                                                 void** result) noexcept override {
        return create("ID3D12Device::CreateCommandQueue", iid, result,
                      [&] { return createCommandQueue(parent_, dereference(desc, "pDesc")); });
    }

    HRESULT STDMETHODCALLTYPE CreateCommandQueue1(const D3D12_COMMAND_QUEUE_DESC* desc, REFIID, REFIID iid,
                                                  void** result) noexcept override {
        return CreateCommandQueue(desc, iid, result);
    }

    HRESULT STDMETHODCALLTYPE CreateCommandAllocator(D3D12_COMMAND_LIST_TYPE type, REFIID iid,
                                                     void** result) noexcept override {
        return create("ID3D12Device::CreateCommandAllocator", iid, result,
                      [&] { return createCommandAllocator(parent_, type); });
    }

    HRESULT STDMETHODCALLTYPE CreateCommandList(UINT, D3D12_COMMAND_LIST_TYPE type, ID3D12CommandAllocator* allocator,
                                                ID3D12PipelineState* state, REFIID iid,
                                                void** result) noexcept override {
        return create("ID3D12Device::CreateCommandList", iid, result, [&] {
            if (state != nullptr) {
                refuseGpuOnly("a pipeline state");
            }
            return createCommandList(parent_, type, &dereference(allocator, "pCommandAllocator"));
        });
    }

    HRESULT STDMETHODCALLTYPE CreateCommandList1(UINT, D3D12_COMMAND_LIST_TYPE type, D3D12_COMMAND_LIST_FLAGS,
                                                 REFIID iid, void** result) noexcept override {
        return create("ID3D12Device::CreateCommandList1", iid, result,
                      [&] { return createCommandList(parent_, type, nullptr); });
    }

    HRESULT STDMETHODCALLTYPE CreateFence(UINT64 value, D3D12_FENCE_FLAGS flags, REFIID iid,
                                          void** result) noexcept override {
        return create("ID3D12Device::CreateFence", iid, result, [&] { return createFence(parent_, value, flags); });
    }

    HRESULT STDMETHODCALLTYPE CreateQueryHeap(const D3D12_QUERY_HEAP_DESC* desc, REFIID iid,
                                              void** result) noexcept override {
        return create("ID3D12Device::CreateQueryHeap", iid, result,
                      [&] { return createQueryHeap(parent_, dereference(desc, "pDesc")); });
    }

    HRESULT STDMETHODCALLTYPE SetEventOnMultipleFenceCompletion(ID3D12Fence* const* fences, const UINT64* values,
                                                                UINT count, D3D12_MULTIPLE_FENCE_WAIT_FLAGS flags,
                                                                HANDLE event) noexcept override {
        return com::guard("ID3D12Device::SetEventOnMultipleFenceCompletion", [&] {
            require(count > 0, "NumFences", count, "there must be a fence to wait for");
            setEventOnCompletion(arrayOf(fences, count, "ppFences"), arrayOf(values, count, "pFenceValues"),
                                 flags & D3D12_MULTIPLE_FENCE_WAIT_FLAG_ANY ? 1 : count, event);
        });
    }

    // ---- Heaps and buffers. Initial states are ignored, as Direct3D 12 ignores those of buffers.

    HRESULT STDMETHODCALLTYPE CreateHeap(const D3D12_HEAP_DESC* desc, REFIID iid, void** result) noexcept override {
        return CreateHeap1(desc, nullptr, iid, result);
    }

    HRESULT STDMETHODCALLTYPE CreateHeap1(const D3D12_HEAP_DESC* desc, ID3D12ProtectedResourceSession* session,
                                          REFIID iid, void** result) noexcept override {
        return create("ID3D12Device::CreateHeap", iid, result, [&] {
            requireUnprotected(session);
            return createHeap(parent_, dereference(desc, "pDesc"));
        });
    }

    HRESULT STDMETHODCALLTYPE CreateCommittedResource(const D3D12_HEAP_PROPERTIES* heap, D3D12_HEAP_FLAGS flags,
                                                      const D3D12_RESOURCE_DESC* desc, D3D12_RESOURCE_STATES,
                                                      const D3D12_CLEAR_VALUE*, REFIID iid,
                                                      void** result) noexcept override {
        return commit(heap, flags, desc, nullptr, iid, result);
    }

    HRESULT STDMETHODCALLTYPE CreateCommittedResource1(const D3D12_HEAP_PROPERTIES* heap, D3D12_HEAP_FLAGS flags,
                                                       const D3D12_RESOURCE_DESC* desc, D3D12_RESOURCE_STATES,
                                                       const D3D12_CLEAR_VALUE*,
                                                       ID3D12ProtectedResourceSession* session, REFIID iid,
                                                       void** result) noexcept override {
        return commit(heap, flags, desc, session, iid, result);
    }

    HRESULT STDMETHODCALLTYPE CreateCommittedResource2(const D3D12_HEAP_PROPERTIES* heap, D3D12_HEAP_FLAGS flags,
                                                       const D3D12_RESOURCE_DESC1* desc, D3D12_RESOURCE_STATES,
                                                       const D3D12_CLEAR_VALUE*,
                                                       ID3D12ProtectedResourceSession* session, REFIID iid,
                                                       void** result) noexcept override {
        return commit(heap, flags, desc, session, iid, result);
    }

    HRESULT STDMETHODCALLTYPE CreatePlacedResource(ID3D12Heap* heap, UINT64 offset, const D3D12_RESOURCE_DESC* desc,
                                                   D3D12_RESOURCE_STATES, const D3D12_CLEAR_VALUE*, REFIID iid,
                                                   void** result) noexcept override {
        return place(heap, offset, desc, iid, result);
    }

    HRESULT STDMETHODCALLTYPE CreatePlacedResource1(ID3D12Heap* heap, UINT64 offset, const D3D12_RESOURCE_DESC1* desc,
                                                    D3D12_RESOURCE_STATES, const D3D12_CLEAR_VALUE*, REFIID iid,
                                                    void** result) noexcept override {
        return place(heap, offset, desc, iid, result);
    }

    using Api = ID3D12Device9;

    // clang-format off
    DMLREF_STRUCT_METHOD(D3D12_RESOURCE_ALLOCATION_INFO, GetResourceAllocationInfo, allocationOf(count, descs, nullptr),
                         UINT, UINT count, const D3D12_RESOURCE_DESC* descs)
    DMLREF_STRUCT_METHOD(D3D12_RESOURCE_ALLOCATION_INFO, GetResourceAllocationInfo1, allocationOf(count, descs, each),
                         UINT, UINT count, const D3D12_RESOURCE_DESC* descs, D3D12_RESOURCE_ALLOCATION_INFO1* each)
    DMLREF_STRUCT_METHOD(D3D12_RESOURCE_ALLOCATION_INFO, GetResourceAllocationInfo2, allocationOf(count, descs, each),
                         UINT, UINT count, const D3D12_RESOURCE_DESC1* descs, D3D12_RESOURCE_ALLOCATION_INFO1* each)
    DMLREF_STRUCT_METHOD(D3D12_HEAP_PROPERTIES, GetCustomHeapProperties, customEquivalentOf(type),
                         UINT, D3D12_HEAP_TYPE type)
    DMLREF_METHOD(GetCopyableFootprints, 8) { describeFootprint(DMLREF_ARGUMENTS(8)); }
    DMLREF_METHOD(GetCopyableFootprints1, 8) { describeFootprint(DMLREF_ARGUMENTS(8)); }

    // Host memory is always resident, its clock is steady, and there are no shaders to compile or cache.
    DMLREF_METHOD(MakeResident, 2) { return S_OK; }
    DMLREF_METHOD(Evict, 2) { return S_OK; }
    DMLREF_METHOD(SetResidencyPriority, 3) { return S_OK; }
    DMLREF_METHOD(SetStablePowerState, 1) { return S_OK; }
    DMLREF_METHOD(ShaderCacheControl, 2) { return S_OK; }
    // clang-format on

    HRESULT STDMETHODCALLTYPE SetBackgroundProcessingMode(D3D12_BACKGROUND_PROCESSING_MODE, D3D12_MEASUREMENTS_ACTION,
                                                          HANDLE done, BOOL* wantsMore) noexcept override {
        setIfAsked(wantsMore, FALSE);
        return done == nullptr || Event(done).set() ? S_OK : E_INVALIDARG;
    }

    HRESULT STDMETHODCALLTYPE EnqueueMakeResident(D3D12_RESIDENCY_FLAGS, UINT, ID3D12Pageable* const*,
                                                  ID3D12Fence* fence, UINT64 value) noexcept override {
        return com::guard("ID3D12Device::EnqueueMakeResident",
                          [&] { return dereference(fence, "pFenceToSignal").Signal(value); });
    }

    // ---- Descriptors

    HRESULT STDMETHODCALLTYPE CreateDescriptorHeap(const D3D12_DESCRIPTOR_HEAP_DESC* desc, REFIID iid,
                                                   void** result) noexcept override {
        return create("ID3D12Device::CreateDescriptorHeap", iid, result,
                      [&] { return createDescriptorHeap(parent_, dereference(desc, "pDescriptorHeapDesc")); });
    }

    UINT STDMETHODCALLTYPE GetDescriptorHandleIncrementSize(D3D12_DESCRIPTOR_HEAP_TYPE) noexcept override {
        return descriptorSize;
    }

    void STDMETHODCALLTYPE CreateUnorderedAccessView(ID3D12Resource* resource, ID3D12Resource* counter,
                                                     const D3D12_UNORDERED_ACCESS_VIEW_DESC* desc,
                                                     D3D12_CPU_DESCRIPTOR_HANDLE destination) noexcept override {
        parent_.health->removeOnFailure("ID3D12Device::CreateUnorderedAccessView", [&] {
            if (counter != nullptr) {
                refuseGpuOnly("a counter resource");
            }
            createUnorderedAccessView(resource, dereference(desc, "pDesc"), destination);
        });
    }

    void STDMETHODCALLTYPE CopyDescriptors(UINT destinationCount, const D3D12_CPU_DESCRIPTOR_HANDLE* destinations,
                                           const UINT* destinationSizes, UINT sourceCount,
                                           const D3D12_CPU_DESCRIPTOR_HANDLE* sources, const UINT* sourceSizes,
                                           D3D12_DESCRIPTOR_HEAP_TYPE) noexcept override {
        parent_.health->removeOnFailure("ID3D12Device::CopyDescriptors", [&] {
            descriptorHeaps().copy(handlesIn(destinationCount, destinations, destinationSizes, descriptorSize),
                                   handlesIn(sourceCount, sources, sourceSizes, descriptorSize), true);
        });
    }

    void STDMETHODCALLTYPE CopyDescriptorsSimple(UINT count, D3D12_CPU_DESCRIPTOR_HANDLE destination,
                                                 D3D12_CPU_DESCRIPTOR_HANDLE source,
                                                 D3D12_DESCRIPTOR_HEAP_TYPE type) noexcept override {
        CopyDescriptors(1, &destination, &count, 1, &source, &count, type);
    }

    // ---- The device itself

    UINT STDMETHODCALLTYPE GetNodeCount() noexcept override { return 1; }

    HRESULT STDMETHODCALLTYPE GetDeviceRemovedReason() noexcept override { return parent_.health->reason(); }

    void STDMETHODCALLTYPE RemoveDevice() noexcept override {
        com::guard("ID3D12Device::RemoveDevice", [&] { parent_.health->remove(DXGI_ERROR_DEVICE_REMOVED); });
    }

    HRESULT STDMETHODCALLTYPE CheckFeatureSupport(D3D12_FEATURE feature, void* data, UINT size) noexcept override {
        // Asking about a feature that a device does not know is no mistake, so it gets no message.
        return com::guard("ID3D12Device::CheckFeatureSupport",
                          [&] { return checkFeatureSupport(feature, data, size) ? S_OK : E_INVALIDARG; });
    }

    HRESULT STDMETHODCALLTYPE EnumerateMetaCommands(UINT* count, D3D12_META_COMMAND_DESC*) noexcept override {
        return com::guard("ID3D12Device::EnumerateMetaCommands", [&] { dereference(count, "pNumMetaCommands") = 0; });
    }

    // clang-format off
    DMLREF_STRUCT_METHOD(LUID, GetAdapterLuid, hostAdapterLuid)

#define REFUSE(Name, count) \
    DMLREF_METHOD(Name, count) { \
        clearOutputs(DMLREF_ARGUMENTS(count)); \
        return refuseMethod<ResultOf<&Api::Name>>("ID3D12Device::" #Name); \
    }
    DMLREF_GPU_ONLY_DEVICE_METHODS(REFUSE) REFUSE(CreateConstantBufferView, 2) REFUSE(CreateShaderResourceView, 3)
#undef REFUSE

private:
        // clang-format on

        HRESULT create(const char* method, REFIID iid, void** result, FunctionRef<ComPtr<IUnknown>()> make) noexcept {
        return com::create(method, iid, result, [&] {
            parent_.health->requireAlive();
            ComPtr<IUnknown> child = make();
            layer_->adopt(com::query<IOurs>(child.Get())->childIdentity());
            return child;
        });
    }

    template <typename Desc>
    HRESULT commit(const D3D12_HEAP_PROPERTIES* heap, D3D12_HEAP_FLAGS flags, const Desc* desc,
                   ID3D12ProtectedResourceSession* session, REFIID iid, void** result) noexcept {
        return create("ID3D12Device::CreateCommittedResource", iid, result, [&] {
            requireUnprotected(session);
            return createCommittedResource(parent_, dereference(heap, "pHeapProperties"), flags,
                                           plain(dereference(desc, "pDesc")));
        });
    }

    template <typename Desc>
    HRESULT place(ID3D12Heap* heap, UINT64 offset, const Desc* desc, REFIID iid, void** result) noexcept {
        return create("ID3D12Device::CreatePlacedResource", iid, result,
                      [&] { return createPlacedResource(parent_, heap, offset, plain(dereference(desc, "pDesc"))); });
    }

    template <typename... Args>
    static void clearOutputs(const Args&... args) {
        const auto clear = []<typename Arg>(const Arg& argument) {
            if constexpr (std::is_same_v<Arg, void**>) {
                setIfAsked(argument, nullptr);
            }
        };
        (clear(args), ...);
    }

    /// A method that cannot return an error removes the device.
    template <typename Result>
    Result refuseMethod(const char* method) noexcept {
        const auto refusal = [] { refuseGpuOnly(); };
        if constexpr (std::is_same_v<Result, HRESULT>) {
            return com::guard(method, refusal);
        } else {
            parent_.health->removeOnFailure(method, refusal);
            return Result();
        }
    }

    const std::shared_ptr<debug::Layer> layer_ = std::make_shared<debug::Layer>();
    const std::shared_ptr<debug::MessageStore> messages_ = debug::makeMessageStore();
    const Parent parent_{this, layer_, std::make_shared<Health>(layer_)};
};

} // namespace

ComPtr<IUnknown> createDevice(D3D_FEATURE_LEVEL minimumLevel) {
    if (minimumLevel > highestFeatureLevel) {
        throw com::Error(DXGI_ERROR_UNSUPPORTED, "MinimumFeatureLevel is above 12_1, the host device's");
    }
    return unknownOf(com::make<Device>());
}

void refuseGpuOnly(std::string_view what) {
    throw com::Error(E_NOTIMPL, fmt::format("{} needs a real device: the host device has only buffers and runs no "
                                            "shaders. On Windows, set DMLREF_ADAPTER to warp or to an adapter's name",
                                            what));
}

} // namespace dmlref::d3d12::host
