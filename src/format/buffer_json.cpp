#include "format/buffer_json.h"

#include "format/hash.h"
#include "format/json_text.h"
#include "format/npy.h"
#include "format/slots_json.h"

#include <algorithm>

namespace dmlref::format {
namespace {

Buffer readList(const Json& list, DataType type) {
    Buffer buffer = Buffer::of(type, list.size());
    for (Index offset = 0; offset < buffer.count; ++offset) {
        if (const Json element = list.at(offset); element.isNull()) {
            buffer.ignore(offset);
        } else {
            buffer.set(offset, element.scalar(type));
        }
    }
    return buffer;
}

/// As in DxDispatch, each element is the one before plus the step, in the tensor's own type.
Buffer readSequence(const Json& object, DataType type, Index count) {
    const bool isConstant = !object.find("valueStart") && !object.find("valueDelta");
    if (!isConstant && object.find("value")) {
        object.refuse("it must have either value, or valueStart and valueDelta");
    }
    Scalar element = object[isConstant ? "value" : "valueStart"].scalar(type);
    Scalar step{type, 0};
    if (!isConstant) {
        const Json delta = object["valueDelta"];
        step = delta.scalar(isFloat(type) || delta.number() >= 0 ? type : DataType::Int64);
    }
    Buffer buffer = Buffer::of(type, count);
    for (Index offset = 0; offset < count; ++offset) {
        buffer.set(offset, element);
        if (!isConstant) {
            element = isFloat(type) ? Scalar::of(type, element.as<double>() + step.as<double>())
                                    : Scalar::of(type, element.bits + step.bits);
        }
    }
    return buffer;
}

Index countOf(const Json& value) {
    if (value.isList()) {
        return value.size();
    }
    if (!value.isObject()) {
        value.refuse("it must be a list of numbers or an object");
    }
    value.allowKeys({"valueCount", "value", "valueStart", "valueDelta", "sourcePath"});
    return value["valueCount"].integer(0, INT64_MAX);
}

/// Numbers are rounded to `type`, as in a list; an integer must fit.
Buffer converted(const Buffer& source, DataType type) {
    if (isExtension(type) && !isFloat(source.type) && bitsOf(source.type) == bitsOf(type)) {
        throw FormatError(fmt::format("it holds {}, which may be numbers or the bits of {}: save the values as float32",
                                      source.type, type));
    }
    Buffer buffer = Buffer::of(type, source.count);
    for (Index offset = 0; offset < source.count; ++offset) {
        const Scalar from = source.at(offset);
        Scalar to{};
        withComputeType<double>(source.type, [&]<typename T>(T) {
            to = Scalar::of(type, from.as<T>());
            if (!isFloat(type) && (to.as<T>() != from.as<T>() || (to.as<double>() < 0) != (from.as<double>() < 0))) {
                throw FormatError(fmt::format("element {} is {}: {} holds whole numbers from {} to {}", offset,
                                              decimalText(from), type, lowestOf(type), highestOf(type)));
            }
        });
        buffer.set(offset, to);
    }
    return buffer;
}

void requireCount(Index count, const TensorDesc& tensor) {
    if (count != tensor.bufferElements()) {
        throw FormatError(fmt::format(
            "it has {} elements: a buffer with Sizes {}{} has {}", count, toString(tensor.sizes),
            tensor.strides.empty() ? "" : " and Strides " + toString(tensor.strides), tensor.bufferElements()));
    }
}

Buffer readNpyFile(const Path& path, const TensorDesc& tensor, const FileGuard& guard) {
    if (guard) {
        guard(path);
    }
    // Elements take at most 8 bytes, so a wrong file can be refused without filling memory with it.
    constexpr Index headerRoom = 1 << 20;
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path, error);
    const bool isRegular = std::filesystem::is_regular_file(status);
    if (std::filesystem::exists(status) &&
        (!isRegular ||
         static_cast<Index>(std::filesystem::file_size(path) / 8) - headerRoom > tensor.bufferElements())) {
        throw FormatError(path.string() + (isRegular ? ": far larger than the tensor" : ": not a regular file"));
    }
    const std::string bytes = readFile(path);
    return within(path.string(), [&] {
        Buffer elements = parseNpy(bytes).elements;
        requireCount(elements.count, tensor);
        return elements.type == tensor.type ? std::move(elements) : converted(elements, tensor.type);
    });
}

std::string writeNpyFile(const Buffer& buffer, const TensorDesc& tensor, const NpyPlacement& npy) {
    if (npy.store) {
        return JsonObject().addText("sourcePath", npy.store(buffer)).text();
    }
    const bool hasShape = tensor.strides.empty() && tensor.bufferElements() == buffer.count;
    const std::string bytes = npyBytes(buffer, hasShape ? tensor.sizes : std::vector<Index>());
    const std::string relative = fmt::format("{}.data/{:016x}.npy", npy.file.stem().string(), hashOf(bytes));
    const Path path = npy.file.parent_path() / relative;
    writeFile(path, bytes);
    return JsonObject().addText("sourcePath", npy.hasFullPaths ? path.string() : relative).text();
}

} // namespace

Buffer readValues(const Json& value, DataType type, Index maxCount) {
    if (bitsOf(type) == 0) {
        value.refuse(fmt::format("the data type {} holds no values", type));
    }
    const Index count = countOf(value);
    if (count > maxCount) {
        value.refuse(fmt::format("it has {} elements, and may have at most {}", count, maxCount));
    }
    return value.isList() ? readList(value, type) : readSequence(value, type, count);
}

Buffer readBuffer(const Json& value, const TensorDesc& tensor, const Path& folder, const FileGuard& guard) {
    try {
        if (bitsOf(tensor.type) != 0 && value.isObject() && value.find("sourcePath")) {
            value.allowKeys({"sourcePath"});
            std::string relative = value["sourcePath"].text();
            std::replace(relative.begin(), relative.end(), '\\', '/'); // a file written on Windows
            return withinPlaceOf(value, [&] { return readNpyFile(folder / relative, tensor, guard); });
        }
        const Index count = countOf(value);
        withinPlaceOf(value, [&] { requireCount(count, tensor); });
        return readValues(value, tensor.type, INT64_MAX);
    } catch (const InvalidArgument& overflow) {
        value.refuse(overflow.what());
    }
}

Buffers readBuffers(const Json& object, std::span<const Slot> slots, const Path& folder, const FileGuard& guard) {
    Buffers buffers;
    forEachSlotValue(object, slots, [&](Index slot, const Json& value) {
        buffers[slots[slot].name] = readBuffer(value, *slots[slot].tensor, folder, guard);
    });
    return buffers;
}

std::string bufferJson(const Buffer& buffer) {
    std::string text = "[";
    for (Index offset = 0; offset < buffer.count; ++offset) {
        text += offset == 0 ? "" : ",";
        text += buffer.isIgnored(offset) ? "null" : jsonNumber(buffer.at(offset));
    }
    return text + ']';
}

std::string buffersJson(const Buffers& buffers, std::span<const Slot> slots, const NpyPlacement& npy, int indent) {
    std::vector<std::string> values(slots.size());
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        const auto found = buffers.find(slots[slot].name);
        if (found != buffers.end() && slots[slot].tensor != nullptr) {
            const Buffer& buffer = found->second;
            const bool isInline = buffer.count < npy.fromElements || !buffer.ignored.empty();
            values[slot] = isInline ? bufferJson(buffer) : writeNpyFile(buffer, *slots[slot].tensor, npy);
        }
    }
    return slotValuesJson(slots, values, indent);
}

} // namespace dmlref::format
