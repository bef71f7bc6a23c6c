#include "d3d12/shared/recording.h"

#include <array>
#include <utility>

namespace dmlref::d3d12 {

void Recorder::record(interop::Dispatch&& dispatch) {
    requireOpen();
    if (type_ != D3D12_COMMAND_LIST_TYPE_DIRECT && type_ != D3D12_COMMAND_LIST_TYPE_COMPUTE) {
        refuse("commandList", fmt::format("{}, of type {}", listIdentity_->describe(), describe(type_)),
               "a dispatch needs a DIRECT or COMPUTE list");
    }
    const interop::Work& work = *dispatch.work;
    if (work.monitor->isDebug()) {
        const auto& heap = dispatch.descriptors.heap;
        if (heap && heap != currentHeap_) {
            work.monitor->warn(
                com::Finding::DescriptorHeap,
                fmt::format(
                    "{} is bound through {}, but {} has {} set: call SetDescriptorHeaps after each Reset of the list",
                    work.identity->describe(), heap->identity->describe(), listIdentity_->describe(),
                    currentHeap_ ? currentHeap_->identity->describe() : "no descriptor heap"));
        }
    }
    recording_->hasVolatileWork |= !dispatch.bindings;
    prepareForDispatch();
    recording_->commands.emplace_back(std::move(dispatch));
}

void Recorder::open() {
    const size_t formerSize = recording_->commands.size();
    recording_ = std::make_shared<Recording>();
    recording_->commands.reserve(formerSize);
    currentHeap_.reset();
    isOpen_ = true;
    error_ = S_OK;
}

bool Recorder::close() noexcept {
    if (!isOpen_) {
        com::report("ID3D12GraphicsCommandList::Close", "the list is closed already");
    }
    return std::exchange(isOpen_, false);
}

void Recorder::requireClosed() const {
    if (isOpen_) {
        throw com::Error(E_FAIL, listIdentity_->describe() + " is open: Close it first");
    }
}

void Recorder::requireExecutable(D3D12_COMMAND_LIST_TYPE queueType) const {
    if (isOpen_) {
        refuse(listIdentity_->describe(), "open", "Close it before executing it");
    }
    if (FAILED(error_)) {
        refuse(listIdentity_->describe(), "invalid", "its Close returned {}", com::describe(error_));
    }
    if (type_ != queueType) {
        refuse(listIdentity_->describe(), "of type " + describe(type_), "the queue is {}", describe(queueType));
    }
}

void Recorder::command(const char* method, FunctionRef<void()> body) noexcept {
    const HRESULT code = com::guard(method, [&] {
        requireOpen();
        body();
    });
    if (isOpen_) {
        noteResult(code);
    }
}

void Recorder::noteResult(HRESULT code) noexcept {
    error_ = FAILED(error_) ? error_ : code;
}

void Recorder::requireOpen() const {
    if (!isOpen_) {
        refuse(listIdentity_->describe(), "closed", "Reset it before recording");
    }
}

void Recorder::appendBarrier(const D3D12_RESOURCE_BARRIER& barrier, FindBuffer findBuffer) {
    Barrier command{barrier.Type};
    ID3D12Resource* resource = nullptr;
    switch (barrier.Type) {
    case D3D12_RESOURCE_BARRIER_TYPE_TRANSITION:
        resource = &com::dereference(barrier.Transition.pResource, "Transition.pResource");
        command.before = barrier.Transition.StateBefore;
        command.after = barrier.Transition.StateAfter;
        break;
    case D3D12_RESOURCE_BARRIER_TYPE_UAV:
        resource = barrier.UAV.pResource;
        break;
    case D3D12_RESOURCE_BARRIER_TYPE_ALIASING:
        break;
    default:
        refuse("Type", static_cast<int>(barrier.Type), "it must be a D3D12_RESOURCE_BARRIER_TYPE");
    }
    if (resource != nullptr) {
        command.buffer = findBuffer(resource);
    }
    // A split barrier takes effect at its end.
    if ((command.buffer || resource == nullptr) && !(barrier.Flags & D3D12_RESOURCE_BARRIER_FLAG_BEGIN_ONLY)) {
        recording_->commands.emplace_back(std::move(command));
    }
}

std::string describe(D3D12_COMMAND_LIST_TYPE type) {
    constexpr std::array names{"DIRECT", "BUNDLE", "COMPUTE", "COPY", "VIDEO_DECODE", "VIDEO_PROCESS", "VIDEO_ENCODE"};
    const auto index = static_cast<size_t>(type);
    return index < names.size() ? names[index] : std::to_string(static_cast<int>(type));
}

std::string describe(const interop::Range& range, std::string_view user) {
    return range.index < 0 ? fmt::format("the {} of {}", range.role, user)
                           : fmt::format("{} {} of {}", range.role, range.index, user);
}

const char* verbOf(const interop::Range& range) {
    return range.use == interop::Use::Read ? "read" : "written";
}

} // namespace dmlref::d3d12
