#include "d3d12/shared/submission.h"

#include "d3d12/shared/hazards.h"

#include <algorithm>

namespace dmlref::d3d12 {
namespace {

using com::Finding;
using interop::Bindings;
using interop::Dispatch;
using interop::Flight;

void watchOrWarn(com::Identity& identity, const interop::Work& work, const std::shared_ptr<Flight>& flight) {
    if (identity.isReleased()) {
        work.monitor->warn(Finding::ReleasedInUse,
                           fmt::format("{} was released before the dispatch of {} was executed: a command list holds "
                                       "no references",
                                       identity.describe(), work.identity->describe()));
    } else {
        identity.markInUse(flight);
    }
}

void checkLifetimes(const Dispatch& dispatch, const Bindings& bindings, const std::shared_ptr<Flight>& flight) {
    const interop::Work& work = *dispatch.work;
    watchOrWarn(*work.identity, work, flight);
    bool bindsAnything = false;
    for (const interop::Range& range : bindings.ranges) {
        if (range.buffer) {
            bindsAnything = true;
            range.buffer->identity->markInUse(flight);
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
        work.monitor->warn(Finding::DescriptorsOverwritten,
                           fmt::format("{} were overwritten between the recording of {} and its execution, so a GPU "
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

void Submission::check(const std::shared_ptr<Flight>& flight) const {
    for (const auto& recording : recordings_) {
        if (recording->allocator && recording->allocator->isReleased()) {
            flight->reporter->warn(Finding::ReleasedInUse,
                                   recording->allocator->describe() +
                                       " was released before its list was executed: it holds the list's commands");
        } else if (recording->allocator) {
            recording->allocator->markInUse(flight);
        }
    }
    Hazards hazards;
    // What concerns a dispatch goes to its DirectML device, which may be muted.
    std::shared_ptr<Flight> ofDispatch = flight;
    forEach([&](const Command& command, const Bindings* bindings) {
        if (const auto* barrier = std::get_if<Barrier>(&command)) {
            hazards.add(*barrier);
        } else if (const auto* transfer = std::get_if<Transfer>(&command)) {
            hazards.add(*transfer);
            for (const auto& buffer : {transfer->source.buffer, transfer->destination.buffer}) {
                if (buffer) {
                    buffer->identity->markInUse(flight);
                }
            }
        } else if (bindings != nullptr) {
            const auto& dispatch = std::get<Dispatch>(command);
            if (ofDispatch->reporter != dispatch.work->monitor) {
                ofDispatch =
                    std::make_shared<Flight>(Flight{dispatch.work->monitor, flight->number, flight->lastLanded});
            }
            checkLifetimes(dispatch, *bindings, ofDispatch);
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
        work.monitor->fail(E_INVALIDARG, fmt::format("{} was executed while its descriptors held no bindings: "
                                                     "they were never bound, were partly overwritten, or were not "
                                                     "copied from the CPU handle's range to the GPU handle's",
                                                     work.identity->describe()));
        return false;
    }
    for (const interop::Range& range : bindings->ranges) {
        storage.push_back(range.buffer ? range.buffer->storage.lock() : nullptr);
        if (range.buffer && (!storage.back() || range.buffer->identity->isReleased())) {
            work.monitor->fail(E_INVALIDARG, fmt::format("{}, {}, was released before the dispatch ran: neither "
                                                         "bindings nor command lists keep a resource alive",
                                                         range.buffer->identity->describe(),
                                                         describe(range, work.identity->describe())));
            return false;
        }
    }
    return true;
}

} // namespace dmlref::d3d12
