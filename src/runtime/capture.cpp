#include "runtime/capture.h"

#include "com/errors.h"
#include "format/case_file.h"
#include "format/hash.h"
#include "format/npy.h"
#include "ops/attention/cache.h"
#include "runtime/graph_case.h"

#include <fstream>

namespace dmlref::runtime {
namespace {

namespace fs = std::filesystem;
using format::Buffer;
using format::Case;

/// Smaller tensors stand in the JSON file, where they can be read.
constexpr Index npyFromElements = 64;
constexpr const char* tensorFolder = "tensors.data";
constexpr const char* leftOutList = "left-out.txt";
/// That list may take one part in this many of the limit.
constexpr Index listShare = 64;

/// In the order of their names too: a letter comes after the digits.
std::string numberText(Index number) {
    return number < 100'000 ? fmt::format("{:05}", number) : fmt::format("n{:09}", number);
}

std::string descHashOf(const Case& captured) {
    const Case bare{.desc = captured.desc, .graph = captured.graph, .executionFlags = captured.executionFlags};
    return fmt::format("{:016x}", format::hashOf(format::caseJson(bare)));
}

Case caseFrom(const Capture::Origin& origin) {
    return {.executionFlags = origin.executionFlags & ~format::descriptorsVolatileFlag,
            .source = "capture",
            .note = origin.description};
}

void copyTensors(std::span<const Slot> slots, std::span<const Memory> memory, FunctionRef<bool(const Slot&)> isWanted,
                 format::Buffers& buffers) {
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        if (slots[slot].tensor != nullptr && isWanted(slots[slot])) {
            buffers[slots[slot].name] = Buffer::of(*slots[slot].tensor, memory[slot].data);
        }
    }
}

} // namespace

std::shared_ptr<Capture> Capture::open(const CaptureOptions& options) {
    static std::mutex mutex;
    static std::map<format::Path, std::weak_ptr<Capture>> captures;
    const std::lock_guard lock(mutex);
    try {
        fs::create_directories(options.folder);
        // Absolute, as the program may change its working folder.
        const format::Path path = fs::canonical(options.folder);
        std::shared_ptr<Capture> capture = captures[path].lock();
        if (capture == nullptr) {
            captures[path] = capture = std::make_shared<Capture>(path, options);
        }
        return capture;
    } catch (const fs::filesystem_error& error) {
        refuse("DMLREF_CAPTURE", '"' + options.folder + '"', "it must be a folder that exists or can be made ({})",
               error.code().message());
    }
}

Capture::Capture(format::Path folder, const CaptureOptions& options)
    : folder_(std::move(folder)), limitBytes_(options.limitBytes), mode_(options.mode) {
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(folder_, fs::directory_options::skip_permission_denied)) {
        const std::string stem = entry.path().stem().string();
        unsigned number = 0;
        char hash[17] = {};
        if (entry.path().extension() == ".json" &&
            std::sscanf(&stem[stem.starts_with('n') ? 1 : 0], "%9u-%*[A-Z0-9_]-%16[0-9a-f]", &number, hash) == 2) {
            lastNumber_ = std::max<Index>(lastNumber_, number);
            seen_.insert(hash);
        }
        // Another process may be renaming its files.
        std::error_code error;
        const std::uintmax_t bytes = entry.file_size(error);
        (entry.path() == folder_ / leftOutList ? listBytes_ : usedBytes_) += error ? 0 : static_cast<Index>(bytes);
    }
}

Capture::~Capture() {
    if (leftOut_ > 1) {
        attempt([&] {
            com::report(
                "capture",
                fmt::format("{} cases were left out of {}: see {}", leftOut_, folder_.string(), leftOutList).c_str());
        });
    }
}

bool Capture::attempt(FunctionRef<void()> work) noexcept {
    try {
        work();
        return true;
    } catch (const std::bad_alloc&) {
        com::report("capture", "out of memory, so a case is left out");
    } catch (const std::exception& error) {
        com::report("capture", error.what());
    }
    return false;
}

