// Text is UTF-8 everywhere in dmlref. Windows would take it to be in a code page.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace dmlref {

/// A file or pipe gets the bytes; a Windows console gets the characters. False if that failed.
bool writeText(std::FILE* stream, std::string_view text);

#ifdef _WIN32
std::wstring toWide(std::string_view text);
std::string toNarrow(std::wstring_view text);
#endif

} // namespace dmlref
