// Reading JSON, with errors that name the place. Only json.cpp needs the whole of nlohmann_json.
#pragma once

#include "core/element.h"
#include "format/files.h"

#include <nlohmann/json_fwd.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace dmlref::format {

/// One value of a parsed document, which it keeps alive. Cheap to copy.
/// A method that meets the wrong kind of value throws FormatError, as in "desc.Sizes[1] is -2: it must be ...".
class Json {
public:
    static constexpr int maxNesting = 64;

    /// Also takes a BOM, comments, trailing commas and Python's bare NaN and Infinity. Refuses a repeated key.
    static Json parse(std::string_view text);
    /// Here, errors start with the path.
    static Json read(const Path& path);

    bool isNull() const;
    bool isFlag() const;
    bool isNumber() const;
    bool isText() const;
    bool isList() const;
    bool isObject() const;

    /// A member of an object. One that is null counts as left out.
    std::optional<Json> find(std::string_view key) const;
    Json operator[](std::string_view key) const;
    /// In alphabetical order.
    std::vector<std::string> keys() const;
    /// Refuses any other key, with a "did you mean".
    void allowKeys(const std::vector<std::string>& allowed) const;

    /// Of a list.
    Index size() const;
    Json at(Index position) const;
    std::vector<Json> items() const;

    std::string text() const;
    /// true, false, 1 or 0.
    bool flag() const;
    /// Also "nan", "inf" and "-inf". Keeps the sign of -0.
    double number() const;
    Index integer(Index lowest, Index highest) const;
    /// Rounded to `type`, to nearest even. Integers are exact, and refused when out of range.
    Scalar scalar(DataType type) const;

    /// A copy of an object, less one member.
    Json without(const std::string& key) const;

    /// As plain JSON on one line.
    std::string dump() const;

    /// The same value, from which the places in messages start.
    Json asRoot() const;
    /// "desc.Sizes[1]". Searches the document, so it is for messages only.
    std::string place() const;
    /// Throws FormatError with the text "<place> is <value>: <rule>".
    [[noreturn]] void refuse(std::string_view rule) const;

private:
    Json(std::shared_ptr<const nlohmann::json> root, const nlohmann::json* value)
        : root_(std::move(root)), value_(value) {}
    void require(bool holds, std::string_view rule) const;

    std::shared_ptr<const nlohmann::json> root_;
    const nlohmann::json* value_;
};

/// Like `within` with the value's place, which is looked up only for an error.
template <typename Body>
auto withinPlaceOf(const Json& value, const Body& body) {
    try {
        return body();
    } catch (const FormatError& error) {
        throw FormatError(value.place() + ": " + error.what());
    }
}

} // namespace dmlref::format
