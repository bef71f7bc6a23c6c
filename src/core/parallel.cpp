#include "core/parallel.h"

#include "core/processor.h"
#include "core/scratch_pool.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <optional>
#include <utility>
#include <vector>

namespace dmlref {
namespace {

/// About what it costs to hand work to another thread, in elements touched.
constexpr Index leastTaskCost = 1 << 14;

/// Enough tasks to even out threads that start late or run slowly.
constexpr Index tasksPerThread = 8;

thread_local const Executor* currentExecutor = nullptr;

class DefaultFloatModes {
#ifdef DMLREF_X86_64
    // Much quicker than fegetenv, which also saves the x87 state that no kernel uses.
    static constexpr unsigned defaultControl = 0x1f80;
    static constexpr unsigned statusFlags = 0x3f;
    unsigned saved_ = _mm_getcsr();

public:
    DefaultFloatModes() {
        if ((saved_ & ~statusFlags) != defaultControl) {
            _mm_setcsr(defaultControl);
        }
    }
    ~DefaultFloatModes() {
        if ((saved_ & ~statusFlags) != defaultControl) {
            _mm_setcsr(saved_);
        }
    }
#else
    std::fenv_t saved_;

public:
    DefaultFloatModes() {
        std::fegetenv(&saved_);
        std::fesetenv(FE_DFL_ENV);
    }
    ~DefaultFloatModes() {
        std::fesetenv(&saved_);
    }
#endif
};

/// The tasks that one thread starts with. From one loop to the next it then tends to work on the same part of a tensor,
/// which is still in its cache.
struct alignas(64) Share {
    std::atomic<Index> next;
    Index end;

    /// Takes half of what is left, again and again, so that there are few calls and others can help to the end.
    void drain(FunctionRef<void(Index, Index)> body) {
        for (Index first = next.load(std::memory_order_relaxed); first < end;) {
            const Index last = first + ceilDivide(end - first, 2);
            if (next.compare_exchange_weak(first, last, std::memory_order_relaxed)) {
                body(first, last);
                first = next.load(std::memory_order_relaxed);
            }
        }
    }
};

} // namespace

struct Executor::Threads {
    // oneTBB starts more threads than there are cores only when both of these ask for them.
    std::optional<tbb::global_control> oversubscription;
    tbb::task_arena arena;

    explicit Threads(int count) : arena(count) {
        if (count > tbb::info::default_concurrency()) {
            oversubscription.emplace(tbb::global_control::max_allowed_parallelism, count);
        }
    }
};

Executor::Executor(const Settings& settings) : settings_(settings) {
    if (settings_.threads == 0) {
        settings_.threads = tbb::info::default_concurrency();
    }
    if (settings_.threads > 1) {
        threads_ = std::make_unique<Threads>(settings_.threads);
    }
    scratchPool_ = std::make_unique<ScratchPool>(settings_.threads);
}

Executor::~Executor() = default;

void Executor::run(FunctionRef<void()> work) const {
    struct Restore {
        const Executor* outer;
        ~Restore() { currentExecutor = outer; }
    };
    const Restore restore{std::exchange(currentExecutor, this)};
    const DefaultFloatModes modes;
    work();
}

const Settings& currentSettings() {
    static constexpr Settings defaults{.threads = 1};
    return currentExecutor == nullptr ? defaults : currentExecutor->settings();
}

ScratchPool* currentScratchPool() {
    return currentExecutor == nullptr ? nullptr : currentExecutor->scratchPool_.get();
}

void parallelFor(Index count, Index costPerItem, FunctionRef<void(Index, Index)> body) {
    if (count <= 0) {
        return;
    }
    const Executor* executor = currentExecutor;
    const double cost = static_cast<double>(count) * static_cast<double>(costPerItem);
    if (count == 1 || cost < 2 * leastTaskCost || executor == nullptr || !executor->threads_) {
        return body(0, count);
    }
    const Index mostTasks = std::min(count, executor->settings().threads * tasksPerThread);
    const auto tasks = static_cast<Index>(std::min(cost / leastTaskCost, static_cast<double>(mostTasks)));
    const auto startOf = [&](Index task) { return count / tasks * task + std::min(task, count % tasks); };
    const Index threads = std::min<Index>(tasks, executor->settings().threads);
    std::vector<Share> shares(threads);
    for (Index thread = 0; thread < threads; ++thread) {
        shares[thread].next.store(tasks * thread / threads, std::memory_order_relaxed);
        shares[thread].end = tasks * (thread + 1) / threads;
    }
    const auto work = [&](Index thread) {
        for (Index i = 0; i < threads; ++i) {
            shares[(thread + i) % threads].drain([&](Index first, Index last) { body(startOf(first), startOf(last)); });
        }
    };
    executor->threads_->arena.execute([&] {
        tbb::parallel_for(
            tbb::blocked_range<Index>(0, threads),
            [&](const tbb::blocked_range<Index>& range) { executor->run([&] { work(range.begin()); }); },
            tbb::simple_partitioner());
    });
}

} // namespace dmlref
