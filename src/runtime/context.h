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

    bool isDebug() const noexcept override { return debug_.isOn; }
    bool looksFor(com::Finding finding) const { return debug_.isOn && !debug_.isSuppressed(finding); }
    void warn(com::Finding finding, std::string_view message) noexcept override;
    void fail(HRESULT reason, std::string_view message) noexcept override;
    /// The Direct3D 12 device was removed. Any mistake behind that has had its message.
    void followParent(HRESULT reason) noexcept;
    /// Inside a catch block: removes the device for that exception, which `method` of `object` met.
    void failWithCurrentException(const char* method, const com::Identity& object) noexcept;

private:
    /// False if it was removed before.
    bool remove(HRESULT reason) noexcept;

    Executor executor_;
    com::DebugSettings debug_;
    std::uint32_t featureLevel_;
    std::shared_ptr<Capture> capture_;
    std::atomic<HRESULT> removedReason_ = S_OK;
    std::atomic<bool> isMuted_ = false;
};

} // namespace dmlref::runtime
