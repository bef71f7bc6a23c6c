#pragma once

#include "core/dims.h"
#include "core/function_ref.h"
#include "core/settings.h"

#include <memory>

namespace dmlref {

class ScratchPool;

/// The threads, settings and spare memory of a device. Several threads may call run at once.
class Executor {
public:
    explicit Executor(const Settings& settings = {});
    ~Executor();

    /// With `threads` resolved to a number.
    const Settings& settings() const { return settings_; }

    /// Runs `work` on the calling thread, with this executor current and with IEEE 754's default rounding and
    /// denormal modes, whatever the caller's are.
    void run(FunctionRef<void()> work) const;

private:
    friend void parallelFor(Index, Index, FunctionRef<void(Index, Index)>);
    friend ScratchPool* currentScratchPool();
    struct Threads;
    Settings settings_;
    std::unique_ptr<Threads> threads_;
    std::unique_ptr<ScratchPool> scratchPool_;
};

/// Those of the current executor; outside any, one thread and the defaults.
const Settings& currentSettings();

/// That of the current executor; outside any, null.
ScratchPool* currentScratchPool();

/// Calls `body(begin, end)` on ranges that cover [0, count), on the current executor's threads. `costPerItem`, in
/// elements touched, keeps small jobs on the calling thread. The ranges depend on the thread count, so a result must
/// not depend on them: let each item compute its outputs alone, in a fixed order.
void parallelFor(Index count, Index costPerItem, FunctionRef<void(Index begin, Index end)> body);

/// parallelFor, one item at a time.
template <typename Body>
void parallelForEach(Index count, Index costPerItem, const Body& body) {
    parallelFor(count, costPerItem, [&](Index begin, Index end) {
        for (Index item = begin; item < end; ++item) {
            body(item);
        }
    });
}

/// parallelFor over all coordinates within `sizes`: `body(const Dims& coordinates)`.
template <typename Body>
void parallelForEach(const Dims& sizes, Index costPerItem, const Body& body) {
    parallelFor(sizes.product(), costPerItem, [&](Index begin, Index end) {
        Dims coordinates = coordinatesOf(begin, sizes);
        for (Index item = begin; item < end; ++item, advance(coordinates, sizes)) {
            body(static_cast<const Dims&>(coordinates));
        }
    });
}

} // namespace dmlref
