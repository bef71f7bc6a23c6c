#pragma once

#include "backends/session.h"
#include "format/case.h"

namespace dmlref::conformance {

/// A case's tensors on a device, each in a resource of its own, with poison before and after it.
class BoundCase {
public:
    /// Records the uploads and the initializer. The session and the case must outlive this.
    BoundCase(Session& session, const format::Case& testCase, ComPtr<IDMLCompiledOperator> compiled);

    void dispatch(Index count = 1) { session_.dispatch(program_, inputs_, outputs_, count); }

    /// Runs what is recorded. DirectML may write anywhere within TotalTensorSizeInBytes; with `protectGaps`, a change
    /// between the elements is an overrun too.
    format::Result collect(bool protectGaps);

private:
    DML_BUFFER_BINDING place(const Slot& slot, Index leastBytes);

    Session& session_;
    const format::Case& case_;
    std::vector<ComPtr<ID3D12Resource>> resources_;
    Bindings inputs_;
    Bindings outputs_;
    Program program_;
};

} // namespace dmlref::conformance
