#include "com/identity.h"

#include "com/errors.h"

#include <filesystem>

namespace dmlref::com {

std::string Identity::describe() const {
    const std::string text = name();
    return text.empty() ? fmt::format("unnamed {} {}", kind_, address_) : fmt::format("{} \"{}\"", kind_, text);
}

std::string Identity::name() const {
    const std::lock_guard lock(mutex_);
    return name_;
}

void Identity::setName(std::string name) {
    const std::lock_guard lock(mutex_);
    name_ = std::move(name);
}

void Identity::release() noexcept {
    isReleased_ = true;
    std::function<void(const Identity&)> callback;
    {
        const std::lock_guard lock(mutex_);
        callback.swap(onRelease_);
    }
    if (callback) {
        guard("Release", [&] { callback(*this); });
    }
}

void Identity::onRelease(std::function<void(const Identity&)> callback) {
    const std::lock_guard lock(mutex_);
    onRelease_.swap(callback);
}

std::string toUtf8(std::wstring_view text) {
    // A path converts between the Unicode encodings whatever the locale is; from wchar_t it would consult the locale.
    using Unicode = std::conditional_t<sizeof(wchar_t) == 2, std::u16string, std::u32string>;
    try {
        const std::u8string bytes = std::filesystem::path(Unicode(text.begin(), text.end())).u8string();
        return {bytes.begin(), bytes.end()};
    } catch (const std::filesystem::filesystem_error&) {
        return "(invalid Unicode)";
    }
}

} // namespace dmlref::com
