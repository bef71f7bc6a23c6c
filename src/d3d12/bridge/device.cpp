#include "d3d12/bridge/device.h"

#include "d3d12/bridge/features.h"
#include "d3d12/bridge/objects.h"
#include "d3d12/debug/interfaces.h"

namespace dmlref::d3d12::bridge {
namespace {

constexpr auto viewHeap = D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV;

/// Bundles and video work can hold no dispatch, and stay the real device's.
bool isWrapped(D3D12_COMMAND_LIST_TYPE type) {
    return type == D3D12_COMMAND_LIST_TYPE_DIRECT || type == D3D12_COMMAND_LIST_TYPE_COMPUTE ||
           type == D3D12_COMMAND_LIST_TYPE_COPY;
}

/// The real object that `create(iid, result)` makes.
template <typename Interface, typename Create>
ComPtr<Interface> createReal(const Create& create) {
    ComPtr<Interface> object;
    com::check(create(IID_PPV_ARGS(object.GetAddressOf())), "the real device");
    return object;
}

class Device final : public DeviceBase {
public:
    using Api = ID3D12Device9;

    explicit Device(ID3D12Device* real) : DeviceBase("device"), held_(real) {
        // The host device's queue hears every message as it is.
        if (const auto queue = com::query<ID3D12InfoQueue>(real); queue && !com::query<interop::IDevice>(real)) {
            messages_ = debug::forwardMessagesTo(queue.Get());
        }
    }

    HRESULT STDMETHODCALLTYPE QueryInterface(REFIID iid, void** result) noexcept override {
        return debug::isDeviceInterface(iid) ? held_->QueryInterface(iid, result)
                                             : DeviceBase::QueryInterface(iid, result);
    }

    // ---- For libdirectml

    interop::Status findBuffer(ID3D12Resource* resource,
                               std::shared_ptr<const interop::Buffer>& result) noexcept override {
        return statusOf([&] {
            ComPtr<ID3D12Device> owner;
            com::dereference(resource, "Buffer").GetDevice(IID_PPV_ARGS(owner.GetAddressOf()));
            require(com::query<IUnknown>(owner.Get()).Get() == com::query<IUnknown>(held_.Get()).Get(), "Buffer",
                    "a resource of another device", "it must be one of the device under the bridge");
            result = bufferOf(resource);
            require(result != nullptr, "Buffer", "a texture", "it must be a buffer");
        });
    }

    interop::Status findDescriptors(D3D12_CPU_DESCRIPTOR_HANDLE cpu, D3D12_GPU_DESCRIPTOR_HANDLE gpu, uint32_t count,
                                    interop::DescriptorTable& result) noexcept override {
        return statusOf([&] { result = descriptorHeaps().findTable(cpu, gpu, count); });
    }

    interop::Status record(ID3D12CommandList* list, interop::Dispatch&& dispatch) noexcept override {
        return statusOf([&] { recorderOf(list).record(std::move(dispatch)); });
    }

    void enableDebugLayer() noexcept override { parent_.layer->enable(); }
    com::Listener listener() noexcept override { return debug::broadcast; }

    // ---- What is wrapped

    HRESULT STDMETHODCALLTYPE CreateCommandQueue(const D3D12_COMMAND_QUEUE_DESC* desc, REFIID iid,
                                                 void** result) noexcept override {
        return createQueue(desc, iid, result,
                           [&](REFIID id, void** queue) { return real().CreateCommandQueue(desc, id, queue); });
    }

    HRESULT STDMETHODCALLTYPE CreateCommandQueue1(const D3D12_COMMAND_QUEUE_DESC* desc, REFIID creator, REFIID iid,
                                                  void** result) noexcept override {
        return createQueue(desc, iid, result, [&](REFIID id, void** queue) {
            return real().CreateCommandQueue1(desc, creator, id, queue);
        });
    }

    HRESULT STDMETHODCALLTYPE CreateCommandList(UINT nodeMask, D3D12_COMMAND_LIST_TYPE type,
                                                ID3D12CommandAllocator* allocator, ID3D12PipelineState* state,
                                                REFIID iid, void** result) noexcept override {
        return createList(nodeMask, type, allocator, state, iid, result, [&](REFIID id, void** list) {
            return real().CreateCommandList(nodeMask, type, allocator, state, id, list);
        });
    }

    HRESULT STDMETHODCALLTYPE CreateCommandList1(UINT nodeMask, D3D12_COMMAND_LIST_TYPE type,
                                                 D3D12_COMMAND_LIST_FLAGS flags, REFIID iid,
                                                 void** result) noexcept override {
        return createList(nodeMask, type, nullptr, nullptr, iid, result, [&](REFIID id, void** list) {
            return real().CreateCommandList1(nodeMask, type, flags, id, list);
        });
    }

