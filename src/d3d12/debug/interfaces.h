// Direct3D 12's interfaces for debugging and for setting the runtime up.
#pragma once

#include "d3d12/debug/layer.h"

namespace dmlref::d3d12::debug {

// ---- configuration.cpp

/// What D3D12GetDebugInterface and D3D12GetInterface give for the host device.
HRESULT getConfiguration(REFIID iid, void** result) noexcept;

// ---- subscribers.cpp

/// Hears the messages of both libraries for as long as it lives. They are not told apart by device, since on a GPU
/// all devices of an adapter are one.
class Subscriber {
public:
    virtual ~Subscriber() = default;
    /// Returns whether the message is still to be shown.
    virtual bool take(const D3D12_MESSAGE& message) = 0;
};

void subscribe(const std::shared_ptr<Subscriber>& subscriber);
/// The com::Listener that feeds the subscribers.
bool broadcast(const com::Message& message) noexcept;
/// Adds our messages to the queue of a real device.
std::shared_ptr<Subscriber> forwardMessagesTo(ID3D12InfoQueue* queue);

// ---- info_queue.cpp

/// The state of a device's ID3D12InfoQueue.
class MessageStore;
std::shared_ptr<MessageStore> makeMessageStore();
ComPtr<IUnknown> makeInfoQueue(ID3D12Device* device, std::shared_ptr<MessageStore> store);

// ---- device_interfaces.cpp

/// Whether it is a version of ID3D12InfoQueue, ID3D12DebugDevice or ID3D12DeviceRemovedExtendedData.
bool isDeviceInterface(REFIID iid);
/// QueryInterface for those. As in Direct3D 12, a device has the first two only under the debug layer.
HRESULT queryDevice(ID3D12Device* device, const std::shared_ptr<Layer>& layer,
                    const std::shared_ptr<MessageStore>& store, REFIID iid, void** result) noexcept;

} // namespace dmlref::d3d12::debug
