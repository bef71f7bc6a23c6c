// What the dxcore and dxgi libraries share.
#pragma once

#include "com/object.h"

namespace dmlref::adapter {

/// Gives a new object to the caller of a method that fails with DXGI_ERROR_NOT_FOUND unless `exists`.
template <typename T, typename... Args>
HRESULT createIf(bool exists, const char* method, REFIID iid, void** result, Args... args) noexcept {
    if (result == nullptr) {
        return E_POINTER;
    }
    *result = nullptr;
    return exists ? com::create(method, iid, result, [&] { return com::make<T>(args...); }) : DXGI_ERROR_NOT_FOUND;
}

inline bool isSameLuid(const LUID& a, const LUID& b) {
    return a.LowPart == b.LowPart && a.HighPart == b.HighPart;
}

} // namespace dmlref::adapter
