#include "format/files.h"

#include "format/hash.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <chrono>
#include <memory>
#include <utility>

#ifdef _WIN32
#include <process.h>
#else
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace dmlref::format {
namespace {

namespace fs = std::filesystem;

std::FILE* openFile(const Path& path, bool forWriting) {
#ifdef _WIN32
    return _wfopen(path.c_str(), forWriting ? L"wb" : L"rb");
#else
    return std::fopen(path.c_str(), forWriting ? "wbe" : "rbe");
#endif
}

std::string lastError() {
    return std::generic_category().message(errno);
}

/// Writing past it would raise a signal that ends the program, and a library must not take over signals.
std::uint64_t fileSizeLimit() {
#ifndef _WIN32
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0) {
        return limit.rlim_cur;
    }
#endif
    return UINT64_MAX;
}

Path temporaryBeside(const Path& path) {
    static std::atomic<unsigned> serial;
    return path.parent_path() / fmt::format(".dmlref-{}-{}.partial", getpid(), serial++);
}

} // namespace

std::string readFile(const Path& path) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(openFile(path, false), std::fclose);
    std::string bytes;
    if (file) {
        std::error_code notRegular;
        const auto size = fs::file_size(path, notRegular);
        bytes.reserve(notRegular ? 0 : size);
        char block[1 << 16];
        while (const std::size_t count = std::fread(block, 1, sizeof block, file.get())) {
            bytes.append(block, count);
        }
    }
    if (!file || std::ferror(file.get()) != 0) {
        throw FormatError(fmt::format("{}: cannot be read: {}", path.string(), lastError()));
    }
    return bytes;
}

void requireUtf8(std::string_view text) {
    const std::string_view start = text.substr(0, 4);
    const auto zeros = std::count(start.begin(), start.end(), '\0');
    const bool hasWideMark =
        start.starts_with("\xff\xfe") || start.ends_with("\xfe\xff") || start.starts_with("\xfe\xff");
    if (hasWideMark || (zeros == 2 && start[0] != start[1]) || zeros == 3) {
        throw FormatError(fmt::format("the text is in UTF-{}: it must be UTF-8. Windows PowerShell's > writes UTF-16; "
                                      "use | Out-File -Encoding utf8 in its place",
                                      zeros >= (hasWideMark ? 2 : 3) ? 32 : 16));
    }
    if (text.find('\0') != std::string_view::npos) {
        throw FormatError("it holds a zero byte: it must be text in UTF-8");
    }
}

std::string readText(const Path& path) {
    constexpr std::string_view byteOrderMark = "\xef\xbb\xbf";
    std::string text = readFile(path);
    within(path.string(), [&] { requireUtf8(text); });
    text.erase(0, text.starts_with(byteOrderMark) ? byteOrderMark.size() : 0);
    return text;
}

AtomicFile::AtomicFile(const Path& path) : path_(path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (fs::is_regular_file(status)) {
        // Replace what a link points to, not the link.
        const Path target = fs::is_symlink(fs::symlink_status(path, error)) ? fs::canonical(path, error) : Path();
        path_ = target.empty() ? path : target;
    }
    if (fs::is_regular_file(status) || !fs::exists(status)) {
        fs::create_directories(path_.parent_path(), error); // if this fails, opening says why
        temporary_ = temporaryBeside(path_);
    }
    file_ = openFile(temporary_.empty() ? path_ : temporary_, true);
    if (file_ == nullptr) {
        fail(lastError());
    }
}

AtomicFile::~AtomicFile() {
    if (file_ != nullptr) {
        std::fclose(file_);
    }
    abandon();
}

void AtomicFile::abandon() const {
    if (!temporary_.empty()) {
        std::error_code ignored;
        fs::remove(temporary_, ignored);
    }
}

void AtomicFile::write(std::string_view bytes) {
    size_ += bytes.size();
    if (!temporary_.empty() && size_ > fileSizeLimit()) {
        fail(fmt::format("File too large: the limit on file sizes is {} bytes (ulimit -f)", fileSizeLimit()));
    }
    if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) {
        fail(lastError());
    }
}

void AtomicFile::commit() {
    if (std::fclose(std::exchange(file_, nullptr)) != 0) {
        fail(lastError());
    }
    if (!temporary_.empty()) {
        std::error_code error;
        fs::rename(temporary_, path_, error);
        if (error) {
            fail(error.message());
        }
        temporary_.clear();
    }
}

void AtomicFile::fail(const std::string& reason) const {
    throw FormatError(fmt::format("{}: cannot be written: {}", path_.string(), reason));
}

void writeFile(const Path& path, std::string_view bytes) {
    AtomicFile file(path);
    file.write(bytes);
    file.commit();
}

std::string safeFileName(std::string_view name) {
    constexpr std::size_t maxLength = 120;
    std::string safe(name.substr(0, maxLength));
    for (char& letter : safe) {
        if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '_') {
            letter = '-';
        }
    }
    const bool isAscii = std::all_of(name.begin(), name.end(), [](unsigned char letter) { return letter < 128; });
    return isAscii && name.size() <= maxLength ? safe : fmt::format("{}-{:016x}", safe, hashOf(name));
}

} // namespace dmlref::format
