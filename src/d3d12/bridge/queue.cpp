// A queue whose calls reach the real one through a thread of its own. That thread is the one that waits for the GPU
// before each dispatch, so the program's calls return at once, even behind a Wait that it ends only later.
#include "d3d12/bridge/ferry.h"
#include "d3d12/bridge/objects.h"
#include "d3d12/shared/submission.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <thread>

namespace dmlref::d3d12::bridge {
namespace {

constexpr const char* executeMethod = "ID3D12CommandQueue::ExecuteCommandLists";

/// Runs tasks, which do not throw, in order on its own thread.
class Worker {
public:
    Worker() : thread_([state = state_] { state->serve(); }) {}

    ~Worker() {
        std::unique_lock lock(state_->mutex);
        state_->isClosing = true;
        state_->changed.notify_all();
        // A queue that waits for a fence that is never signalled must not hang its last Release.
        const bool isDone = state_->changed.wait_for(lock, std::chrono::seconds(1), [&] { return isIdle(); });
        lock.unlock();
        isDone ? thread_.join() : thread_.detach();
    }

    void post(std::function<void()> task) {
        const std::lock_guard lock(state_->mutex);
        state_->tasks.push_back(std::move(task));
        state_->changed.notify_all();
    }

    void waitUntilIdle() {
        std::unique_lock lock(state_->mutex);
        state_->changed.wait(lock, [&] { return isIdle(); });
    }

private:
    struct State {
        void serve() {
            std::unique_lock lock(mutex);
            while (changed.wait(lock, [&] { return isClosing || !tasks.empty(); }), !tasks.empty()) {
                auto task = std::move(tasks.front());
                lock.unlock();
                std::exchange(task, nullptr)();
                lock.lock();
                tasks.pop_front();
                changed.notify_all();
            }
        }

        std::mutex mutex;
        std::condition_variable changed;
        /// The first one stays here while it runs.
        std::deque<std::function<void()>> tasks;
        bool isClosing = false;
    };

    bool isIdle() const { return state_->tasks.empty(); }

    std::shared_ptr<State> state_ = std::make_shared<State>();
    std::thread thread_;
};

/// One ExecuteCommandLists call. It holds the resources of its dispatches, so that the worker never meets a dead one.
class Execution {
public:
    explicit Execution(std::vector<std::shared_ptr<const Recording>> recordings)
        : submission(recordings), recordings_(std::move(recordings)) {
        submission.forEach([&](const Command& command, const interop::Bindings* bindings) {
            if (const auto* piece = std::get_if<Piece>(&command)) {
                if (steps_.empty() || steps_.back().work != nullptr) {
                    steps_.emplace_back();
                }
                steps_.back().pieces.push_back(piece->list.Get());
            } else if (const auto* dispatch = std::get_if<interop::Dispatch>(&command)) {
                addDispatch(*dispatch, bindings);
            }
        });
        for (const auto& recording : recordings_) {
            ++recording->pendingSubmissions;
        }
    }

    ~Execution() {
        for (const auto& recording : recordings_) {
            --recording->pendingSubmissions;
        }
    }

    void run(ID3D12CommandQueue* queue, Ferry& ferry) const {
        for (const Step& step : steps_) {
            if (!step.pieces.empty()) {
                queue->ExecuteCommandLists(static_cast<UINT>(step.pieces.size()), step.pieces.data());
            }
            if (step.work != nullptr) {
                runDispatch(step, ferry);
            }
        }
        ferry.finish();
    }

    const Submission submission;

private:
    /// Real lists, and then the dispatch that follows them.
    struct Step {
        std::vector<ID3D12CommandList*> pieces;
        const interop::Work* work = nullptr;
        const interop::Bindings* bindings = nullptr;
        std::vector<ComPtr<ID3D12Resource>> resources;
    };

    void addDispatch(const interop::Dispatch& dispatch, const interop::Bindings* bindings) {
        std::vector<std::shared_ptr<void>> storage;
        if (!holdStorage(dispatch, bindings, storage)) {
            return;
        }
        Step& step = steps_.empty() || steps_.back().work != nullptr ? steps_.emplace_back() : steps_.back();
        step.work = dispatch.work.get();
        step.bindings = bindings;
        for (const auto& resource : storage) {
            step.resources.emplace_back(static_cast<ID3D12Resource*>(resource.get()));
        }
    }

    static void runDispatch(const Step& step, Ferry& ferry) {
        const interop::Status status = statusOf([&] { ferry.run(*step.work, *step.bindings, step.resources); });
        if (FAILED(status.code)) {
            step.work->monitor->fail(status.code, fmt::format("the bridge cannot move the data of {}: {}",
                                                              step.work->identity->describe(), status.message));
        }
    }

