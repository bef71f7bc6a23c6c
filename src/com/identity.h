#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

namespace dmlref::com {

/// What stays of an object after its last Release. Command lists and bindings hold this instead of a reference, so
/// they keep nothing alive and can still name what is gone.
class Identity {
public:
    /// `kind` is a literal such as "resource".
    Identity(const char* kind, const void* address) : kind_(kind), address_(address) {}

    /// As in `resource "weights"`, or `unnamed resource 0x5581a0`.
    std::string describe() const;
    /// Empty for an unnamed object.
    std::string name() const;
    void setName(std::string name);

    bool isReleased() const { return isReleased_; }
    void release() noexcept;
    /// Replaces the function that the last Release calls.
    void onRelease(std::function<void(const Identity&)> callback);

private:
    const char* kind_;
    const void* address_;
    std::atomic<bool> isReleased_ = false;
    mutable std::mutex mutex_;
    std::string name_;
    std::function<void(const Identity&)> onRelease_;
};

/// Text that is not valid UTF-16 (on Linux, UTF-32) gives a placeholder.
std::string toUtf8(std::wstring_view text);

} // namespace dmlref::com
