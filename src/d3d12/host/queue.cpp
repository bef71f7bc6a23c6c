// Queues and fences. There is no thread behind them: a queue's work runs inside the call that submits it or, if it is
// behind a Wait, inside the Signal that ends the wait.
#include "d3d12/host/objects.h"
#include "d3d12/host/platform.h"
#include "d3d12/host/watcher.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <optional>
#include <thread>

namespace dmlref::d3d12::host {
namespace {

constexpr const char* executeMethod = "ID3D12CommandQueue::ExecuteCommandLists";

class Fence final : public Child<ID3D12Fence1, ID3D12Fence, ID3D12Pageable> {
public:
    Fence(const Parent& parent, uint64_t value, D3D12_FENCE_FLAGS flags)
        : Child("fence", parent.device), timeline(parent.health->makeTimeline(value)), flags_(flags) {}

    UINT64 STDMETHODCALLTYPE GetCompletedValue() noexcept override {
        uint64_t value = timeline->value();
        com::guard("ID3D12Fence::GetCompletedValue", [&] { value = timeline->poll(); });
        return value;
    }

    HRESULT STDMETHODCALLTYPE SetEventOnCompletion(UINT64 value, HANDLE event) noexcept override {
        ID3D12Fence* fence = this;
        return com::guard("ID3D12Fence::SetEventOnCompletion", [&] {
            setEventOnCompletion({&fence, 1}, {&value, 1}, 1, event);
        });
    }

    HRESULT STDMETHODCALLTYPE Signal(UINT64 value) noexcept override {
        // A thread that this wakes may release the fence before the call returns.
        return com::guard("ID3D12Fence::Signal", [&] { std::shared_ptr(timeline)->signal(value); });
    }

    D3D12_FENCE_FLAGS STDMETHODCALLTYPE GetCreationFlags() noexcept override { return flags_; }

    const std::shared_ptr<Timeline> timeline;

private:
    D3D12_FENCE_FLAGS flags_;
};

/// Runs the commands of a submission, reusing its vectors from one to the next.
class Executor {
public:
    /// `watcher` is null without the debug layer.
    explicit Executor(Watcher* watcher) : watcher_(watcher) {}

    void run(const Command& command, const interop::Bindings* bindings) {
        if (const auto* dispatch = std::get_if<interop::Dispatch>(&command)) {
            if (holdStorage(*dispatch, bindings, storage_)) {
                data_.resize(storage_.size());
                for (size_t i = 0; i < data_.size(); ++i) {
                    data_[i] = firstByte(storage_[i], bindings->ranges[i]);
                }
                if (watcher_ != nullptr) {
                    watcher_->beforeDispatch(*dispatch->work, *bindings);
                }
                dispatch->work->run(*bindings, data_);
                if (watcher_ != nullptr) {
                    watcher_->afterDispatch(*bindings);
                }
            }
            storage_.clear();
        } else if (const auto* transfer = std::get_if<Transfer>(&command)) {
            const auto destination = hold(transfer->destination, transfer->method);
            const auto source = hold(transfer->source, transfer->method);
            if (watcher_ != nullptr) {
                watcher_->beforeTransfer(*transfer);
            }
            transfer->run(firstByte(destination, transfer->destination), firstByte(source, transfer->source));
        }
    }

private:
    static std::byte* firstByte(const std::shared_ptr<void>& storage, const interop::Range& range) {
        return storage ? static_cast<std::byte*>(storage.get()) + range.offset : nullptr;
    }

    static std::shared_ptr<void> hold(const interop::Range& range, const char* method) {
        if (!range.buffer) {
            return nullptr;
        }
        auto storage = range.buffer->storage.lock();
        if (!storage || range.buffer->identity->isReleased()) {
            refuse(fmt::format("the {} of {}", range.role, method), range.buffer->identity->describe(),
                   "it was released before the command ran, and a command list keeps no resource alive");
        }
        return storage;
    }

    Watcher* watcher_;
    std::vector<std::shared_ptr<void>> storage_;
    std::vector<std::byte*> data_;
};

/// The steps of a queue, in order. At most one thread at a time is running them.
class Schedule : public std::enable_shared_from_this<Schedule> {
public:
    struct Execute {
        Submission submission;
        /// Null without the debug layer.
        std::shared_ptr<com::Flight> flight;
    };
    struct Signal {
        std::shared_ptr<Timeline> fence;
        uint64_t value;
    };
    struct Wait : Signal {};
    using Step = std::variant<Execute, Signal, Wait>;

