// What dxcore.dll and dxgi.dll share.
#pragma once

#include "com/platform.h"

#include <directx/dxcore.h>

__CRT_UUID_DECL(IDXCoreAdapterFactory, 0x78ee5945, 0xc36e, 0x4b13, 0xa6, 0x69, 0x00, 0x5d, 0xd1, 0x1c, 0x0f, 0x06)
__CRT_UUID_DECL(IDXCoreAdapterList, 0x526c7776, 0x40e9, 0x459b, 0xb7, 0x11, 0xf3, 0x2a, 0xd7, 0x6d, 0xfc, 0x28)
__CRT_UUID_DECL(IDXCoreAdapter, 0xf0db4c7f, 0xfe5a, 0x42a2, 0xbd, 0x62, 0xf2, 0xa6, 0xcf, 0x6f, 0xc8, 0x3e)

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
