#include "core/data_type.h"

#include "core/schema.h"

#include <bit>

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
    for (; types != 0; types &= types - 1) {
        names += (names.empty() ? "" : ", ") + toString(static_cast<DataType>(std::countr_zero(types)));
    }
    return names;
}

} // namespace dmlref
