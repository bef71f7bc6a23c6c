#pragma once

#include "format/case.h"
#include "format/files.h"
#include "runtime/options.h"
#include "runtime/program.h"

#include <mutex>
#include <set>

namespace dmlref::runtime {

/// Writes what a program dispatches as cases, one file each, numbered in order of execution. Thread-safe.
/// A case that cannot be written is reported and left out: the program goes on.
class Capture {
public:
    /// Where a dispatch is in the program.
    struct Origin {
        /// Of the node, or of the compiled operator. May be empty.
        std::string name;
        /// `node 3 "conv1" of compiled operator "model"`
        std::string description;
        std::uint32_t executionFlags;
    };

    /// Devices that name one folder share one Capture. Throws InvalidArgument when the folder cannot be used.
    static std::shared_ptr<Capture> open(const CaptureOptions& options);

    /// Continues after the cases that are in the folder already.
    Capture(format::Path folder, const CaptureOptions& options);
    /// Says how much was left out.
    ~Capture();

    bool keepsGraphsWhole() const { return mode_ == CaptureMode::Graphs; }

    /// These two call `run` between reading the inputs and reading the outputs, and throw only what it throws.
    void addStep(const Program::StepView& step, const Origin& origin, FunctionRef<void()> run);
    void addGraph(const Program& program, std::span<std::byte* const> bound, const Origin& origin,
                  FunctionRef<void()> run);
    void addRefusal(const OperatorDesc& desc, const char* message) noexcept;

private:
    /// Reports what `work` throws, and returns whether it got through.
    static bool attempt(FunctionRef<void()> work) noexcept;
    bool isNew(const format::Case& captured);
    void write(format::Case& captured, const std::string& name);
    void leaveOut(const format::Case& captured);

    const format::Path folder_;
    const Index limitBytes_;
    const CaptureMode mode_;
    std::mutex mutex_;
    /// The hashes of the descs that were met, as they stand in file names.
    std::set<std::string> seen_;
    Index lastNumber_ = 0;
    /// Without the list of what was left out, which has room of its own.
    Index usedBytes_ = 0;
    Index listBytes_ = 0;
    Index leftOut_ = 0;
};

} // namespace dmlref::runtime
