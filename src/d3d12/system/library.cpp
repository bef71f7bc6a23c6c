#include "d3d12/system/library.h"

#include "com/errors.h"

#include <filesystem>

#ifndef _WIN32
#include <dlfcn.h>
#endif

namespace dmlref::d3d12 {

Library::Library(std::string path) : path_(std::move(path)) {
    require(!path_.empty(), "the library's path", "empty", "it must name a file");
    const auto file = std::filesystem::absolute(std::u8string(path_.begin(), path_.end()));
    require(std::filesystem::is_regular_file(file), "the library", path_, "there is no such file");
#ifdef _WIN32
    // Its own imports are then looked for beside it.
    handle_ = LoadLibraryExW(file.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
    const DWORD error = GetLastError();
    const std::string reason = error == ERROR_MOD_NOT_FOUND    ? "a DLL that it imports is missing"
                               : error == ERROR_BAD_EXE_FORMAT ? "it is not a DLL for this processor"
                                                               : fmt::format("Windows error {}", error);
#else
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    const char* reason = handle_ == nullptr ? dlerror() : "";
#endif
    require(handle_ != nullptr, "the library", path_, "it cannot be loaded: {}", reason);
}

void* Library::find(const char* name) const {
#ifdef _WIN32
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
#else
    return dlsym(handle_, name);
#endif
}

void* Library::get(const char* name) const {
    void* address = find(name);
    require(address != nullptr, "the library", path_, "it does not export {}", name);
    return address;
}

} // namespace dmlref::d3d12
