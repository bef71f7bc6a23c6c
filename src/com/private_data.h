#pragma once

#include "com/identity.h"
#include "com/platform.h"

#include <memory>
#include <vector>

namespace dmlref::com {

/// The private data and name of one object, with the semantics of ID3D12Object's methods. Thread-safe.
class PrivateData {
public:
    /// The keys that SetName and the debug tools use.
    static constexpr GUID narrowNameKey{0x429b8c22, 0x9188, 0x4b0c, {0x87, 0x42, 0xac, 0xb0, 0xbf, 0x85, 0xc2, 0x00}};
    static constexpr GUID wideNameKey{0x4cca5fd8, 0x921f, 0x42c8, {0x85, 0x66, 0x70, 0xca, 0xf2, 0xa9, 0xb7, 0x41}};

    PrivateData(const char* kind, const void* object) : identity_(std::make_shared<Identity>(kind, object)) {}
    ~PrivateData() { identity_->release(); }

    const std::shared_ptr<Identity>& identity() const { return identity_; }

    HRESULT get(REFGUID key, UINT* size, void* data) const noexcept;
    HRESULT set(REFGUID key, UINT size, const void* data) noexcept;
    HRESULT setInterface(REFGUID key, const IUnknown* object) noexcept;
    HRESULT setName(const wchar_t* name) noexcept;

private:
    struct Entry {
        GUID key;
        std::string bytes;
        /// For an interface, whose address is in `bytes`.
        ComPtr<IUnknown> object;
    };

    /// With null `data`, removes the entry.
    void replace(REFGUID key, const void* data, size_t size, IUnknown* object);

    std::shared_ptr<Identity> identity_;
    mutable std::mutex mutex_;
    std::vector<Entry> entries_;
};

} // namespace dmlref::com
