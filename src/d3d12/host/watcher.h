#pragma once

#include "d3d12/host/memory.h"
#include "d3d12/host/progress.h"
#include "d3d12/shared/recording.h"

#include <unordered_set>

namespace dmlref::d3d12::host {

/// Follows the commands of one submission as they run, for the mistakes that reach past it: races with other queues
/// and with the CPU, and reads of memory that holds nothing. A command's buffers must be alive.
class Watcher {
public:
    /// `before` is what the queue has waited for.
    Watcher(std::shared_ptr<com::Flight> flight, QueueProgress& progress, const Clock& before);
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;
    ~Watcher();

    void beforeTransfer(const Transfer& transfer);
    void beforeDispatch(const interop::Work& work, const interop::Bindings& bindings);
    void afterDispatch(const interop::Bindings& bindings);

private:
    struct Gap {
        Interval interval;
        Contents reason;
    };

    /// Checks the access against those of other queues, and makes the bytes ready for it.
    Memory& begin(const Access& access);
    bool comesBefore(const Access& earlier) const;
    /// Returns the parts of the range that hold nothing, in order.
    std::vector<Gap> read(const SharedAccess& access);
    void write(const SharedAccess& access);
    void reportGap(const Access& access, const Gap& gap) const;

    std::shared_ptr<com::Flight> flight_;
    QueueProgress& progress_;
    const Clock& before_;
    std::unordered_set<std::shared_ptr<Memory>> memories_;
};

} // namespace dmlref::d3d12::host
