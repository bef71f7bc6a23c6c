// What a command list holds, on the host device and over the bridge.
#pragma once

#include "core/function_ref.h"
#include "interop/device.h"

#include <functional>
#include <variant>

namespace dmlref::d3d12 {

/// A copy, a clear or a query.
struct Transfer {
    const char* method = "";
    /// Either may lack a buffer.
    interop::Range destination;
    interop::Range source;
    /// Empty over the bridge, where the real device does the work and only the debug layer reads the rest.
    std::function<void(std::byte* destination, const std::byte* source)> run;
    D3D12_RESOURCE_STATES destinationState = D3D12_RESOURCE_STATE_COPY_DEST;
};

struct Barrier {
    D3D12_RESOURCE_BARRIER_TYPE type = D3D12_RESOURCE_BARRIER_TYPE_UAV;
    /// Null stands for every buffer.
    std::shared_ptr<const interop::Buffer> buffer;
    D3D12_RESOURCE_STATES before = D3D12_RESOURCE_STATE_COMMON;
    D3D12_RESOURCE_STATES after = D3D12_RESOURCE_STATE_COMMON;
};

/// Over the bridge: a real list with the program's own commands between two dispatches.
struct Piece {
    ComPtr<ID3D12GraphicsCommandList> list;
};

using Command = std::variant<interop::Dispatch, Transfer, Barrier, Piece>;

/// The commands between a Reset and a Close. Submissions share it, so the list can be reset while they wait.
struct Recording {
    std::vector<Command> commands;
    /// Null over the bridge, where allocators are the real device's.
    std::shared_ptr<com::Identity> allocator;
    bool hasVolatileWork = false;
    /// Over the bridge: how many submissions have yet to finish with the pieces.
    mutable std::atomic<int> pendingSubmissions = 0;
};

/// The part of a command list that libdirectml records into.
class Recorder {
public:
    virtual ~Recorder() = default;

    /// As interop::Device::record.
    void record(interop::Dispatch&& dispatch);

protected:
    using FindBuffer = std::shared_ptr<const interop::Buffer> (*)(ID3D12Resource*);

    Recorder(D3D12_COMMAND_LIST_TYPE type, std::shared_ptr<com::Identity> identity)
        : type_(type), listIdentity_(std::move(identity)) {}

    /// Runs before a dispatch is appended.
    virtual void prepareForDispatch() {}

    void open();
    /// False, with a message, if the list was closed already.
    bool close() noexcept;
    void requireClosed() const;
    void requireExecutable(D3D12_COMMAND_LIST_TYPE queueType) const;

    /// Runs the body of a method that records. A failure is reported at once, and makes Close fail.
    void command(const char* method, FunctionRef<void()> body) noexcept;
    void noteResult(HRESULT code) noexcept;
    /// `findBuffer` returns null for a resource that is not followed. Throws InvalidArgument for a malformed barrier.
    void appendBarrier(const D3D12_RESOURCE_BARRIER& barrier, FindBuffer findBuffer);

    const D3D12_COMMAND_LIST_TYPE type_;
    bool isOpen_ = false;
    /// The first failure since the list was opened.
    HRESULT error_ = S_OK;
    std::shared_ptr<Recording> recording_ = std::make_shared<Recording>();
    /// The CBV_SRV_UAV heap of the last SetDescriptorHeaps.
    std::shared_ptr<interop::DescriptorHeap> currentHeap_;

private:
    void requireOpen() const;

    std::shared_ptr<com::Identity> listIdentity_;
};

/// Runs `body` for libdirectml, which reports what it throws.
template <typename Body>
interop::Status statusOf(const Body& body) noexcept {
    try {
        body();
        return {};
    } catch (...) {
        const com::Failure failure = com::currentFailure();
        return {failure.code, failure.message};
    }
}

/// As in "DIRECT".
std::string describe(D3D12_COMMAND_LIST_TYPE type);
/// As in `input 1 of operator "add"`, or `the source of CopyResource`.
std::string describe(const interop::Range& range, std::string_view user);
/// "read" or "written".
const char* verbOf(const interop::Range& range);

} // namespace dmlref::d3d12
