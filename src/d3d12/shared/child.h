#pragma once

#include "com/object.h"

#include <span>

namespace dmlref::d3d12 {

/// Only objects of this release of the library have this interface.
struct DECLSPEC_UUID("6d1c5b02-93a7-4e52-b10c-5f27d8449ae4") IOurs : IUnknown {
    virtual std::shared_ptr<com::Identity> childIdentity() const = 0;
};

} // namespace dmlref::d3d12

DMLREF_IID(dmlref::d3d12::IOurs, 0x6d1c5b02, 0x93a7, 0x4e52, 0xb1, 0x0c, 0x5f, 0x27, 0xd8, 0x44, 0x9a, 0xe4)

namespace dmlref::d3d12 {

/// Null unless the object is a T of this library.
template <typename T>
T* asOurs(IUnknown* object) {
    return dynamic_cast<T*>(com::query<IOurs>(object).Get());
}

/// The T behind an argument; throws InvalidArgument for anything else.
template <typename T>
T& ours(IUnknown* object, std::string_view field) {
    T* result = asOurs<T>(&com::dereference(object, field));
    require(result != nullptr, field, "an object of another device or kind",
            "it must be created through the dmlref device that it is used with");
    return *result;
}

/// An object that keeps its device alive.
template <typename Interface, typename... Bases>
class Child : public com::Object<Interface, Bases..., ID3D12DeviceChild, ID3D12Object, IOurs> {
public:
    Child(const char* kind, ID3D12Device* device) : Child::Object(kind), device_(device) {}

    HRESULT STDMETHODCALLTYPE GetDevice(REFIID iid, void** device) noexcept override {
        return device_->QueryInterface(iid, device);
    }

    std::shared_ptr<com::Identity> childIdentity() const final { return this->identity(); }

protected:
    ID3D12Device* device() const { return device_.Get(); }

private:
    ComPtr<ID3D12Device> device_;
};

template <typename T>
ComPtr<IUnknown> unknownOf(const ComPtr<T>& object) {
    return static_cast<ID3D12Object*>(object.Get());
}

/// The caller's array as a span.
template <typename T>
std::span<T> arrayOf(T* first, size_t count, std::string_view field) {
    require(first != nullptr || count == 0, field, "null", "it must point to {} elements", count);
    return {first, count};
}

} // namespace dmlref::d3d12
