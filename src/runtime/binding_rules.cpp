#include "runtime/binding_rules.h"

#include "core/error.h"

#include <algorithm>
#include <unordered_map>

namespace dmlref::runtime {
namespace {

/// A range within its heap, since placed resources may share bytes.
struct Extent {
    using Position = std::pair<std::uintptr_t, std::uint64_t>;

    Position begin;
    Position end;
    std::size_t port;

    Extent(std::span<const interop::Range> ranges, std::size_t index) : port(index) {
        const interop::Buffer& buffer = *ranges[port].buffer;
        const auto heap = reinterpret_cast<std::uintptr_t>(buffer.heap != nullptr ? buffer.heap : &buffer);
        begin = {heap, buffer.heapOffset + ranges[port].offset};
        end = {heap, begin.second + ranges[port].size};
    }
};

std::string describe(const Port& port, const interop::Range& range) {
    return fmt::format("{} (bytes {} to {} of {})", port.name, range.offset, range.offset + range.size - 1,
                       range.buffer->identity->describe());
}

} // namespace

void requireFit(const Port& port, const DML_BUFFER_BINDING& binding, const interop::Buffer& buffer, bool allowsUpload) {
    const auto field = [&](const char* name) {
        return fmt::format("{} of {} in {}", name, port.name, buffer.identity->describe());
    };
    if (binding.Offset % port.alignment != 0) {
        refuse(field("Offset"), binding.Offset, "it must be a multiple of {}", port.alignment);
    }
    if (binding.Offset > buffer.size || binding.SizeInBytes > buffer.size - binding.Offset) {
        refuse(field("SizeInBytes"), binding.SizeInBytes, "from Offset {} it must end within the resource's {} bytes",
               binding.Offset, buffer.size);
    }
    if (binding.SizeInBytes < port.bytes) {
        refuse(field("SizeInBytes"), binding.SizeInBytes, "it must be at least {}", port.bytes);
    }
    const bool isUpload = buffer.heapType == D3D12_HEAP_TYPE_UPLOAD;
    if (buffer.heapType == D3D12_HEAP_TYPE_READBACK || (isUpload && !allowsUpload)) {
        refuse(field("the heap type"), isUpload ? "UPLOAD" : "READBACK",
               "it must be DEFAULT or CUSTOM, or UPLOAD for an initializer's input");
    }
    if (!isUpload && (buffer.flags & D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS) == 0) {
        refuse(field("the resource's Flags"), static_cast<unsigned>(buffer.flags),
               "it must include D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS");
    }
}

void requireAllBound(std::span<const Port> ports, std::span<const interop::Range> ranges) {
    for (std::size_t port = 0; port < ports.size(); ++port) {
        require(ports[port].bytes == 0 || ports[port].isOnlyAskedFor || ranges[port].buffer != nullptr,
                ports[port].name, "not bound", "it needs a range of {} bytes", ports[port].bytes);
    }
}

void requireNoOverlap(std::span<const Port> ports, std::span<const interop::Range> ranges,
                      FunctionRef<bool(std::size_t, std::size_t)> mayShare) {
    const auto refuseOverlap = [&](std::size_t first, std::size_t second, const char* rule) {
        throw InvalidArgument(fmt::format("{} overlaps {}: {}", describe(ports[first], ranges[first]),
                                          describe(ports[second], ranges[second]), rule));
    };
    constexpr const char* writtenRule = "a range that is written may overlap no other";
    std::vector<Extent> written;
    for (std::size_t port = 0; port < ports.size(); ++port) {
        if (ranges[port].buffer != nullptr && ports[port].isWritten()) {
            written.emplace_back(ranges, port);
        }
    }
    std::sort(written.begin(), written.end(), [](const Extent& a, const Extent& b) { return a.begin < b.begin; });
    for (std::size_t next = 1; next < written.size(); ++next) {
        if (written[next].begin < written[next - 1].end) {
            refuseOverlap(written[next - 1].port, written[next].port, writtenRule);
        }
    }
    for (std::size_t port = 0; port < ports.size(); ++port) {
        if (ranges[port].buffer == nullptr || ports[port].isWritten()) {
            continue;
        }
        const Extent read(ranges, port);
        auto other = std::partition_point(written.begin(), written.end(),
                                          [&](const Extent& extent) { return extent.end <= read.begin; });
        for (; other != written.end() && other->begin < read.end; ++other) {
            if (ports[port].role != Port::Role::Input || ports[other->port].role != Port::Role::Output) {
                refuseOverlap(port, other->port, writtenRule);
            } else if (other->begin != read.begin || !mayShare(port, other->port)) {
                refuseOverlap(port, other->port,
                              "an input and an output may share bytes only on an operator that runs in place, "
                              "with the same offset, element size and layout");
            }
        }
    }
}

void requireSeparateResources(std::span<const Port> ports, std::span<const interop::Range> ranges) {
    std::unordered_map<const interop::Buffer*, std::size_t> inputs;
    for (std::size_t port = 0; port < ports.size(); ++port) {
        const interop::Buffer* buffer = ranges[port].buffer.get();
        if (buffer != nullptr && ports[port].role == Port::Role::Input) {
            inputs.emplace(buffer, port);
        } else if (const auto input = inputs.find(buffer); input != inputs.end()) {
            refuse(describe(ports[port], ranges[port]), "in the same resource as " + ports[input->second].name,
                   "an initializer's inputs and outputs may not share a resource");
        }
    }
}

} // namespace dmlref::runtime