    std::vector<std::shared_ptr<const Recording>> recordings_;
    std::vector<Step> steps_;
};

class CommandQueue final : public Child<ID3D12CommandQueue, ID3D12Pageable> {
public:
    CommandQueue(const Parent& parent, ID3D12CommandQueue* real)
        : Child("command queue", parent.wrapper), real_(real), removedReason_(parent.removedReason),
          layer_(parent.layer), ferry_(std::make_shared<Ferry>(parent.real, real)) {}

    void STDMETHODCALLTYPE ExecuteCommandLists(UINT count, ID3D12CommandList* const* lists) noexcept override {
        removeOnFailure(*removedReason_, *layer_, executeMethod, [&] {
            std::vector<std::shared_ptr<const Recording>> recordings;
            for (ID3D12CommandList* list : arrayOf(lists, count, "ppCommandLists")) {
                recordings.push_back(recordingOf(list, realDesc().Type));
            }
            auto execution = std::make_shared<Execution>(std::move(recordings));
            const uint64_t number = ++submissionCount_;
            if (layer_->isOn()) {
                execution->submission.check(std::make_shared<com::Flight>(com::Flight{layer_, number, progress_}));
            }
            post(executeMethod, [execution = std::move(execution), real = real_, ferry = ferry_] {
                execution->run(real.Get(), *ferry);
            });
            // A task of its own: by then the execution has let go of its resources.
            worker_.post([progress = progress_, number] { *progress = std::max(progress->load(), number); });
        });
    }

    HRESULT STDMETHODCALLTYPE Signal(ID3D12Fence* fence, UINT64 value) noexcept override {
        return postFenceCall("ID3D12CommandQueue::Signal", &ID3D12CommandQueue::Signal, fence, value);
    }

    HRESULT STDMETHODCALLTYPE Wait(ID3D12Fence* fence, UINT64 value) noexcept override {
        return postFenceCall("ID3D12CommandQueue::Wait", &ID3D12CommandQueue::Wait, fence, value);
    }

    using Api = ID3D12CommandQueue;

    // clang-format off
    DMLREF_STRUCT_METHOD(D3D12_COMMAND_QUEUE_DESC, GetDesc, realDesc())

#define PASS_ON(Name, count) DMLREF_METHOD(Name, count) { return real_->Name(DMLREF_ARGUMENTS(count)); }
#define PASS_ON_IN_ORDER(Name, count) \
    DMLREF_METHOD(Name, count) { worker_.waitUntilIdle(); real_->Name(DMLREF_ARGUMENTS(count)); }
    PASS_ON(GetTimestampFrequency, 1) PASS_ON(GetClockCalibration, 2)
    PASS_ON(SetMarker, 3) PASS_ON(BeginEvent, 3) PASS_ON(EndEvent, 0)
    DMLREF_GPU_ONLY_QUEUE_METHODS(PASS_ON_IN_ORDER)

private:
        // clang-format on

        static void removeOnFailure(std::atomic<HRESULT>& reason, const debug::Layer& layer, const char* method,
                                    FunctionRef<void()> body) noexcept {
        const HRESULT code = layer.guard(method, body);
        HRESULT alive = S_OK;
        if (FAILED(code) && reason.compare_exchange_strong(alive, removalReasonFor(code))) {
            com::report(method, "the Direct3D 12 device is removed");
        }
    }

    D3D12_COMMAND_QUEUE_DESC realDesc() const {
        return DMLREF_STRUCT_CALL(D3D12_COMMAND_QUEUE_DESC, real_, GetDesc);
    }

    void post(const char* method, std::function<void()> task) {
        worker_.post([reason = removedReason_, layer = layer_, method, task = std::move(task)] {
            removeOnFailure(*reason, *layer, method, task);
        });
    }

    /// These go on after a removal, so that no thread waits for ever.
    HRESULT postFenceCall(const char* method, decltype(&ID3D12CommandQueue::Signal) call, ID3D12Fence* fence,
                          UINT64 value) noexcept {
        return com::guard(method, [&] {
            post(method, [real = real_, call, held = ComPtr<ID3D12Fence>(&com::dereference(fence, "pFence")), value] {
                com::check((real.Get()->*call)(held.Get(), value), "the real queue");
            });
        });
    }

    ComPtr<ID3D12CommandQueue> real_;
    std::shared_ptr<std::atomic<HRESULT>> removedReason_;
    std::shared_ptr<debug::Layer> layer_;
    std::shared_ptr<Ferry> ferry_;
    Progress progress_ = std::make_shared<std::atomic<uint64_t>>(0);
    std::atomic<uint64_t> submissionCount_ = 0;
    Worker worker_;
};

} // namespace

ComPtr<IUnknown> wrapCommandQueue(const Parent& parent, ID3D12CommandQueue* real) {
    return unknownOf(com::make<CommandQueue>(parent, real));
}

} // namespace dmlref::d3d12::bridge
