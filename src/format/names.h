// The names that users type: operators, enum values and HRESULTs.
#pragma once

#include "core/schema.h"

#include <optional>
#include <vector>

namespace dmlref::format {

std::string upperCase(std::string_view text);

/// "; did you mean GEMM?" for the candidates nearest to `name`, or "" when none is near.
std::string didYouMean(std::string_view name, const std::vector<std::string>& candidates);

/// "a, b, c"
std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// Takes "gru", "DML_OPERATOR_GRU" or "DML_GRU_OPERATOR_DESC", in any letter case. Null when unknown.
const OperatorSchema* operatorNamed(std::string_view name);

/// didYouMean among the operators, for a name that operatorNamed does not know.
std::string didYouMeanOperator(std::string_view name);

/// "E_INVALIDARG", or "0x80001234" for a code without a known name.
std::string hresultName(std::int32_t code);

/// The inverse of hresultName, in any letter case.
std::optional<std::int32_t> hresultNamed(std::string_view name);

/// didYouMean among the known HRESULTs.
std::string didYouMeanHresult(std::string_view name);

} // namespace dmlref::format
