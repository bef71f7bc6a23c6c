#include "core/console.h"

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#endif

namespace dmlref {

bool writeText(std::FILE* stream, std::string_view text) {
#ifdef _WIN32
    const auto console = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
    if (DWORD unused = 0; GetConsoleMode(console, &unused) != 0) {
        const std::wstring wide = toWide(text);
        std::fflush(stream);
        return WriteConsoleW(console, wide.data(), static_cast<DWORD>(wide.size()), &unused, nullptr) != 0;
    }
#endif
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size();
}

#ifdef _WIN32

std::wstring toWide(std::string_view text) {
    std::wstring wide(text.size(), L'\0');
    const int size = static_cast<int>(text.size());
    wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
    return wide;
}

std::string toNarrow(std::wstring_view text) {
    std::string narrow(3 * text.size(), '\0');
    const int size = static_cast<int>(text.size());
    narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), size, narrow.data(), 3 * size, nullptr, nullptr));
    return narrow;
}

#endif

} // namespace dmlref
