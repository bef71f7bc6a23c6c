#include "runtime/context.h"

#include "com/errors.h"
#include "runtime/capture.h"

namespace dmlref::runtime {

Context::Context(const Options& options)
    : executor_(options.settings), debug_(options.debug), featureLevel_(options.featureLevel),
      capture_(options.capture.folder.empty() ? nullptr : Capture::open(options.capture)) {}

void Context::report(const char* where, const char* message) const noexcept {
    if (!isMuted_) {
        com::report(where, message);
    }
}

void Context::warn(com::Finding finding, std::string_view message) noexcept {
    debug_.reportFinding(finding, message, isMuted_);
}

bool Context::remove(HRESULT reason) noexcept {
    HRESULT none = S_OK;
    return removedReason_.compare_exchange_strong(none, reason);
}

void Context::fail(HRESULT reason, std::string_view message) noexcept {
    if (!remove(reason)) {
        return;
    }
    try {
        debug_.reportFault({"device removed", std::string(message).c_str()}, isMuted_);
    } catch (const std::bad_alloc&) {
        debug_.reportFault({"device removed", "out of memory"}, isMuted_);
    }
}

void Context::followParent(HRESULT reason) noexcept {
    if (remove(reason)) {
        report("device removed", "the Direct3D 12 device was removed");
    }
}

void Context::failWithCurrentException(const char* method, const com::Identity& object) noexcept {
    const com::Failure failure = com::currentFailure();
    try {
        fail(failure.code, fmt::format("{} of {}: {}", method, object.describe(), failure.message));
    } catch (const std::bad_alloc&) {
        fail(failure.code, failure.message);
    }
}

} // namespace dmlref::runtime
