#pragma once

#include "runtime/device.h"

namespace dmlref::runtime {

/// Only the children of our devices answer to this interface.
struct IOwnChild : IUnknown {
    virtual Device& device() const = 0;
};

} // namespace dmlref::runtime

__CRT_UUID_DECL(dmlref::runtime::IOwnChild, 0x3f0b7c52, 0x61de, 0x4a8b, 0x9c, 0x47, 0xe2, 0x15, 0x0d, 0x7a, 0xb6, 0x38)

namespace dmlref::runtime {

/// The base of every object that a device creates. It keeps the device alive.
template <typename Interface, typename... Bases>
class Child : public com::Object<Interface, Bases..., IDMLDeviceChild, IDMLObject, IOwnChild> {
public:
    Child(Device& device, const char* kind) : Child::Object(kind), device_(&device) {}

    Device& device() const final { return *device_.Get(); }

    HRESULT STDMETHODCALLTYPE GetDevice(REFIID iid, void** result) noexcept final {
        return device_->QueryInterface(iid, result);
    }

private:
    ComPtr<Device> device_;
};

/// Throws InvalidArgument unless `object` is a child of `device`.
IOwnChild& childOf(const Device& device, IUnknown* object, std::string_view field);

/// Our object behind an argument.
template <typename T>
T& own(const Device& device, IUnknown* object, std::string_view field) {
    T* result = dynamic_cast<T*>(&childOf(device, object, field));
    require(result != nullptr, field, "another kind of object", "it must have the parameter's type");
    return *result;
}

} // namespace dmlref::runtime
