#pragma once

#include "d3d12/shared/recording.h"

#include <unordered_map>

namespace dmlref::d3d12 {

/// Finds missing UAV barriers and wrong resource states in the commands of one ExecuteCommandLists call. Nothing
/// carries over between calls: Direct3D 12 finishes one before the next, and returns buffers to the COMMON state.
/// Only what concerns a buffer of a dispatch is reported, to that dispatch's monitor.
class Hazards {
public:
    void add(const Barrier& barrier);
    void add(const Transfer& transfer);
    void add(const interop::Work& work, const interop::Bindings& bindings);

private:
    /// One use of a range, by a dispatch or by the command `method`.
    struct Access {
        const interop::Range* range = nullptr;
        const interop::Work* work = nullptr;
        const char* method = "";

        std::string describe() const;
    };

    struct Tracked {
        D3D12_RESOURCE_STATES state = D3D12_RESOURCE_STATE_COMMON;
        /// Of the last dispatch that used the buffer.
        interop::Monitor* monitor = nullptr;
    };

    void requireState(const Access& access, D3D12_RESOURCE_STATES needed);
    void requireOrdered(const Access& access);

    std::unordered_map<const interop::Buffer*, Tracked> buffers_;
    /// The unordered accesses that no barrier has followed yet, by the memory that they are in.
    std::unordered_map<const void*, std::vector<Access>> pending_;
};

} // namespace dmlref::d3d12
