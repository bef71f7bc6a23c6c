#pragma once

#include <cstdint>
#include <cstring>

namespace dmlref::runtime {

/// The number in a caller's enum, which may be none of its values: loading that as an enum is undefined behaviour.
template <typename Enum>
std::uint32_t rawValue(const Enum& value) {
    static_assert(sizeof(Enum) == sizeof(std::uint32_t));
    std::uint32_t number = 0;
    std::memcpy(&number, &value, sizeof(number));
    return number;
}

} // namespace dmlref::runtime
