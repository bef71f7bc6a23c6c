#pragma once

#include "d3d12/shared/recording.h"

namespace dmlref::d3d12 {

/// A queue's count of the submissions that are known to be done; see com::Flight.
using Progress = std::shared_ptr<std::atomic<uint64_t>>;

/// The lists of one ExecuteCommandLists call, with volatile descriptors read as they were then.
class Submission {
public:
    explicit Submission(std::vector<std::shared_ptr<const Recording>> recordings);

    /// Runs the debug layer's checks, and has it watch what the commands use until the flight lands.
    void check(const std::shared_ptr<com::Flight>& flight) const;

    /// Calls `visit` for each command in order. Its second argument is a dispatch's bindings, and is null for other
    /// commands and for volatile descriptors that held none.
    void forEach(FunctionRef<void(const Command&, const interop::Bindings*)> visit) const;

private:
    std::vector<std::shared_ptr<const Recording>> recordings_;
    std::vector<std::shared_ptr<const interop::Bindings>> volatileBindings_;
};

/// Appends the storage of each range, null where it is unbound, and keeps it alive. If that is impossible the
/// dispatch's monitor is told why, and the result is false.
bool holdStorage(const interop::Dispatch& dispatch, const interop::Bindings* bindings,
                 std::vector<std::shared_ptr<void>>& storage);

/// What GetDeviceRemovedReason says after a failure in a method that cannot return one.
inline HRESULT removalReasonFor(HRESULT failure) {
    return failure == E_INVALIDARG ? DXGI_ERROR_INVALID_CALL : failure;
}

} // namespace dmlref::d3d12
