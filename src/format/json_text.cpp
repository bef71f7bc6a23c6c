#include "format/json_text.h"

#include "format/names.h"

#include <charconv>
#include <cmath>

namespace dmlref::format {
namespace {

/// Whether `text`, read as every JSON reader does, through a double, gives `value` again.
bool readsBackAs(const std::string& text, Scalar value) {
    double parsed = 0;
    std::from_chars(text.data(), text.data() + text.size(), parsed);
    return Scalar::of(value.type, parsed).as<double>() == value.as<double>();
}

std::string enclosed(char opening, const std::vector<std::string>& items, int indent, char closing) {
    if (indent < 0 || items.empty()) {
        return opening + joined(items) + closing;
    }
    const std::string line = '\n' + std::string(indent, ' ');
    return opening + line + "  " + joined(items, ',' + line + "  ") + line + closing;
}

} // namespace

std::string decimalText(Scalar value) {
    if (!isFloat(value.type)) {
        return isSignedInteger(value.type) ? std::to_string(value.as<Index>())
                                           : std::to_string(value.as<std::uint64_t>());
    }
    const auto number = value.as<double>();
    if (std::isnan(number)) {
        return "nan";
    }
    if (number == 0 && std::signbit(number)) {
        return "-0.0"; // many readers take "-0" for an integer
    }
    // A narrow float is spelled like the float32 of the same value, which shows what it really holds.
    const std::string text =
        value.type == DataType::Float64 ? fmt::format("{}", number) : fmt::format("{}", static_cast<float>(number));
    return value.type != DataType::Float32 || readsBackAs(text, value) ? text : fmt::format("{}", number);
}

std::string jsonNumber(Scalar value) {
    const std::string text = decimalText(value);
    return isFloat(value.type) && !std::isfinite(value.as<double>()) ? '"' + text + '"' : text;
}

std::string jsonNumber(double value) {
    return jsonNumber(Scalar::of(DataType::Float64, value));
}

std::string jsonList(const std::vector<std::string>& items, int indent) {
    return enclosed('[', items, indent, ']');
}

JsonObject& JsonObject::add(std::string_view key, std::string_view json) {
    members_.push_back(jsonString(key).append(": ").append(json));
    return *this;
}

JsonObject& JsonObject::addText(std::string_view key, std::string_view text) {
    return text.empty() ? *this : add(key, jsonString(text));
}

std::string JsonObject::text(int indent) const {
    return enclosed('{', members_, indent, '}');
}

} // namespace dmlref::format
