#include "runtime/capture.h"

#include "com/messages.h"
#include "format/case_file.h"
#include "format/desc_json.h"
#include "ops/attention/cache.h"

namespace dmlref::runtime {
namespace {

namespace fs = std::filesystem;

/// Smaller tensors stand in the JSON file, where they can be read.
constexpr Index npyFromElements = 64;

/// An upper bound on what a tensor adds to the folder.
Index bytesOnDisk(const TensorDesc& tensor) {
    constexpr Index longestNumber = 26;
    constexpr Index headerAndPath = 384;
    const Index count = tensor.bufferElements();
    return headerAndPath + count * (count < npyFromElements ? longestNumber : bytesOf(tensor.type, 1));
}

} // namespace

std::shared_ptr<Capture> Capture::open(const std::string& folder, Index limitBytes) {
    static std::mutex mutex;
    static std::map<format::Path, std::weak_ptr<Capture>> captures;
    const std::lock_guard lock(mutex);
    try {
        fs::create_directories(folder);
        // Absolute, as the program may change its working folder.
        const format::Path path = fs::canonical(folder);
        std::shared_ptr<Capture> capture = captures[path].lock();
        if (capture == nullptr) {
            captures[path] = capture = std::make_shared<Capture>(path, limitBytes);
        }
        return capture;
    } catch (const fs::filesystem_error& error) {
        refuse("DMLREF_CAPTURE", '"' + folder + '"', "it must be a folder that exists or can be made ({})",
               error.code().message());
    }
}

Capture::Capture(format::Path folder, Index limitBytes) : folder_(std::move(folder)), limitBytes_(limitBytes) {
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(folder_, fs::directory_options::skip_permission_denied)) {
        unsigned number = 0;
        char hash[17] = {};
        if (std::sscanf(entry.path().stem().string().c_str(), "%9u-%*[A-Z0-9_]-%16[0-9a-f]", &number, hash) == 2 &&
            entry.path().extension() == ".json") {
            lastNumber_ = std::max<Index>(lastNumber_, number);
            seen_.insert(hash);
        }
        // Another process may be renaming its files.
        std::error_code error;
        const std::uintmax_t bytes = entry.file_size(error);
        usedBytes_ += error ? 0 : static_cast<Index>(bytes);
    }
}

void Capture::addDispatch(const ops::Operator& op, std::uint32_t executionFlags, std::span<const Memory> inputs,
                          std::span<const Memory> outputs, const std::string& origin) noexcept {
    const auto forEachRead = [&](FunctionRef<void(const Slot&, const Memory&)> visit) {
        for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
            if (op.inputs()[slot].tensor != nullptr) {
                visit(op.inputs()[slot], inputs[slot]);
            }
        }
        for (std::size_t slot = 0; slot < outputs.size(); ++slot) {
            if (op.outputs()[slot].tensor != nullptr && ops::isReadToo(op.desc(), op.outputs()[slot])) {
                visit(op.outputs()[slot], outputs[slot]);
            }
        }
    };
    Index dataBytes = std::ssize(origin);
    forEachRead([&](const Slot& slot, const Memory&) { dataBytes += bytesOnDisk(*slot.tensor); });
    add(op.desc(), executionFlags & ~format::descriptorsVolatileFlag, dataBytes, [&](format::Case& captured) {
        captured.note = origin;
        forEachRead([&](const Slot& slot, const Memory& memory) {
            captured.inputs[slot.name] = format::Buffer::of(*slot.tensor, memory.data);
        });
    });
}

void Capture::addRefusal(const OperatorDesc& desc, const char* message) noexcept {
    add(desc, 0, static_cast<Index>(std::strlen(message)), [&](format::Case& captured) {
        captured.error = "E_INVALIDARG";
        captured.note = message;
    });
}

void Capture::add(const OperatorDesc& desc, std::uint32_t executionFlags, Index dataBytes,
                  FunctionRef<void(format::Case&)> fill) noexcept {
    try {
        const std::string text =
            fmt::format("{} {} {}", desc.schema->name, executionFlags, format::operatorDescJson(desc, 4));
        const std::string hash = fmt::format("{:016x}", std::hash<std::string>()(text));
        const std::lock_guard lock(mutex_);
        if (!seen_.insert(hash).second) {
            return;
        }
        const std::string name = fmt::format("{:05}-{}-{}", ++lastNumber_, desc.schema->name, hash);
        constexpr Index otherMembers = 512;
        const Index bytes = std::ssize(text) + otherMembers + dataBytes;
        if (bytes > limitBytes_ - usedBytes_) {
            if (!std::exchange(hasHitLimit_, true)) {
                com::report("capture",
                            fmt::format("{} has hit its limit of {} MB, so {} is left out, as is every later case "
                                        "that does not fit; DMLREF_CAPTURE_LIMIT_MB raises the limit",
                                        folder_.string(), limitBytes_ >> 20, name)
                                .c_str());
            }
            return;
        }
        usedBytes_ += bytes;
        format::Case captured{.name = name, .desc = desc, .executionFlags = executionFlags, .source = "capture"};
        fill(captured);
        format::writeCases(folder_ / (name + ".json"), {&captured, 1}, npyFromElements);
    } catch (const std::bad_alloc&) {
        com::report("capture", "out of memory, so a case is left out");
    } catch (const std::exception& error) {
        com::report("capture", error.what());
    }
}

} // namespace dmlref::runtime
