#include "d3d12/debug/layer.h"

#include "com/errors.h"

namespace dmlref::d3d12::debug {
namespace {

std::atomic<bool> isEnabledByDefault = false;

} // namespace

void enableByDefault(bool isEnabled) {
    isEnabledByDefault = isEnabled;
}

Layer::Layer() : isOn_(settings_.isOn || isEnabledByDefault) {}

void Layer::warn(com::Finding finding, std::string_view text) noexcept {
    if (!isSilenced_) {
        settings_.reportFinding(finding, text);
    }
}

HRESULT Layer::guard(const char* method, FunctionRef<void()> body) const noexcept {
    try {
        body();
        return S_OK;
    } catch (...) {
        const com::Failure failure = com::currentFailure();
        settings_.reportFault({method, failure.message});
        return failure.code;
    }
}

void Layer::adopt(const std::shared_ptr<com::Identity>& child) {
    if (isOn()) {
        const std::lock_guard lock(mutex_);
        if (children_.size() == children_.capacity()) {
            forgetReleased();
            children_.reserve(2 * children_.size());
        }
        children_.push_back(child);
    }
}

std::vector<std::shared_ptr<com::Identity>> Layer::livingChildren() {
    const std::lock_guard lock(mutex_);
    forgetReleased();
    std::vector<std::shared_ptr<com::Identity>> living;
    for (const auto& child : children_) {
        if (auto identity = child.lock()) {
            living.push_back(std::move(identity));
        }
    }
    return living;
}

void Layer::forgetReleased() {
    std::erase_if(children_, [](const auto& child) {
        const auto identity = child.lock();
        return !identity || identity->isReleased();
    });
}

} // namespace dmlref::d3d12::debug
