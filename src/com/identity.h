#pragma once

#include "com/debug.h"

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace dmlref::com {

/// What stays of an object after its last Release. Command lists and bindings hold this instead of a reference, so
/// they keep nothing alive and can still name what is gone.
class Identity {
public:
    /// `kind` is a literal such as "resource".
    Identity(const char* kind, const void* address) : kind_(kind), address_(address) {}

    /// As in `resource "weights"`, `compiled operator "dense" (GEMM)` or `unnamed resource 0x5581a0`.
    std::string describe() const;
    /// Empty for an unnamed object.
    std::string name() const;
    void setName(std::string name);
    /// What `describe` adds in brackets.
    void setDetail(std::string detail);

    bool isReleased() const { return isReleased_; }
    /// It is a finding if the object is in use.
    void release() noexcept;

    void markInUse(const std::shared_ptr<Flight>& flight);
    /// A flight that uses the object and has not landed, or null. The object then counts as unused, so that one
    /// mistake gets one message.
    std::shared_ptr<Flight> takeFlight();

private:
    const char* kind_;
    const void* address_;
    std::atomic<bool> isReleased_ = false;
    mutable std::mutex mutex_;
    std::string name_;
    std::string detail_;
    /// The last one of each queue.
    std::vector<std::shared_ptr<Flight>> flights_;
};

/// Text that is not valid UTF-16 (on Linux, UTF-32) gives a placeholder.
std::string toUtf8(std::wstring_view text);

} // namespace dmlref::com
