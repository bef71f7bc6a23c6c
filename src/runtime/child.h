#pragma once

#include "runtime/device.h"

namespace dmlref::runtime {

class Work;

/// Only the children of our devices answer to this interface.
struct DECLSPEC_UUID("3f0b7c52-61de-4a8b-9c47-e2150d7ab638") IOwnChild : IUnknown {
    virtual Device& device() const = 0;
    /// What dispatching the object would run now; null unless it is a dispatchable.
    virtual std::shared_ptr<const Work> work() const { return nullptr; }
};

} // namespace dmlref::runtime

DMLREF_IID(dmlref::runtime::IOwnChild, 0x3f0b7c52, 0x61de, 0x4a8b, 0x9c, 0x47, 0xe2, 0x15, 0x0d, 0x7a, 0xb6, 0x38)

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

/// Our object behind an argument. T is the only class of ours with that interface.
template <typename T, typename Interface>
T& own(const Device& device, Interface* object, std::string_view field) {
    childOf(device, object, field);
    require(com::query<Interface>(object).Get() == object, field, "another kind of object",
            "it must have the parameter's type");
    return static_cast<T&>(*object);
}

/// The work of a compiled operator or an initializer of `device`.
std::shared_ptr<const Work> workOf(const Device& device, IUnknown* dispatchable, std::string_view field);

} // namespace dmlref::runtime