    explicit Schedule(const Parent& parent) : health_(parent.health), layer_(parent.layer) {}

    void submit(Submission submission) {
        if (!layer_->isOn()) {
            append(Execute{std::move(submission), nullptr});
            return;
        }
        // Flights are numbered in the order in which they will run, whichever threads submit them.
        std::unique_lock lock(mutex_);
        const auto flight = std::make_shared<com::Flight>(com::Flight{layer_, ++flightCount_, progress_->landed()});
        submission.check(flight);
        append(Execute{std::move(submission), flight}, std::move(lock));
    }

    void append(Step step) { append(std::move(step), std::unique_lock(mutex_)); }

private:
    void append(Step step, std::unique_lock<std::mutex> lock) {
        steps_.push_back(std::make_unique<Step>(std::move(step)));
        if (!std::exchange(isBusy_, true)) {
            lock.unlock();
            proceed();
        }
    }

    std::unique_ptr<const Step> takeNext() {
        const std::lock_guard lock(mutex_);
        if (steps_.empty()) {
            isBusy_ = false;
            return nullptr;
        }
        auto step = std::move(steps_.front());
        steps_.pop_front();
        return step;
    }

    void proceed() {
        // A thread that a Signal step wakes may release the queue.
        const auto self = shared_from_this();
        while (const auto step = takeNext()) {
            if (const auto* execute = std::get_if<Execute>(&*step)) {
                run(*execute);
            } else if (const auto* signal = std::get_if<Signal>(&*step)) {
                signal->fence->signal(signal->value, clock_);
            } else if (!passOrSuspend(std::get<Wait>(*step))) {
                return;
            }
        }
    }

    void run(const Execute& step) {
        health_->removeOnFailure(executeMethod, [&] {
            std::optional<Watcher> watcher;
            if (step.flight) {
                clock_[progress_] = step.flight->number;
                watcher.emplace(step.flight, *progress_, clock_);
            }
            Executor executor(watcher ? &*watcher : nullptr);
            step.submission.forEach(
                [&](const Command& each, const interop::Bindings* bound) { executor.run(each, bound); });
        });
    }

    /// False if the fence is not there yet. The queue then stays busy, and the fence resumes it.
    bool passOrSuspend(const Wait& wait) {
        if (wait.fence->value() >= wait.value) {
            advance(clock_, wait.fence->clockAt(wait.value));
            return true;
        }
        wait.fence->whenReached(wait.value, [weak = weak_from_this(), fence = wait.fence.get(), value = wait.value] {
            if (const auto self = weak.lock()) {
                advance(self->clock_, fence->clockAt(value));
                self->proceed();
            }
        });
        return false;
    }

    std::shared_ptr<Health> health_;
    std::shared_ptr<debug::Layer> layer_;
    const std::shared_ptr<QueueProgress> progress_ = std::make_shared<QueueProgress>();
    std::mutex mutex_;
    uint64_t flightCount_ = 0;
    std::deque<std::unique_ptr<const Step>> steps_;
    bool isBusy_ = false;
    /// What has come before the next step. Only the thread that runs the steps touches it.
    Clock clock_;
};

class CommandQueue final : public Child<ID3D12CommandQueue, ID3D12Pageable> {
public:
    CommandQueue(const Parent& parent, const D3D12_COMMAND_QUEUE_DESC& desc)
        : Child("command queue", parent.device), desc_(desc), health_(parent.health),
          schedule_(std::make_shared<Schedule>(parent)) {}

    void STDMETHODCALLTYPE ExecuteCommandLists(UINT count, ID3D12CommandList* const* lists) noexcept override {
        health_->removeOnFailure(executeMethod, [&] {
            std::vector<std::shared_ptr<const Recording>> recordings;
            for (ID3D12CommandList* list : arrayOf(lists, count, "ppCommandLists")) {
                recordings.push_back(recordingOf(list, desc_.Type));
            }
            schedule_->submit(Submission(std::move(recordings)));
        });
    }

    HRESULT STDMETHODCALLTYPE Signal(ID3D12Fence* fence, UINT64 value) noexcept override {
        return com::guard("ID3D12CommandQueue::Signal", [&] { schedule_->append(stepFor(fence, value)); });
    }

    HRESULT STDMETHODCALLTYPE Wait(ID3D12Fence* fence, UINT64 value) noexcept override {
        return com::guard("ID3D12CommandQueue::Wait",
                          [&] { schedule_->append(Schedule::Wait{stepFor(fence, value)}); });
    }

