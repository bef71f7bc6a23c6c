#include "command/program.h"

#include <fmt/format.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#endif

namespace dmlref::conformance {

format::Path programPath() {
#ifdef _WIN32
    std::wstring path(32768, L'\0');
    path.resize(GetModuleFileNameW(nullptr, path.data(), static_cast<DWORD>(path.size())));
    return path;
#else
    return std::filesystem::read_symlink("/proc/self/exe");
#endif
}

std::string& programInvocation() {
    static std::string invocation = "dmlref";
    return invocation;
}

format::Path shippedFolder(const std::string& name) {
    const format::Path folder = programPath().parent_path();
    const format::Path installed = folder.parent_path() / "share" / "dmlref" / name;
    // The second is the layout of the Windows package.
    for (const format::Path& candidate : {installed, folder / name}) {
        if (std::filesystem::is_directory(candidate)) {
            return candidate;
        }
    }
    throw format::FormatError(fmt::format("the shipped {} are not at {}", name, installed.string()));
}

} // namespace dmlref::conformance
