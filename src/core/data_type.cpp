#include "core/data_type.h"

#include "core/schema.h"

namespace dmlref {

DataType unsignedTypeOf(DataType type) {
    using enum DataType;
    for (const DataType candidate : {Uint4, Uint8, Uint16, Uint32, Uint64}) {
        if (bitsOf(candidate) == bitsOf(type)) {
            return candidate;
        }
    }
    return Unknown;
}

std::string toString(DataType type) {
    return dataTypeEnum().nameOf(static_cast<Index>(type));
}

std::string namesOf(TypeSet types) {
    std::string names;
    for (std::size_t value = 0; value < dataTypeEnum().values.size(); ++value) {
        if (contains(types, static_cast<DataType>(value))) {
            names += (names.empty() ? "" : ", ") + std::string(dataTypeEnum().values[value]);
        }
    }
    return names;
}

} // namespace dmlref
