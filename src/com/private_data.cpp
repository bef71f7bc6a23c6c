#include "com/private_data.h"

#include "com/errors.h"

#include <algorithm>
#include <cstring>
#include <cwchar>
#include <utility>

namespace dmlref::com {

HRESULT PrivateData::get(REFGUID key, UINT* size, void* data) const noexcept {
    return guard("GetPrivateData", [&] {
        UINT& capacity = dereference(size, "dataSize");
        const std::lock_guard lock(mutex_);
        const auto entry = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& e) { return e.key == key; });
        if (entry == entries_.end()) {
            capacity = 0;
            return DXGI_ERROR_NOT_FOUND;
        }
        const bool fits = std::exchange(capacity, static_cast<UINT>(entry->bytes.size())) >= entry->bytes.size();
        if (data == nullptr) {
            return S_OK;
        }
        if (!fits) {
            return DXGI_ERROR_MORE_DATA;
        }
        std::memcpy(data, entry->bytes.data(), entry->bytes.size());
        if (entry->object) {
            entry->object->AddRef();
        }
        return S_OK;
    });
}

HRESULT PrivateData::set(REFGUID key, UINT size, const void* data) noexcept {
    return guard("SetPrivateData", [&] {
        require(data != nullptr || size == 0, "dataSize", size, "it must be 0 when data is null");
        replace(key, data, size, nullptr);
        if (key == wideNameKey) {
            std::wstring name(size / sizeof(wchar_t), L'\0');
            std::copy_n(static_cast<const char*>(data), name.size() * sizeof(wchar_t),
                        reinterpret_cast<char*>(name.data()));
            identity_->setName(toUtf8(name.c_str()));
        } else if (key == narrowNameKey) {
            const char* text = static_cast<const char*>(data);
            identity_->setName({text, std::find(text, text + size, '\0')});
        }
    });
}

HRESULT PrivateData::setInterface(REFGUID key, const IUnknown* object) noexcept {
    return guard("SetPrivateDataInterface", [&] {
        replace(key, object == nullptr ? nullptr : &object, sizeof object, const_cast<IUnknown*>(object));
    });
}

HRESULT PrivateData::setName(const wchar_t* name) noexcept {
    return set(wideNameKey, name == nullptr ? 0 : static_cast<UINT>((std::wcslen(name) + 1) * sizeof *name), name);
}

void PrivateData::replace(REFGUID key, const void* data, size_t size, IUnknown* object) {
    // Declared before the lock: releasing the former interface runs the caller's code.
    Entry former;
    const std::lock_guard lock(mutex_);
    const auto entry = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& e) { return e.key == key; });
    if (entry != entries_.end()) {
        former = std::move(*entry);
        entries_.erase(entry);
    }
    if (data != nullptr) {
        entries_.push_back({key, {static_cast<const char*>(data), size}, object});
    }
}

} // namespace dmlref::com