    HRESULT STDMETHODCALLTYPE GetDeviceRemovedReason() noexcept override {
        const HRESULT reason = real().GetDeviceRemovedReason();
        return FAILED(reason) ? reason : parent_.removedReason->load();
    }

    HRESULT STDMETHODCALLTYPE CheckFeatureSupport(D3D12_FEATURE feature, void* data, UINT size) noexcept override {
        return checkWrappedFeature(feature, data, size,
                                   [&] { return real().CheckFeatureSupport(feature, data, size); });
    }

    // ---- What is passed on, and noted

    HRESULT STDMETHODCALLTYPE CreateDescriptorHeap(const D3D12_DESCRIPTOR_HEAP_DESC* desc, REFIID iid,
                                                   void** result) noexcept override {
        return com::create("ID3D12Device::CreateDescriptorHeap", iid, result, [&] {
            auto heap = createReal<ID3D12DescriptorHeap>(
                [&](REFIID id, void** created) { return real().CreateDescriptorHeap(desc, id, created); });
            trackDescriptorHeap(heap.Get(), real().GetDescriptorHandleIncrementSize(viewHeap));
            return heap;
        });
    }

    void STDMETHODCALLTYPE CopyDescriptors(UINT count, const D3D12_CPU_DESCRIPTOR_HANDLE* starts, const UINT* sizes,
                                           UINT sourceCount, const D3D12_CPU_DESCRIPTOR_HANDLE* sourceStarts,
                                           const UINT* sourceSizes, D3D12_DESCRIPTOR_HEAP_TYPE type) noexcept override {
        real().CopyDescriptors(count, starts, sizes, sourceCount, sourceStarts, sourceSizes, type);
        if (type == viewHeap) {
            com::guard("ID3D12Device::CopyDescriptors", [&] {
                const UINT increment = real().GetDescriptorHandleIncrementSize(viewHeap);
                descriptorHeaps().copy(handlesIn(count, starts, sizes, increment),
                                       handlesIn(sourceCount, sourceStarts, sourceSizes, increment), false);
            });
        }
    }

    void STDMETHODCALLTYPE CopyDescriptorsSimple(UINT count, D3D12_CPU_DESCRIPTOR_HANDLE to,
                                                 D3D12_CPU_DESCRIPTOR_HANDLE from,
                                                 D3D12_DESCRIPTOR_HEAP_TYPE type) noexcept override {
        CopyDescriptors(1, &to, &count, 1, &from, &count, type);
    }

    // clang-format off
#define PASS_ON_VIEW(Name, count, handle) \
    DMLREF_METHOD(Name, count) { real().Name(DMLREF_ARGUMENTS(count)); noteOverwritten(handle); }
    PASS_ON_VIEW(CreateConstantBufferView, 2, argument1)
    PASS_ON_VIEW(CreateShaderResourceView, 3, argument2)
    PASS_ON_VIEW(CreateUnorderedAccessView, 4, argument3)

#define PASS_ON_PLACEMENT(Name) \
    DMLREF_METHOD(Name, 7) { return notePlacement(real().Name(DMLREF_ARGUMENTS(7)), argument0, argument1, argument6); }
    PASS_ON_PLACEMENT(CreatePlacedResource)
    PASS_ON_PLACEMENT(CreatePlacedResource1)

