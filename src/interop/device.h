// How libdirectml reaches the host device or the bridge.
#pragma once

#include "com/errors.h"
#include "interop/descriptors.h"

namespace dmlref::interop {

struct Dispatch {
    std::shared_ptr<const Work> work;
    /// May lack a heap when `bindings` is given: then nothing about descriptors is checked.
    Descriptors descriptors;
    /// The bindings at the time of recording. Null if the descriptors are read at each submission.
    std::shared_ptr<const Bindings> bindings;
};

/// A failure on its way from libd3d12 to libdirectml, where it is thrown again.
struct Status {
    HRESULT code = S_OK;
    std::string message;
};

/// An ID3D12Device of libd3d12 has this interface too. Call it through Device.
struct DECLSPEC_UUID("6d1c5b02-93a7-4e52-b10c-5f27d8449ae3") IDevice : IUnknown {
    virtual Status findBuffer(ID3D12Resource* resource, std::shared_ptr<const Buffer>& result) noexcept = 0;
    virtual Status findDescriptors(D3D12_CPU_DESCRIPTOR_HANDLE cpu, D3D12_GPU_DESCRIPTOR_HANDLE gpu, uint32_t count,
                                   DescriptorTable& result) noexcept = 0;
    virtual Status record(ID3D12CommandList* list, Dispatch&& dispatch) noexcept = 0;
    virtual void enableDebugLayer() noexcept = 0;
    virtual com::Listener listener() noexcept = 0;
};

/// Thread-safe. Every method throws InvalidArgument, with the reason, for a bad argument.
class Device {
public:
    /// Throws com::Error with DXGI_ERROR_UNSUPPORTED, and advice, for a device that is neither ours nor bridged.
    explicit Device(ID3D12Device* device);

    /// `resource` must be a buffer of this device. One resource always gives the same pointer.
    std::shared_ptr<const Buffer> findBuffer(ID3D12Resource* resource) const;

    /// Each handle must name a descriptor of a CBV_SRV_UAV heap that has room for `count` (at least 1) from there on.
    /// The GPU handle's heap is shader-visible.
    DescriptorTable findDescriptors(D3D12_CPU_DESCRIPTOR_HANDLE cpu, D3D12_GPU_DESCRIPTOR_HANDLE gpu,
                                    uint32_t count) const;

    /// `list` must be an open direct or compute list of this device. libd3d12 then sees to it that:
    /// - work whose buffer was released, or whose volatile descriptors hold nothing, fails instead of running;
    /// - under the device's debug layer, the work's monitor hears of the mistakes in how it is dispatched.
    void record(ID3D12CommandList* list, Dispatch dispatch) const;

    /// For what is created and submitted from now on.
    void enableDebugLayer() const { device_->enableDebugLayer(); }

private:
    ComPtr<IDevice> device_;
};

} // namespace dmlref::interop

// Change it, here and above, with any type in this folder: libraries of different releases then refuse each other.
DMLREF_IID(dmlref::interop::IDevice, 0x6d1c5b02, 0x93a7, 0x4e52, 0xb1, 0x0c, 0x5f, 0x27, 0xd8, 0x44, 0x9a, 0xe3)
