#pragma once

#include "com/object.h"

namespace dmlref::d3d12::debug {

/// Interfaces of a device that live in an object of their own. To the program it is the device.
template <typename... Interfaces>
class TearOff : public com::Unknown<Interfaces...> {
public:
    explicit TearOff(ID3D12Device* device) : device_(device) {}

    HRESULT STDMETHODCALLTYPE QueryInterface(REFIID iid, void** result) noexcept final {
        const bool isOwn = ((iid == __uuidof(Interfaces)) || ...);
        return isOwn ? com::Unknown<Interfaces...>::QueryInterface(iid, result) : device_->QueryInterface(iid, result);
    }

protected:
    ComPtr<ID3D12Device> device_;
};

} // namespace dmlref::d3d12::debug