void Capture::addStep(const Program::StepView& step, const Origin& origin, FunctionRef<void()> run) {
    const ops::Operator& op = step.op;
    const auto any = [](const Slot&) { return true; };
    std::optional<Case> captured;
    const bool isRead = attempt([&] {
        captured = caseFrom(origin);
        captured->desc = op.desc();
        if (mode_ == CaptureMode::Distinct && !isNew(*captured)) {
            return captured.reset();
        }
        copyTensors(op.inputs(), step.inputs, any, captured->inputs);
        copyTensors(
            op.outputs(), step.outputs, [&](const Slot& slot) { return ops::isReadToo(op.desc(), slot); },
            captured->inputs);
    });
    run();
    if (isRead && captured) {
        attempt([&] {
            copyTensors(op.outputs(), step.outputs, any, captured->expected);
            write(*captured, origin.name);
        });
    }
}

void Capture::addGraph(const Program& program, std::span<std::byte* const> bound, const Origin& origin,
                       FunctionRef<void()> run) {
    std::optional<Case> captured;
    const bool isRead = attempt([&] { addGraphTo(captured.emplace(caseFrom(origin)), program, bound); });
    run();
    if (isRead) {
        attempt([&] {
            addOutputsTo(*captured, program, bound);
            write(*captured, origin.name);
        });
    }
}

void Capture::addRefusal(const OperatorDesc& desc, const char* message) noexcept {
    attempt([&] {
        if (Case captured{.desc = desc, .error = "E_INVALIDARG", .source = "capture", .note = message};
            isNew(captured)) {
            write(captured, "");
        }
    });
}

bool Capture::isNew(const Case& captured) {
    const std::string hash = descHashOf(captured);
    const std::lock_guard lock(mutex_);
    return seen_.insert(hash).second;
}

void Capture::write(Case& captured, const std::string& name) {
    const std::string hash = descHashOf(captured);
    const std::lock_guard lock(mutex_);
    std::string stem;
    do { // another process may be writing here too
        stem = fmt::format("{}-{}-{}", numberText(++lastNumber_), captured.operatorName(), hash);
    } while (fs::exists(folder_ / (stem + ".json")));
    captured.name = name.empty() ? stem : stem + '/' + name;

    // Without a shape, so that a tensor is stored once however its readers see it.
    std::map<std::string, std::string> newFiles;
    const auto store = [&](const Buffer& buffer) {
        std::string bytes = format::npyBytes(buffer);
        std::string path = fmt::format("{}/{:016x}.npy", tensorFolder, format::hashOf(bytes));
        if (!fs::exists(folder_ / path)) {
            newFiles[path] = std::move(bytes);
        }
        return path;
    };
    const std::string text = format::loneCaseJson(captured, {.fromElements = npyFromElements, .store = store});
    Index bytes = std::ssize(text);
    for (const auto& file : newFiles) {
        bytes += std::ssize(file.second);
    }
    if (bytes > limitBytes_ - limitBytes_ / listShare - usedBytes_) {
        return leaveOut(captured);
    }
    usedBytes_ += bytes;
    for (const auto& [path, content] : newFiles) {
        format::writeFile(folder_ / path, content);
    }
    format::writeFile(folder_ / (stem + ".json"), text);
}

void Capture::leaveOut(const Case& captured) {
    if (++leftOut_ == 1) {
        com::report("capture", fmt::format("{} has hit its limit of {} MB, so {} is left out, as is every later case "
                                           "that does not fit. {} lists them; DMLREF_CAPTURE_LIMIT_MB raises the limit",
                                           folder_.string(), limitBytes_ >> 20, captured.name, leftOutList)
                                   .c_str());
    }
    constexpr std::string_view end = "... and more, for which this list has no room\n";
    const Index room = limitBytes_ / listShare - std::ssize(end) - listBytes_;
    if (room < 0) {
        return;
    }
    const std::string line = std::ssize(captured.name) < room ? captured.name + '\n' : std::string(end);
    listBytes_ += std::ssize(captured.name) < room ? std::ssize(line) : room + 1;
    std::ofstream(folder_ / leftOutList, std::ios::app | std::ios::binary) << line;
}

} // namespace dmlref::runtime
