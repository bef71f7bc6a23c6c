// The one base of every COM object in dmlref.
#pragma once

#include "com/errors.h"
#include "com/private_data.h"

#include <utility>

namespace dmlref::com {

template <typename Interface>
struct AlreadyInherited {};

/// IUnknown for an object that answers to `Interface` and to `Others`, which are its bases or unrelated interfaces.
template <typename Interface, typename... Others>
class Unknown : public Interface,
                public std::conditional_t<std::is_base_of_v<Others, Interface>, AlreadyInherited<Others>, Others>... {
public:
    Unknown() = default;
    Unknown(const Unknown&) = delete;
    Unknown& operator=(const Unknown&) = delete;

    HRESULT STDMETHODCALLTYPE QueryInterface(REFIID iid, void** result) noexcept override {
        if (result == nullptr) {
            return E_POINTER;
        }
        *result = nullptr;
        if (iid == __uuidof(IUnknown) || iid == __uuidof(Interface)) {
            *result = static_cast<Interface*>(this);
        }
        ((*result = iid == __uuidof(Others) ? static_cast<Others*>(this) : *result), ...);
        if (*result == nullptr || !offers(iid)) {
            *result = nullptr;
            return E_NOINTERFACE;
        }
        AddRef();
        return S_OK;
    }

    ULONG STDMETHODCALLTYPE AddRef() noexcept final { return ++references_; }

    ULONG STDMETHODCALLTYPE Release() noexcept final {
        const ULONG left = --references_;
        if (left == 0) {
            delete this;
        }
        return left;
    }

protected:
    virtual ~Unknown() = default;
    /// Lets an object hide one of its interfaces.
    virtual bool offers(REFIID) const noexcept { return true; }

private:
    std::atomic<ULONG> references_ = 1;
};

/// Adds the methods that ID3D12Object and IDMLObject share.
template <typename Interface, typename... Others>
class Object : public Unknown<Interface, Others...> {
    using DataInterface = std::conditional_t<std::is_base_of_v<ID3D12Object, Interface>, const IUnknown, IUnknown>;

public:
    /// `kind` is a literal that messages use, such as "binding table".
    explicit Object(const char* kind) : data_(kind, static_cast<Interface*>(this)) {}

    const std::shared_ptr<Identity>& identity() const { return data_.identity(); }

    HRESULT STDMETHODCALLTYPE GetPrivateData(REFGUID key, UINT* size, void* data) noexcept override {
        return data_.get(key, size, data);
    }
    HRESULT STDMETHODCALLTYPE SetPrivateData(REFGUID key, UINT size, const void* data) noexcept override {
        return data_.set(key, size, data);
    }
    HRESULT STDMETHODCALLTYPE SetPrivateDataInterface(REFGUID key, DataInterface* object) noexcept override {
        return data_.setInterface(key, object);
    }
    HRESULT STDMETHODCALLTYPE SetName(LPCWSTR name) noexcept override { return data_.setName(name); }

private:
    PrivateData data_;
};

template <typename T, typename... Args>
ComPtr<T> make(Args&&... args) {
    ComPtr<T> object;
    *object.GetAddressOf() = new T(std::forward<Args>(args)...);
    return object;
}

/// The interface `T` of an object; null if it has none, or if `object` is null.
template <typename T>
ComPtr<T> query(IUnknown* object) {
    ComPtr<T> result;
    if (object != nullptr) {
        object->QueryInterface(__uuidof(T), reinterpret_cast<void**>(result.GetAddressOf()));
    }
    return result;
}

} // namespace dmlref::com
