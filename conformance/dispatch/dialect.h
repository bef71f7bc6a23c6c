// Where DxDispatch reads more leniently than a case file may be written.
#pragma once

#include "core/desc.h"
#include "format/json.h"

namespace dmlref::conformance::dxdispatch {

/// DxDispatch ignores keys that it does not know. A misspelt optional tensor is then absent, so they get a warning.
void warnOfOtherKeys(const format::Json& object, const std::vector<std::string>& known);

/// From an object with "type" or "Type", whose fields are under "desc" or "Desc", or else beside `otherKeys`.
OperatorDesc readOperator(const format::Json& object, std::vector<std::string> otherKeys);

/// ".NPY" for "a.npy".
std::string upperExtension(const format::Path& path);
bool isImage(const format::Path& path);

/// A path as a model spells it, perhaps with backslashes.
format::Path pathOf(const format::Json& text);

} // namespace dmlref::conformance::dxdispatch
