// What the debug layers of the two libraries share.
#pragma once

#include "com/messages.h"

#include <atomic>
#include <memory>

namespace dmlref::com {

/// From DMLREF_DEBUG and DMLREF_SUPPRESS.
struct DebugSettings {
    bool isOn = false;
    bool isFatal = false;
    /// One bit per Finding.
    std::uint32_t suppressed = 0;

    /// An unknown value, or a DMLREF_LOG that cannot be written, throws InvalidArgument.
    static DebugSettings fromEnvironment();

    bool isSuppressed(Finding finding) const { return (suppressed >> static_cast<int>(finding) & 1) != 0; }
    /// For a mistake that the program has no return value to learn of. If fatal, even a muted one ends the process.
    void reportFault(const Message& message, bool isMuted = false) const noexcept;
    void reportFinding(Finding finding, std::string_view text, bool isMuted = false) const noexcept;
};

/// Takes the findings that concern one device, and does not keep it alive. Any thread may call it.
class Reporter {
public:
    virtual ~Reporter() = default;
    /// Unless it is fatal, the work still runs.
    virtual void warn(Finding finding, std::string_view text) noexcept = 0;
};

/// A submission whose end the program may not have waited for yet. Only the debug layer makes these.
struct Flight {
    std::shared_ptr<Reporter> reporter;
    /// Its number in its queue, and the highest number there that is known to be done.
    std::uint64_t number = 0;
    std::shared_ptr<const std::atomic<std::uint64_t>> lastLanded;

    bool hasLanded() const { return *lastLanded >= number; }
    bool sharesQueueWith(const Flight& other) const { return lastLanded == other.lastLanded; }
};

} // namespace dmlref::com
