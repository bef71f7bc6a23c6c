#pragma once

#include "core/parallel.h"
#include "interop/work.h"
#include "runtime/options.h"

namespace dmlref::runtime {

class Capture;

/// The part of a device that recorded work needs. It holds no COM reference, so it may outlive the device.
class Context final : public interop::Monitor {
public:
    explicit Context(const Options& options);

    const Executor& executor() const { return executor_; }
    std::uint32_t featureLevel() const { return featureLevel_; }
    /// Null unless DMLREF_CAPTURE is set.
    Capture* capture() const { return capture_.get(); }
    /// S_OK until the device is removed.
    HRESULT removedReason() const { return removedReason_; }

    void mute(bool isMuted) { isMuted_ = isMuted; }
    void report(const char* where, const char* message) const noexcept;

    bool isDebug() const noexcept override { return debugLayer_ != DebugLayer::Off; }
    void warn(std::string_view message) noexcept override;
    void fail(HRESULT reason, std::string_view message) noexcept override;
    /// Inside a catch block: removes the device for that exception, which `method` of `object` met.
    void failWithCurrentException(const char* method, const com::Identity& object) noexcept;

private:
    void report(const char* where, std::string_view message) const noexcept;

    Executor executor_;
    DebugLayer debugLayer_;
    std::uint32_t featureLevel_;
    std::shared_ptr<Capture> capture_;
    std::atomic<HRESULT> removedReason_ = S_OK;
    std::atomic<bool> isMuted_ = false;
};

} // namespace dmlref::runtime
