#pragma once

#include "com/identity.h"
#include "com/platform.h"
#include "core/function_ref.h"

namespace dmlref::d3d12::debug {

/// As ID3D12Debug::EnableDebugLayer: for the devices that are created from now on.
void enableByDefault(bool isEnabled);

/// The debug layer of one Direct3D 12 device. Its children share it.
class Layer final : public com::Reporter {
public:
    /// Throws InvalidArgument for a bad environment variable.
    Layer();

    bool isOn() const { return isOn_; }
    void enable() { isOn_ = true; }
    bool looksFor(com::Finding finding) const { return isOn() && !settings_.isSuppressed(finding); }

    void warn(com::Finding finding, std::string_view text) noexcept override;
    /// For a removed device, whose work counts as done.
    void silence() { isSilenced_ = true; }
    /// As com::guard, for a method that no program calls just to see whether it fails. So a failure may be fatal.
    HRESULT guard(const char* method, FunctionRef<void()> body) const noexcept;

    /// Remembers a child of the device, if the layer is on.
    void adopt(const std::shared_ptr<com::Identity>& child);
    std::vector<std::shared_ptr<com::Identity>> livingChildren();

private:
    void forgetReleased();

    const com::DebugSettings settings_ = com::DebugSettings::fromEnvironment();
    std::atomic<bool> isOn_;
    std::atomic<bool> isSilenced_ = false;
    std::mutex mutex_;
    std::vector<std::weak_ptr<com::Identity>> children_;
};

} // namespace dmlref::d3d12::debug
