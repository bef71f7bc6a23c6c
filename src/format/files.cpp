#include "format/files.h"

#include <fmt/core.h>

#include <atomic>
#include <cctype>
#include <cerrno>
#include <chrono>
#include <memory>
#include <utility>

#ifdef _WIN32
#include <process.h>
#else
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
    if (!temporary_.empty()) {
        std::error_code ignored;
        fs::remove(temporary_, ignored);
    }
}

void AtomicFile::write(std::string_view bytes) {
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
    return safe;
}

} // namespace dmlref::format
