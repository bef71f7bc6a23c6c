#include "com/errors.h"
#include "d3d12/debug/interfaces.h"

namespace dmlref::d3d12::debug {
namespace {

using com::Finding;

struct Subscribers {
    std::mutex mutex;
    std::vector<std::weak_ptr<Subscriber>> all;
};

Subscribers& subscribers() {
    static Subscribers& instance = *new Subscribers;
    return instance;
}

/// That of Direct3D 12's own message for the mistake, where it has one.
D3D12_MESSAGE_ID idOf(Finding finding) {
    switch (finding) {
    case Finding::ResourceState:
        return D3D12_MESSAGE_ID_INVALID_SUBRESOURCE_STATE;
    case Finding::DescriptorHeap:
        return D3D12_MESSAGE_ID_SET_DESCRIPTOR_HEAP_INVALID;
    case Finding::DescriptorsOverwritten:
        return D3D12_MESSAGE_ID_STATIC_DESCRIPTOR_INVALID_DESCRIPTOR_CHANGE;
    case Finding::ReleasedInUse:
        return D3D12_MESSAGE_ID_OBJECT_DELETED_WHILE_STILL_IN_USE;
    case Finding::AllocatorReset:
        return D3D12_MESSAGE_ID_COMMAND_ALLOCATOR_SYNC;
    case Finding::QueueRace:
        return D3D12_MESSAGE_ID_OBJECT_ACCESSED_WHILE_STILL_IN_USE;
    default:
        return D3D12_MESSAGE_ID_UNKNOWN;
    }
}

D3D12_MESSAGE_SEVERITY severityOf(const com::Message& message) {
    const bool worksOnGpus = message.finding == Finding::InPlace || message.finding == Finding::AliasedRead ||
                             message.finding == Finding::NotInitialized;
    return !message.isFault ? D3D12_MESSAGE_SEVERITY_INFO
           : worksOnGpus    ? D3D12_MESSAGE_SEVERITY_WARNING
                            : D3D12_MESSAGE_SEVERITY_ERROR;
}

class Forwarder final : public Subscriber {
public:
    explicit Forwarder(ID3D12InfoQueue* queue) : queue_(queue) {}

    bool take(const D3D12_MESSAGE& message) override {
        queue_->AddMessage(message.Category, message.Severity, message.ID, message.pDescription);
        return true;
    }

private:
    ComPtr<ID3D12InfoQueue> queue_;
};

} // namespace

void subscribe(const std::shared_ptr<Subscriber>& subscriber) {
    const std::lock_guard lock(subscribers().mutex);
    std::erase_if(subscribers().all, [](const auto& each) { return each.expired(); });
    subscribers().all.push_back(subscriber);
    com::setListener(broadcast);
}

bool broadcast(const com::Message& message) noexcept {
    bool isShown = true;
    try {
        std::unique_lock lock(subscribers().mutex);
        const auto all = subscribers().all;
        lock.unlock();
        const std::string text = fmt::format("dmlref: {}: {}", message.where, message.text);
        const D3D12_MESSAGE converted{
            message.finding ? D3D12_MESSAGE_CATEGORY_EXECUTION : D3D12_MESSAGE_CATEGORY_MISCELLANEOUS,
            severityOf(message), message.finding ? idOf(*message.finding) : D3D12_MESSAGE_ID_UNKNOWN, text.c_str(),
            text.size() + 1};
        for (const auto& each : all) {
            if (const auto subscriber = each.lock()) {
                isShown &= subscriber->take(converted);
            }
        }
    } catch (const std::bad_alloc&) {
        return true;
    }
    return isShown;
}

std::shared_ptr<Subscriber> forwardMessagesTo(ID3D12InfoQueue* queue) {
    auto forwarder = std::make_shared<Forwarder>(queue);
    subscribe(forwarder);
    return forwarder;
}

} // namespace dmlref::d3d12::debug
