#pragma once

#include <cstdint>
#include <string_view>

namespace dmlref::format {

/// FNV-1a, continued from `hash`. Files store it, so it is the same on every platform and in every release.
constexpr std::uint64_t hashOf(std::string_view bytes, std::uint64_t hash = 0xcbf29ce484222325) {
    for (const unsigned char byte : bytes) {
        hash = (hash ^ byte) * 0x100000001b3;
    }
    return hash;
}

} // namespace dmlref::format
