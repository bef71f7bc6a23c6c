#pragma once

#include "core/dims.h"

#include <chrono>

namespace dmlref::conformance {

/// Writes to stdout as it is.
void print(std::string_view text);

/// Throws when some of stdout was lost, as on a full disk. A reader that has left, such as `head`, lost nothing.
void requireOutputWritten();

/// From here on, a limit on file sizes acts like a full disk.
void surviveFileSizeLimit();

/// Writes the line "dmlref: <message>" to stderr.
void warn(std::string_view message);

/// Control characters other than newlines become U+FFFD: users' text must not steer a terminal or break XML.
std::string printable(std::string_view text);

/// Each line moved to the right.
std::string indented(std::string_view text, std::size_t spaces);

/// A word that the system's shell passes on unchanged.
std::string shellQuoted(std::string_view word);

/// A bar on stderr, if that is a terminal. print and warn keep clear of it.
class ProgressBar {
public:
    explicit ProgressBar(Index total);
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar();

    /// Says that work on the next item begins.
    void begin(std::string_view name);

private:
    Index total_;
    Index begun_ = 0;
    bool isEnabled_;
    std::chrono::steady_clock::time_point drawnAt_;
};

/// Not a std::exception, so that it passes the handlers that keep a run going.
struct Interrupted {};

/// From here on, Ctrl-C only sets a flag, so that runners are stopped and partial files removed. A second one kills.
void catchInterrupts();
bool wasInterrupted();
void throwIfInterrupted();

} // namespace dmlref::conformance
