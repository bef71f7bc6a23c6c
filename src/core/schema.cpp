#include "core/schema.h"

namespace dmlref {

std::string EnumSchema::nameOf(Index value) const {
    if (value < 0 || value >= valueCount(Extensions::Allowed)) {
        return std::to_string(value);
    }
    return value < std::ssize(values) ? values[value] : extensions[value - std::ssize(values)];
}

Index OperatorSchema::indexOf(std::string_view fieldName) const {
    for (Index index = 0; index < std::ssize(fields); ++index) {
        if (fields[index].name == fieldName) {
            return index;
        }
    }
    return -1;
}

Index OperatorSchema::scalarTypeField() const {
    for (Index index = 0; index < std::ssize(fields); ++index) {
        if (fields[index].enumeration == &dataTypeEnum()) {
            return index;
        }
    }
    return -1;
}

const EnumSchema& dataTypeEnum() {
    return allEnums().front();
}

const OperatorSchema& schemaOf(OperatorType type) {
    const auto id = static_cast<std::size_t>(type);
    require(id >= 1 && id <= allOperators().size(), "Type", id, "it must be a DML_OPERATOR_TYPE from 1 to {}",
            allOperators().size());
    return allOperators()[id - 1];
}

const OperatorSchema* findOperator(std::string_view name) {
    for (const OperatorSchema& schema : allOperators()) {
        if (schema.name == name || (!name.empty() && schema.alias == name)) {
            return &schema;
        }
    }
    return nullptr;
}

} // namespace dmlref