    HRESULT STDMETHODCALLTYPE GetTimestampFrequency(UINT64* frequency) noexcept override {
        return com::guard("ID3D12CommandQueue::GetTimestampFrequency",
                          [&] { com::dereference(frequency, "pFrequency") = std::nano::den; });
    }

    HRESULT STDMETHODCALLTYPE GetClockCalibration(UINT64* gpu, UINT64* cpu) noexcept override {
        return com::guard("ID3D12CommandQueue::GetClockCalibration", [&] {
            com::dereference(gpu, "pGpuTimestamp") = timestamp();
            com::dereference(cpu, "pCpuTimestamp") = performanceCounter();
        });
    }

    DMLREF_STRUCT_METHOD(D3D12_COMMAND_QUEUE_DESC, GetDesc, desc_)

    using Api = ID3D12CommandQueue;

    // Notes for a profiler.
    DMLREF_METHOD(SetMarker, 3) {}
    DMLREF_METHOD(BeginEvent, 3) {}
    DMLREF_METHOD(EndEvent, 0) {}

    // clang-format off
#define REFUSE(Name, count) \
    DMLREF_METHOD(Name, count) { health_->removeOnFailure("ID3D12CommandQueue::" #Name, [] { refuseGpuOnly(); }); }
    DMLREF_GPU_ONLY_QUEUE_METHODS(REFUSE)
#undef REFUSE

private:
    // clang-format on
    Schedule::Signal stepFor(ID3D12Fence* fence, uint64_t value) const {
        health_->requireAlive();
        return {ours<Fence>(fence, "pFence").timeline, value};
    }

    D3D12_COMMAND_QUEUE_DESC desc_;
    std::shared_ptr<Health> health_;
    std::shared_ptr<Schedule> schedule_;
};

/// Counts fences down to the moment when an event is set, or a blocked thread goes on.
class Countdown {
public:
    Countdown(size_t needed, HANDLE event) : left_(needed) {
        if (event != nullptr) {
            event_.emplace(event);
        }
    }

    /// The fence has reached the value.
    void arrive(Timeline& fence, uint64_t value) {
        const std::lock_guard lock(mutex_);
        if (left_ == 0) {
            return;
        }
        fence.observe(value);
        if (--left_ == 0 && event_ && !event_->set()) {
            com::report("SetEventOnCompletion", "hEvent is not a valid event (on Linux, an eventfd)");
        }
        changed_.notify_all();
    }

    void wait() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return left_ == 0; });
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    size_t left_;
    std::optional<Event> event_;
};

/// Nobody can see whether a program waits for its event. So the work takes a moment, as on a GPU, and a program that
/// goes on without waiting meets it in flight.
void arriveLate(std::shared_ptr<Countdown> countdown, std::shared_ptr<Timeline> fence, uint64_t value) {
    std::thread([countdown = std::move(countdown), fence = std::move(fence), value] {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        com::guard("SetEventOnCompletion", [&] { countdown->arrive(*fence, value); });
    }).detach();
}

} // namespace

uint64_t timestamp() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

ComPtr<IUnknown> createCommandQueue(const Parent& parent, const D3D12_COMMAND_QUEUE_DESC& desc) {
    validateListType(desc.Type);
    return unknownOf(com::make<CommandQueue>(parent, desc));
}

ComPtr<IUnknown> createFence(const Parent& parent, uint64_t value, D3D12_FENCE_FLAGS flags) {
    if (flags & (D3D12_FENCE_FLAG_SHARED | D3D12_FENCE_FLAG_SHARED_CROSS_ADAPTER)) {
        refuseGpuOnly("a shared fence");
    }
    return unknownOf(com::make<Fence>(parent, value, flags));
}

void setEventOnCompletion(std::span<ID3D12Fence* const> fences, std::span<const UINT64> values, size_t needed,
                          HANDLE event) {
    std::vector<Timeline*> timelines;
    for (ID3D12Fence* fence : fences) {
        timelines.push_back(ours<Fence>(fence, "a fence").timeline.get());
    }
    const auto countdown = std::make_shared<Countdown>(needed, event);
    for (size_t i = 0; i < timelines.size(); ++i) {
        timelines[i]->whenReached(values[i], [countdown, timeline = timelines[i], value = values[i], event] {
            if (event == nullptr || hasLanded(timeline->clockAt(value))) {
                countdown->arrive(*timeline, value);
            } else {
                arriveLate(countdown, timeline->shared_from_this(), value);
            }
        });
    }
    if (event == nullptr) {
        countdown->wait();
    }
}

} // namespace dmlref::d3d12::host
