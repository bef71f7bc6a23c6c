#include "command/program.h"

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

format::Path shippedSuite() {
    const format::Path folder = programPath().parent_path();
    const format::Path installed = folder.parent_path() / "share" / "dmlref" / "cases";
    // The second is the layout of the Windows package.
    for (const format::Path& candidate : {installed, folder / "cases"}) {
        if (std::filesystem::is_directory(candidate)) {
            return candidate;
        }
    }
    throw format::FormatError("the shipped suite is not at " + installed.string() + ": name a case file or folder");
}

} // namespace dmlref::conformance
