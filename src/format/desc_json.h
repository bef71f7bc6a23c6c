// Descs in the vocabulary of DxDispatch's models. Reading checks the form only: an invalid desc must reach
// CreateOperator, whose refusal is under test.
#pragma once

#include "core/desc.h"
#include "format/json.h"

namespace dmlref::format {

/// An enum value by its full name, without its type's prefix (both in any letter case), or as a number.
Index readEnum(const Json& value, const EnumSchema& enumeration);
DataType readDataType(const Json& value);

/// DML_EXECUTION_FLAGS: a name or a list of names.
std::uint32_t readExecutionFlags(const Json& value);
std::string executionFlagsJson(std::uint32_t flags);

TensorDesc readTensorDesc(const Json& value);
std::string tensorDescJson(const TensorDesc& tensor);

/// From the members "type" and "desc" of a case, a graph's node or a DxDispatch dispatchable.
OperatorDesc readOperatorDesc(const Json& type, const Json& desc);
/// "DML_OPERATOR_GEMM", without quotes.
std::string operatorTypeName(const OperatorDesc& desc);
/// The value of "desc". The indent is as for JsonObject::text.
std::string operatorDescJson(const OperatorDesc& desc, int indent = -1);

} // namespace dmlref::format
