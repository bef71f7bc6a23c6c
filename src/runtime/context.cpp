#include "runtime/context.h"

#include "com/errors.h"
#include "runtime/capture.h"
#include "runtime/messages.h"

namespace dmlref::runtime {

Context::Context(const Options& options)
    : executor_(options.settings), debugLayer_(options.debugLayer), featureLevel_(options.featureLevel),
      capture_(options.captureFolder.empty() ? nullptr
                                             : Capture::open(options.captureFolder, options.captureLimitBytes)) {}

void Context::report(const char* where, const char* message) const noexcept {
    if (!isMuted_) {
        deliver(where, message);
    }
}

void Context::report(const char* where, std::string_view message) const noexcept {
    try {
        report(where, std::string(message).c_str());
    } catch (const std::bad_alloc&) {
        report(where, "out of memory");
    }
}

void Context::warn(std::string_view message) noexcept {
    report("debug layer", message);
    if (debugLayer_ == DebugLayer::Fatal) {
        fail(E_INVALIDARG, "DMLREF_DEBUG is fatal, and the debug layer has found a fault");
    }
}

void Context::fail(HRESULT reason, std::string_view message) noexcept {
    HRESULT none = S_OK;
    if (removedReason_.compare_exchange_strong(none, reason)) {
        report("device removed", message);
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
