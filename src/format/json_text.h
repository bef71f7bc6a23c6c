// Writing JSON. Values are text from the start, so that every number is spelled for its own type.
#pragma once

#include "core/element.h"

#include <vector>

namespace dmlref::format {

/// Quoted and escaped. Bytes that are not UTF-8 become U+FFFD.
std::string jsonString(std::string_view text);

/// A short decimal that reads back as the same bits: 0.1, -0.0, 18446744073709551615; or nan, inf, -inf.
std::string decimalText(Scalar value);

/// decimalText, with quotes around "nan", "inf" and "-inf".
std::string jsonNumber(Scalar value);
std::string jsonNumber(double value);

/// Of items that are JSON already. With an indent of 0 or more, one item to a line.
std::string jsonList(const std::vector<std::string>& items, int indent = -1);

/// The indent for a value inside a list or object that has `indent`.
constexpr int nestedIndent(int indent) {
    return indent < 0 ? indent : indent + 2;
}

/// Keeps its members in the order they were added.
class JsonObject {
public:
    /// `json` is JSON already.
    JsonObject& add(std::string_view key, std::string_view json);
    /// Adds a string, unless it is empty.
    JsonObject& addText(std::string_view key, std::string_view text);

    bool empty() const { return members_.empty(); }
    /// With an indent of 0 or more, one member to a line; the indent is that of the closing brace.
    std::string text(int indent = -1) const;

private:
    std::vector<std::string> members_;
};

} // namespace dmlref::format
