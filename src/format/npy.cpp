#include "format/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

namespace dmlref::format {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

constexpr std::pair<std::string_view, DataType> elementTypes[] = {
    {"f2", DataType::Float16}, {"f4", DataType::Float32}, {"f8", DataType::Float64}, {"i1", DataType::Int8},
    {"i2", DataType::Int16},   {"i4", DataType::Int32},   {"i8", DataType::Int64},   {"u1", DataType::Uint8},
    {"u2", DataType::Uint16},  {"u4", DataType::Uint32},  {"u8", DataType::Uint64},  {"b1", DataType::Uint8},
    {"i1", DataType::Int4},    {"u1", DataType::Uint4},
};

/// Removes the first `count` bytes of `rest` and returns them.
std::string_view take(std::string_view& rest, std::size_t count) {
    if (count > rest.size()) {
        throw FormatError("the .npy file ends within its header");
    }
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
}

std::string_view afterAny(std::string_view text, std::string_view skipped) {
    return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
}

/// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
/// Returns it from the value of `key` on.
std::string_view valueIn(std::string_view header, std::string_view key) {
    const std::size_t start = header.find(key);
    const std::size_t colon = header.find(':', start);
    if (colon == std::string_view::npos) {
        throw FormatError(fmt::format("the .npy header has no '{}'", key));
    }
    return afterAny(header.substr(colon + 1), " ");
}

std::vector<Index> shapeIn(std::string_view header) {
    std::string_view rest = valueIn(header, "shape");
    std::vector<Index> shape;
    // Python 2 wrote an L after each size.
    for (rest = afterAny(rest, "( "); !rest.starts_with(')'); rest = afterAny(rest, "L, ")) {
        Index size = -1;
        const char* end = std::from_chars(rest.data(), rest.data() + rest.size(), size).ptr;
        if (size < 0 || shape.size() == Dims::capacity) {
            throw FormatError(fmt::format("the .npy shape must be a tuple of at most {} sizes", Dims::capacity));
        }
        shape.push_back(size);
        rest.remove_prefix(end - rest.data());
    }
    return shape;
}

/// "<f4"
std::string_view descrIn(std::string_view header) {
    const std::string_view value = valueIn(header, "descr");
    if (!value.starts_with('\'') && !value.starts_with('"')) {
        throw FormatError("the .npy file holds a structured array: only plain numbers can be read");
    }
    return value.substr(1, value.find(value[0], 1) - 1);
}

DataType typeOf(std::string_view descr) {
    const std::string_view code = afterAny(descr, "<>|=");
    for (const auto& [known, type] : elementTypes) {
        if (known == code) {
            return type;
        }
    }
    if (code == "V2" || code == "V1" || code == "f1") {
        throw FormatError(fmt::format("the .npy dtype is '{}', which does not say what its bytes mean: save bfloat16 "
                                      "and float8 arrays as float32",
                                      descr));
    }
    const char* kind = code.starts_with('c') ? " (complex)" : code.starts_with('O') ? " (pickled objects)" : "";
    throw FormatError(fmt::format("the .npy dtype is '{}'{}: it must be float16, float32, float64, an integer or bool",
                                  descr.substr(0, 20), kind));
}

/// None when that exceeds `limit`.
std::optional<Index> elementCount(const std::vector<Index>& shape, Index limit) {
    Index count = std::count(shape.begin(), shape.end(), 0) > 0 ? 0 : 1;
    for (const Index size : shape) {
        if (count > 0 && size > limit / count) {
            return std::nullopt;
        }
        count *= size;
    }
    return count;
}

Buffer fromFortranOrder(const Buffer& source, const Dims& sizes) {
    Dims strides = sizes;
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        strides[axis] = sizes.first(axis).product();
    }
    Buffer result = Buffer::of(source.type, source.count);
    Dims coordinates = Dims::filled(sizes.size(), 0);
    for (Index offset = 0; offset < source.count; ++offset, advance(coordinates, sizes)) {
        result.set(offset, source.at(dot(coordinates, strides)));
    }
    return result;
}

} // namespace

NpyArray parseNpy(std::string_view bytes) {
    if (!bytes.starts_with(magic)) {
        throw FormatError(bytes.starts_with("PK") ? "a .npz archive: save each array as .npy, with numpy.save"
                                                  : "not a .npy file: it must start with \\x93NUMPY");
    }
    const int version = static_cast<unsigned char>(take(bytes, magic.size() + 2)[magic.size()]);
    if (version < 1 || version > 3) {
        throw FormatError(fmt::format("the .npy version is {}: it must be 1, 2 or 3", version));
    }
    const std::string_view lengthBytes = take(bytes, version == 1 ? 2 : 4);
    std::uint32_t headerLength = 0;
    std::memcpy(&headerLength, lengthBytes.data(), lengthBytes.size());
    const std::string_view header = take(bytes, headerLength);

    const std::string_view descr = descrIn(header);
    const DataType type = typeOf(descr);
    const Index width = bytesOf(type, 1);
    NpyArray array{.shape = shapeIn(header)};
    const std::optional<Index> count = elementCount(array.shape, std::ssize(bytes));
    if (!count || *count * width != std::ssize(bytes)) {
        throw FormatError(fmt::format("the .npy file has {} bytes of data, which does not fit the shape {} of {}",
                                      bytes.size(), toString(array.shape), type));
    }
    array.elements = Buffer::of(type, *count, bytes.data());
    for (Index offset = 0; descr.starts_with('>') && offset < *count; ++offset) {
        std::byte* element = &array.elements.bytes[offset * width];
        std::reverse(element, element + width);
    }
    if (*count > 0 && valueIn(header, "fortran_order").starts_with("True")) {
        array.elements = fromFortranOrder(array.elements, Dims(array.shape));
    }
    return array;
}

std::string npyBytes(const Buffer& elements, std::vector<Index> shape) {
    if (isExtension(elements.type)) {
        Buffer widened = Buffer::of(DataType::Float32, elements.count);
        for (Index offset = 0; offset < elements.count; ++offset) {
            widened.set(offset, Scalar::of(DataType::Float32, elements.at(offset).as<float>()));
        }
        return npyBytes(widened, std::move(shape));
    }
    if (shape.empty()) {
        shape = {elements.count};
    }
    const auto* entry = std::find_if(std::begin(elementTypes), std::end(elementTypes),
                                     [&](const auto& known) { return known.second == elements.type; });
    if (entry == std::end(elementTypes)) {
        throw FormatError(fmt::format("the data type {} has no .npy form", elements.type));
    }
    std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': (",
                                     bitsOf(elements.type) > 8 ? '<' : '|', entry->first);
    for (const Index size : shape) {
        header += fmt::format("{}, ", size);
    }
    header += "), }";
    constexpr Index preamble = magic.size() + 4;
    header.resize(roundUp(preamble + std::ssize(header) + 1, 64) - preamble - 1, ' ');
    header += '\n';

    std::string bytes(magic);
    bytes += {1, 0, static_cast<char>(header.size() & 255), static_cast<char>(header.size() >> 8)};
    bytes += header;
    if (bitsOf(elements.type) == 4) {
        for (Index offset = 0; offset < elements.count; ++offset) {
            bytes += static_cast<char>(elements.at(offset).as<Index>());
        }
    } else {
        bytes.append(reinterpret_cast<const char*>(elements.bytes.data()), bytesOf(elements.type, elements.count));
    }
    return bytes;
}

} // namespace dmlref::format
