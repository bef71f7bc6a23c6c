#include "command/terminal.h"

#include "core/console.h"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstdio>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

namespace dmlref::conformance {
namespace {

constexpr std::size_t lineWidth = 79;

std::atomic<bool> barIsShown;
std::atomic<int> outputError;
std::atomic<bool> interrupted;

void write(std::FILE* stream, std::string_view text) {
    const bool isWritten = writeText(stream, text) && std::fflush(stream) == 0;
    if (!isWritten && stream == stdout) {
        outputError = errno;
    }
}

void clearBar() {
    if (barIsShown) {
        write(stderr, '\r' + std::string(lineWidth, ' ') + '\r');
        barIsShown = false;
    }
}

void onInterrupt(int number) {
    interrupted = true;
    if (number == SIGINT) {
        std::signal(SIGINT, SIG_DFL);
    }
}

} // namespace

void print(std::string_view text) {
    clearBar();
    write(stdout, text);
}

void requireOutputWritten() {
    if (outputError != 0 && outputError != EPIPE) {
        throw std::runtime_error("stdout cannot be written: " + std::generic_category().message(outputError));
    }
}

// Here and for SIGPIPE, a handler that does nothing: runners would inherit SIG_IGN.
void surviveFileSizeLimit() {
#ifndef _WIN32
    std::signal(SIGXFSZ, [](int) {});
#endif
}

void warn(std::string_view message) {
    clearBar();
    write(stderr, "dmlref: " + printable(message) + '\n');
}

std::string printable(std::string_view text) {
    std::string clean;
    for (const char letter : text) {
        if (std::iscntrl(static_cast<unsigned char>(letter)) != 0 && letter != '\n' && letter != '\t') {
            clean += "\xef\xbf\xbd";
        } else {
            clean += letter;
        }
    }
    return clean;
}

std::string indented(std::string_view text, std::size_t spaces) {
    std::string moved;
    for (const char letter : text) {
        moved.append(moved.empty() || moved.back() == '\n' ? spaces : 0, ' ') += letter;
    }
    return moved;
}

std::string shellQuoted(std::string_view word) {
#ifdef _WIN32
    constexpr std::string_view plain = "_-./:\\", quote = "\"", escapedQuote = "\"\"";
#else
    constexpr std::string_view plain = "_-./:=+,@", quote = "'", escapedQuote = "'\\''";
#endif
    const auto isPlain = [&](unsigned char letter) {
        return std::isalnum(letter) != 0 || plain.find(static_cast<char>(letter)) != std::string_view::npos;
    };
    if (!word.empty() && std::all_of(word.begin(), word.end(), isPlain)) {
        return std::string(word);
    }
    std::string quoted(quote);
    for (const char& letter : word) {
        quoted += letter == quote[0] ? escapedQuote : std::string_view(&letter, 1);
    }
    return quoted.append(quote);
}

ProgressBar::ProgressBar(Index total) : total_(total), isEnabled_(isatty(fileno(stderr)) != 0) {}

ProgressBar::~ProgressBar() {
    clearBar();
}

void ProgressBar::begin(std::string_view name) {
    constexpr Index barWidth = 20;
    constexpr std::chrono::milliseconds redrawInterval(50);
    const Index done = begun_++;
    const auto now = std::chrono::steady_clock::now();
    if (!isEnabled_ || (barIsShown && now - drawnAt_ < redrawInterval)) {
        return;
    }
    std::string bar(done * barWidth / total_, '#');
    bar.resize(barWidth, '-');
    std::string line = fmt::format("[{}] {}/{} {}", bar, done, total_, name);
    std::replace_if(
        line.begin(), line.end(), [](unsigned char letter) { return std::isprint(letter) == 0; }, '?');
    line.resize(lineWidth, ' ');
    write(stderr, '\r' + line + '\r');
    barIsShown = true;
    drawnAt_ = now;
}

void catchInterrupts() {
    std::signal(SIGINT, onInterrupt);
    std::signal(SIGTERM, onInterrupt);
#ifndef _WIN32
    std::signal(SIGPIPE, [](int) {}); // so that `| head` costs no report
#endif
}

bool wasInterrupted() {
    return interrupted;
}

void throwIfInterrupted() {
    if (interrupted) {
        throw Interrupted();
    }
}

} // namespace dmlref::conformance
