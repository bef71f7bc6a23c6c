#include "interop/device.h"

#include "com/object.h"
#include "core/version.h"

namespace dmlref::interop {
namespace {

void rethrow(const Status& status) {
    if (status.code == E_INVALIDARG) {
        throw InvalidArgument(status.message);
    }
    if (FAILED(status.code)) {
        throw com::Error(status.code, status.message);
    }
}

} // namespace

Device::Device(ID3D12Device* device) : device_(com::query<IDevice>(&com::dereference(device, "d3d12Device"))) {
    if (!device_) {
        throw com::Error(DXGI_ERROR_UNSUPPORTED,
                         "this ID3D12Device is not from the d3d12 library of dmlref " DMLREF_VERSION
                         ", so nothing can be computed on it. Load that library in place of the system's (with "
                         "DMLREF_ADAPTER=warp, or an adapter's name, it runs on a real device), or wrap your device "
                         "with dmlrefCreateBridgeDevice from <dmlref/bridge.h>");
    }
    com::setListener(device_->listener());
}

std::shared_ptr<const Buffer> Device::findBuffer(ID3D12Resource* resource) const {
    std::shared_ptr<const Buffer> buffer;
    rethrow(device_->findBuffer(resource, buffer));
    return buffer;
}

DescriptorTable Device::findDescriptors(D3D12_CPU_DESCRIPTOR_HANDLE cpu, D3D12_GPU_DESCRIPTOR_HANDLE gpu,
                                        uint32_t count) const {
    DescriptorTable descriptors;
    rethrow(device_->findDescriptors(cpu, gpu, count, descriptors));
    return descriptors;
}

void Device::record(ID3D12CommandList* list, Dispatch dispatch) const {
    rethrow(device_->record(list, std::move(dispatch)));
}

} // namespace dmlref::interop
