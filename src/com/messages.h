// Where the libraries' messages go. Each library has its own copy of this code, and they work as one.
#pragma once

#include <dmlref/messages.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace dmlref::com {

/// The kinds of mistake that the debug layer finds.
enum class Finding : std::uint8_t {
    MissingBarrier,
    ResourceState,
    DescriptorHeap,
    DescriptorsOverwritten,
    ReleasedInUse,
    AllocatorReset,
    OverwrittenInUse,
    EarlyRead,
    QueueRace,
    UnwrittenRead,
    AliasedRead,
    UnboundResource,
    NotInitialized,
    IndexOutOfRange,
    InPlace,
    SizeLimit,
};

struct Message {
    const char* where;
    const char* text;
    std::optional<Finding> finding;
    /// False for what the program asked to be told.
    bool isFault = true;
};

/// To the listener, to the file of DMLREF_LOG, and to the program's handler or else to stderr. It works without
/// memory to allocate.
void report(const Message& message) noexcept;
void report(const char* where, const char* text) noexcept;
void report(std::string_view where, std::string_view text) noexcept;

/// Reports the message, on stderr whoever else takes it, and then ends the process.
[[noreturn]] void reportAndExit(const Message& message) noexcept;
/// Says why on stderr, and ends the process without running its exit handlers, which may wait for this thread.
[[noreturn]] void exitBecause(const char* reason) noexcept;

/// Throws InvalidArgument if DMLREF_LOG names a file that cannot be written.
void requireWritableLog();

/// Hears every message first, and returns whether it is to be shown. This is how they reach ID3D12InfoQueue.
using Listener = bool (*)(const Message&) noexcept;
void setListener(Listener listener) noexcept;

/// These two are what libdirectml exports, so the other libraries find its handler. False if there is none.
void setHandler(DmlrefMessageHandler handler, void* context) noexcept;
bool offerToHandler(const char* where, const char* text) noexcept;

} // namespace dmlref::com
