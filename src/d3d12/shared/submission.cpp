#include "d3d12/shared/submission.h"

#include "d3d12/shared/hazards.h"

#include <algorithm>

namespace dmlref::d3d12 {
namespace {

using interop::Bindings;
using interop::Dispatch;
using interop::Flight;

/// Warns if the object is released before the flight lands.
void watch(com::Identity& identity, const std::shared_ptr<Flight>& flight) {
    identity.onRelease([flight](const com::Identity& released) {
        if (!flight->hasLanded()) {
            flight->monitor->warn(fmt::format("{} was released while in use: wait on a fence for the command list "
                                              "that uses it, and release it afterwards",
                                              released.describe()));
        }
    });
}

void watchOrWarn(com::Identity& identity, const interop::Work& work, const std::shared_ptr<Flight>& flight) {
    if (identity.isReleased()) {
        work.monitor->warn(fmt::format("{} was released before the dispatch of {} was executed: a command list holds "
                                       "no references",
                                       identity.describe(), work.identity->describe()));
    } else {
        watch(identity, flight);
    }
}

void checkLifetimes(const Dispatch& dispatch, const Bindings& bindings, const std::shared_ptr<Flight>& flight) {
    const interop::Work& work = *dispatch.work;
    watchOrWarn(*work.identity, work, flight);
    bool bindsAnything = false;
    for (const interop::Range& range : bindings.ranges) {
        if (range.buffer) {
            bindsAnything = true;
            watch(*range.buffer->identity, flight);
        }
    }
    if (!bindsAnything || !dispatch.descriptors.heap) {
        return;
    }
    watchOrWarn(*dispatch.descriptors.heap->identity, work, flight);
    const auto current = dispatch.descriptors.load();
    if (current && interop::haveSameRanges(*current, bindings)) {
        dispatch.descriptors.markInUse(flight);
    } else {
        work.monitor->warn(fmt::format("{} were overwritten between the recording of {} and its execution, so a GPU "
                                       "would use the new bindings: give each dispatch its own descriptors",
                                       dispatch.descriptors.describe(), work.identity->describe()));
    }
}

} // namespace

Submission::Submission(std::vector<std::shared_ptr<const Recording>> recordings) : recordings_(std::move(recordings)) {
    for (const auto& recording : recordings_) {
        if (!recording->hasVolatileWork) {
            continue;
        }
        for (const Command& command : recording->commands) {
            const auto* dispatch = std::get_if<Dispatch>(&command);
            if (dispatch != nullptr && !dispatch->bindings) {
                volatileBindings_.push_back(dispatch->descriptors.heap ? dispatch->descriptors.load() : nullptr);
            }
        }
    }
}

bool Submission::hasDebugWork() const {
    return std::any_of(recordings_.begin(), recordings_.end(), [](const auto& each) { return each->hasDebugWork; });
}

void Submission::check(const Progress& progress, uint64_t number) const {
    Hazards hazards;
    std::shared_ptr<Flight> flight;
    forEach([&](const Command& command, const Bindings* bindings) {
        if (const auto* barrier = std::get_if<Barrier>(&command)) {
            hazards.add(*barrier);
        } else if (const auto* transfer = std::get_if<Transfer>(&command)) {
            hazards.add(*transfer);
        } else if (bindings != nullptr && std::get<Dispatch>(command).work->monitor->isDebug()) {
            const auto& dispatch = std::get<Dispatch>(command);
            if (!flight || flight->monitor != dispatch.work->monitor) {
                flight = std::make_shared<Flight>(Flight{dispatch.work->monitor, number, progress});
            }
            checkLifetimes(dispatch, *bindings, flight);
            hazards.add(*dispatch.work, *bindings);
        }
    });
}

void Submission::forEach(FunctionRef<void(const Command&, const Bindings*)> visit) const {
    auto nextVolatile = volatileBindings_.begin();
    for (const auto& recording : recordings_) {
        for (const Command& command : recording->commands) {
            const Bindings* bindings = nullptr;
            if (const auto* dispatch = std::get_if<Dispatch>(&command)) {
                bindings = dispatch->bindings ? dispatch->bindings.get() : nextVolatile++->get();
            }
            visit(command, bindings);
        }
    }
}

bool holdStorage(const Dispatch& dispatch, const Bindings* bindings, std::vector<std::shared_ptr<void>>& storage) {
    const interop::Work& work = *dispatch.work;
    if (bindings == nullptr) {
        work.monitor->fail(E_INVALIDARG, fmt::format("{} was executed while its volatile descriptors held no bindings: "
                                                     "they were never bound, or were partly overwritten",
                                                     work.identity->describe()));
        return false;
    }
    for (const interop::Range& range : bindings->ranges) {
        storage.push_back(range.buffer ? range.buffer->storage.lock() : nullptr);
        if (range.buffer && (!storage.back() || range.buffer->identity->isReleased())) {
            work.monitor->fail(E_INVALIDARG, fmt::format("{}, {}, was released before the dispatch ran: neither "
                                                         "bindings nor command lists keep a resource alive",
                                                         range.buffer->identity->describe(), describe(range, work)));
            return false;
        }
    }
    return true;
}

} // namespace dmlref::d3d12
