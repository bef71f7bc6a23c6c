#pragma once

#include <cstdint>
#include <string>

namespace dmlref::runtime {

/// One place where a dispatch takes a buffer range, and what it needs of that range.
struct Port {
    enum class Role { Input, Output, Temporary, Persistent };

    /// "ATensor", "input 3", "the temporary resource".
    std::string name;
    Role role = Role::Input;
    /// 0 when the dispatch does not touch it.
    std::uint64_t bytes = 0;
    std::uint32_t alignment = 16;
    /// Why nothing may be bound here. Without a reason, a range that is not needed is ignored.
    const char* whyUnbound = nullptr;
    /// As interop::Range::surelyRead.
    std::uint64_t surelyRead = 0;
    /// Only the debug layer asks for it, as a GPU may. The work can run without it.
    bool isOnlyAskedFor = false;

    bool isWritten() const { return role == Role::Output || role == Role::Temporary; }
};

} // namespace dmlref::runtime
