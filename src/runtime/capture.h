#pragma once

#include "format/case.h"
#include "format/files.h"
#include "ops/operator.h"

#include <set>

namespace dmlref::runtime {

/// Writes what a program dispatches as cases, one file each, numbered in the order of first use. Thread-safe.
/// A case that cannot be written is reported and left out: the program goes on.
class Capture {
public:
    /// Devices that name one folder share one Capture. Throws InvalidArgument when the folder cannot be used.
    static std::shared_ptr<Capture> open(const std::string& folder, Index limitBytes);

    /// Continues after the cases that are in the folder already.
    Capture(format::Path folder, Index limitBytes);

    /// Call it before the operator runs, as that may overwrite an input. `origin` says where it is in the program.
    void addDispatch(const ops::Operator& op, std::uint32_t executionFlags, std::span<const Memory> inputs,
                     std::span<const Memory> outputs, const std::string& origin) noexcept;
    void addRefusal(const OperatorDesc& desc, const char* message) noexcept;

private:
    /// `fill` adds the data, of at most `dataBytes` on disk, once the case is known to be new and to fit.
    void add(const OperatorDesc& desc, std::uint32_t executionFlags, Index dataBytes,
             FunctionRef<void(format::Case&)> fill) noexcept;

    const format::Path folder_;
    const Index limitBytes_;
    std::mutex mutex_;
    /// The hashes of the descs that were met, as they stand in file names.
    std::set<std::string> seen_;
    Index lastNumber_ = 0;
    Index usedBytes_ = 0;
    bool hasHitLimit_ = false;
};

} // namespace dmlref::runtime
