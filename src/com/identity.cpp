#include "com/identity.h"

#include "com/errors.h"

#include <filesystem>
#include <utility>

namespace dmlref::com {

std::string Identity::describe() const {
    const std::lock_guard lock(mutex_);
    const std::string text =
        name_.empty() ? fmt::format("unnamed {} {}", kind_, address_) : fmt::format("{} \"{}\"", kind_, name_);
    return detail_.empty() ? text : fmt::format("{} ({})", text, detail_);
}

std::string Identity::name() const {
    const std::lock_guard lock(mutex_);
    return name_;
}

void Identity::setName(std::string name) {
    const std::lock_guard lock(mutex_);
    name_ = std::move(name);
}

void Identity::setDetail(std::string detail) {
    const std::lock_guard lock(mutex_);
    detail_ = std::move(detail);
}

void Identity::release() noexcept {
    isReleased_ = true;
    if (const auto flight = takeFlight()) {
        guard("Release", [&] {
            flight->reporter->warn(Finding::ReleasedInUse,
                                   describe() + " was released while in use: wait on a fence for the command list "
                                                "that uses it, and release it afterwards");
        });
    }
}

void Identity::markInUse(const std::shared_ptr<Flight>& flight) {
    const std::lock_guard lock(mutex_);
    std::erase_if(flights_, [&](const auto& other) { return other->hasLanded() || other->sharesQueueWith(*flight); });
    flights_.push_back(flight);
}

std::shared_ptr<Flight> Identity::takeFlight() {
    const std::lock_guard lock(mutex_);
    std::erase_if(flights_, [](const auto& flight) { return flight->hasLanded(); });
    const auto flights = std::exchange(flights_, {});
    return flights.empty() ? nullptr : flights.back();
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
