#include "com/errors.h"

#include <new>

namespace dmlref::com {

Failure currentFailure() noexcept {
    try {
        throw;
    } catch (const InvalidArgument& error) {
        return {E_INVALIDARG, error.what()};
    } catch (const Error& error) {
        return {error.code(), error.what()};
    } catch (const std::bad_alloc&) {
        return {E_OUTOFMEMORY, "out of memory"};
    } catch (const std::length_error&) {
        return {E_OUTOFMEMORY, "out of memory"};
    } catch (const std::exception& error) {
        return {E_FAIL, error.what()};
    } catch (...) {
        return {E_FAIL, "unknown exception"};
    }
}

std::string describe(HRESULT code) {
#define DMLREF_NAME_CODE(name)                                                                                         \
    case name:                                                                                                         \
        return #name
    switch (code) {
        DMLREF_NAME_CODE(S_OK);
        DMLREF_NAME_CODE(E_FAIL);
        DMLREF_NAME_CODE(E_INVALIDARG);
        DMLREF_NAME_CODE(E_NOINTERFACE);
        DMLREF_NAME_CODE(E_NOTIMPL);
        DMLREF_NAME_CODE(E_OUTOFMEMORY);
        DMLREF_NAME_CODE(DXGI_ERROR_DEVICE_HUNG);
        DMLREF_NAME_CODE(DXGI_ERROR_DEVICE_REMOVED);
        DMLREF_NAME_CODE(DXGI_ERROR_DEVICE_RESET);
        DMLREF_NAME_CODE(DXGI_ERROR_DRIVER_INTERNAL_ERROR);
        DMLREF_NAME_CODE(DXGI_ERROR_INVALID_CALL);
        DMLREF_NAME_CODE(DXGI_ERROR_NOT_FOUND);
        DMLREF_NAME_CODE(DXGI_ERROR_UNSUPPORTED);
    default:
        return fmt::format("0x{:08X}", static_cast<uint32_t>(code));
    }
#undef DMLREF_NAME_CODE
}

std::string describe(REFIID iid) {
    std::string text = fmt::format("{:08x}-{:04x}-{:04x}", iid.Data1, iid.Data2, iid.Data3);
    for (int i = 0; i < 8; ++i) {
        text += fmt::format("{}{:02x}", i == 0 || i == 2 ? "-" : "", iid.Data4[i]);
    }
    return text;
}

void check(HRESULT code, std::string_view call) {
    if (FAILED(code)) {
        throw Error(code, fmt::format("{} returned {}", call, describe(code)));
    }
}

} // namespace dmlref::com