    // ---- The rest

#define PASS_ON(Name, count) DMLREF_METHOD(Name, count) { return real().Name(DMLREF_ARGUMENTS(count)); }
    DMLREF_GPU_ONLY_DEVICE_METHODS(PASS_ON)
    PASS_ON(GetNodeCount, 0) PASS_ON(GetDescriptorHandleIncrementSize, 1)
    PASS_ON(CreateCommandAllocator, 3) PASS_ON(CreateFence, 4) PASS_ON(CreateQueryHeap, 3)
    PASS_ON(CreateHeap, 3) PASS_ON(CreateHeap1, 4) PASS_ON(CreateCommittedResource, 7)
    PASS_ON(CreateCommittedResource1, 8) PASS_ON(CreateCommittedResource2, 8)
    PASS_ON(GetCopyableFootprints, 8) PASS_ON(GetCopyableFootprints1, 8)
    PASS_ON(MakeResident, 2) PASS_ON(Evict, 2) PASS_ON(EnqueueMakeResident, 5) PASS_ON(SetResidencyPriority, 3)
    PASS_ON(SetEventOnMultipleFenceCompletion, 5) PASS_ON(SetStablePowerState, 1) PASS_ON(RemoveDevice, 0)
    PASS_ON(EnumerateMetaCommands, 2) PASS_ON(SetBackgroundProcessingMode, 4) PASS_ON(ShaderCacheControl, 2)

#define PASS_ON_STRUCT(Type, Name, arguments, ...) \
    DMLREF_STRUCT_METHOD(Type, Name, DMLREF_STRUCT_CALL(Type, &real(), Name, DMLREF_UNWRAP arguments), __VA_ARGS__)
    DMLREF_STRUCT_METHOD(LUID, GetAdapterLuid, DMLREF_STRUCT_CALL(LUID, &real(), GetAdapterLuid))
    PASS_ON_STRUCT(D3D12_HEAP_PROPERTIES, GetCustomHeapProperties, (mask, type), UINT mask, D3D12_HEAP_TYPE type)
    PASS_ON_STRUCT(D3D12_RESOURCE_ALLOCATION_INFO, GetResourceAllocationInfo, (mask, count, descs),
                   UINT mask, UINT count, const D3D12_RESOURCE_DESC* descs)
    PASS_ON_STRUCT(D3D12_RESOURCE_ALLOCATION_INFO, GetResourceAllocationInfo1, (mask, count, descs, each),
                   UINT mask, UINT count, const D3D12_RESOURCE_DESC* descs, D3D12_RESOURCE_ALLOCATION_INFO1* each)
    PASS_ON_STRUCT(D3D12_RESOURCE_ALLOCATION_INFO, GetResourceAllocationInfo2, (mask, count, descs, each),
                   UINT mask, UINT count, const D3D12_RESOURCE_DESC1* descs, D3D12_RESOURCE_ALLOCATION_INFO1* each)

private:
        // clang-format on

        bool offers(REFIID iid) const noexcept override {
        return wrapperOffers(held_.Get(), iid);
    }

    /// A later version's method is reached only if `offers` has found that version on the real device.
    Api& real() const {
        return static_cast<Api&>(*held_.Get());
    }

    using CreateReal = FunctionRef<HRESULT(REFIID, void**)>;

    HRESULT createQueue(const D3D12_COMMAND_QUEUE_DESC* desc, REFIID iid, void** result, CreateReal create) noexcept {
        if (desc != nullptr && !isWrapped(desc->Type)) {
            return create(iid, result);
        }
        return com::create("ID3D12Device::CreateCommandQueue", iid, result, [&] {
            com::dereference(desc, "pDesc");
            return wrapCommandQueue(parent_, createReal<ID3D12CommandQueue>(create).Get());
        });
    }

    HRESULT createList(UINT nodeMask, D3D12_COMMAND_LIST_TYPE type, ID3D12CommandAllocator* allocator,
                       ID3D12PipelineState* state, REFIID iid, void** result, CreateReal create) noexcept {
        if (!isWrapped(type)) {
            return create(iid, result);
        }
        return com::create("ID3D12Device::CreateCommandList", iid, result, [&] {
            const auto list = createReal<ID3D12GraphicsCommandList>(create);
            return wrapCommandList(parent_, list.Get(), nodeMask, allocator, state);
        });
    }

    /// On a GPU, a view replaces the bindings that its descriptor held.
    static void noteOverwritten(D3D12_CPU_DESCRIPTOR_HANDLE handle) noexcept {
        com::guard("writing a descriptor", [&] {
            if (const auto descriptor = descriptorHeaps().tryFind(handle, 1, "the destination"); descriptor.heap) {
                descriptor.store(nullptr);
            }
        });
    }

    static HRESULT notePlacement(HRESULT code, ID3D12Heap* heap, uint64_t offset, void** created) noexcept {
        if (code == S_OK && created != nullptr) {
            com::guard("ID3D12Device::CreatePlacedResource", [&] {
                trackPlacement(com::query<ID3D12Resource>(static_cast<IUnknown*>(*created)).Get(), heap, offset);
            });
        }
        return code;
    }

    ComPtr<ID3D12Device> held_;
    const Parent parent_{this, held_.Get(), std::make_shared<std::atomic<HRESULT>>(S_OK),
                         std::make_shared<debug::Layer>()};
    std::shared_ptr<debug::Subscriber> messages_;
};

} // namespace

ComPtr<IUnknown> createDevice(ID3D12Device* real) {
    return unknownOf(com::make<Device>(real));
}

} // namespace dmlref::d3d12::bridge
