#include "format/json.h"

#include "format/json_text.h"
#include "format/names.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace dmlref::format {
namespace {

using Value = nlohmann::json;

/// The length of the string or comment that `rest` starts with; else 1.
std::size_t tokenLength(std::string_view rest) {
    std::size_t length = 1;
    if (rest[0] == '"') {
        while (length < rest.size() && rest[length] != '"') {
            length += rest[length] == '\\' ? 2 : 1;
        }
        ++length;
    } else if (rest.starts_with("//")) {
        length = rest.find_first_of("\r\n");
    } else if (rest.starts_with("/*")) {
        length = std::min(rest.find("*/", 2), rest.size()) + 2;
    }
    return std::min(length, rest.size());
}

/// Blanks DxDispatch's trailing commas and quotes Python's NaN and Infinity, which the parser refuses.
std::string withoutDialect(std::string_view text) {
    std::string clean;
    clean.reserve(text.size());
    char last = '['; // the last character outside blanks and comments
    std::size_t comma = std::string::npos;
    while (!text.empty()) {
        const char first = text[0];
        std::string_view token = text.substr(0, first == '"' || first == '/' ? tokenLength(text) : 1);
        const std::size_t start = clean.size();
        for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
            if (first == word[0] && text.starts_with(word)) {
                token = word;
                clean.append(1, '"').append(word).append(1, '"');
            }
        }
        if (clean.size() == start) {
            clean += token;
        }
        text.remove_prefix(token.size());
        if (first == '/' || first == ' ' || first == '\t' || first == '\r' || first == '\n') {
            continue;
        }
        if ((first == ']' || first == '}') && comma != std::string::npos) {
            clean[comma] = ' ';
        }
        comma = first == ',' && last != '[' && last != '{' ? start : std::string::npos;
        last = first;
    }
    return clean;
}

std::string withKey(const std::string& place, std::string_view key) {
    return fmt::format("{}{}{}", place, place.empty() ? "" : ".", key);
}

std::optional<std::string> placeOf(const Value* target, const Value& value, const std::string& place) {
    if (&value == target) {
        return place;
    }
    std::size_t position = 0;
    for (auto child = value.begin(); value.is_structured() && child != value.end(); ++child, ++position) {
        if (&*child != target && !child->is_structured()) {
            continue;
        }
        const std::string next =
            value.is_array() ? fmt::format("{}[{}]", place, position) : withKey(place, child.key());
        if (auto found = placeOf(target, *child, next)) {
            return found;
        }
    }
    return std::nullopt;
}

/// Builds the document as the library would, but for the limit on nesting and the refusal of repeated keys.
/// The method names are those of the library's SAX interface.
class Builder {
public:
    explicit Builder(Value& root) : root_(root), next_(&root) {}

    bool null() { return add(nullptr); }
    bool boolean(bool value) { return add(value); }
    /// Only a number with a minus sign arrives here.
    bool number_integer(std::int64_t value) { return value == 0 ? add(-0.0) : add(value); }
    bool number_unsigned(std::uint64_t value) { return add(value); }
    bool number_float(double value, const std::string&) { return add(value); }
    bool string(std::string& value) { return add(std::move(value)); }
    bool binary(Value::binary_t&) { return false; }
    bool start_object(std::size_t) { return open(Value::object()); }
    bool start_array(std::size_t) { return open(Value::array()); }
    bool end_object() { return close(); }
    bool end_array() { return close(); }

    bool key(std::string& name) {
        const auto [member, isNew] = open_.back()->get_ref<Value::object_t&>().try_emplace(name);
        next_ = &member->second;
        if (!isNew) {
            throw FormatError(*placeOf(next_, root_, "") + " is given twice");
        }
        return true;
    }

    bool parse_error(std::size_t, const std::string&, const std::exception& error) {
        constexpr std::size_t maxLength = 300;
        const std::string_view message = error.what(); // "[json.exception.parse_error.101] parse error at line ..."
        throw FormatError(fmt::format("not JSON in UTF-8: {}", message.substr(message.find("] ") + 2, maxLength)));
    }

private:
    bool add(Value value) {
        if (!open_.empty() && open_.back()->is_array()) {
            next_ = &open_.back()->get_ref<Value::array_t&>().emplace_back();
        }
        next_->swap(value);
        return true;
    }

    bool open(Value container) {
        if (open_.size() == Json::maxNesting) {
            throw FormatError(fmt::format("lists and objects may be nested at most {} deep", Json::maxNesting));
        }
        add(std::move(container));
        open_.push_back(next_);
        return true;
    }

    bool close() {
        open_.pop_back();
        return true;
    }

    Value& root_;
    Value* next_;
    std::vector<Value*> open_;
};

std::string describe(const Value& value) {
    constexpr std::size_t maxLength = 80;
    if (value.is_structured()) {
        return value.is_array() ? fmt::format("a list of {}", value.size()) : "an object";
    }
    if (value.is_string()) {
        const auto& text = value.get_ref<const std::string&>();
        return jsonString(text.size() > maxLength ? text.substr(0, maxLength) + "..." : text);
    }
    return value.dump();
}

} // namespace

std::string jsonString(std::string_view text) {
    return Value(std::string(text)).dump(-1, ' ', false, Value::error_handler_t::replace);
}

Json Json::parse(std::string_view text) {
    requireUtf8(text);
    const auto root = std::make_shared<Value>();
    Builder builder(*root);
    Value::sax_parse(withoutDialect(text), &builder, Value::input_format_t::json, /*strict=*/true,
                     /*ignore_comments=*/true);
    return {root, root.get()};
}

Json Json::read(const Path& path) {
    const std::string text = readFile(path);
    return within(path.string(), [&] { return parse(text); });
}

bool Json::isNull() const {
    return value_->is_null();
}

bool Json::isFlag() const {
    return value_->is_boolean();
}

bool Json::isNumber() const {
    return value_->is_number();
}

bool Json::isText() const {
    return value_->is_string();
}

bool Json::isList() const {
    return value_->is_array();
}

bool Json::isObject() const {
    return value_->is_object();
}

std::optional<Json> Json::find(std::string_view key) const {
    require(isObject(), "it must be an object");
    const auto member = value_->find(key);
    return member == value_->end() || member->is_null() ? std::nullopt : std::optional(Json(root_, &*member));
}

Json Json::operator[](std::string_view key) const {
    if (const std::optional<Json> member = find(key)) {
        return *member;
    }
    throw FormatError(withKey(place(), key) + " is missing");
}

std::vector<std::string> Json::keys() const {
    require(isObject(), "it must be an object");
    std::vector<std::string> names;
    for (const auto& member : value_->get_ref<const Value::object_t&>()) {
        names.push_back(member.first);
    }
    return names;
}

void Json::allowKeys(const std::vector<std::string>& allowed) const {
    std::vector<std::string_view> sorted(allowed.begin(), allowed.end()); // a graph may have thousands
    std::sort(sorted.begin(), sorted.end());
    for (const std::string& key : keys()) {
        if (!std::binary_search(sorted.begin(), sorted.end(), key)) {
            const std::string hint = didYouMean(key, allowed);
            throw FormatError(withKey(place(), key) + " is an unknown key" +
                              (hint.empty() && !allowed.empty() ? "; the keys here are " + joined(allowed) : hint));
        }
    }
}

Index Json::size() const {
    require(isList(), "it must be a list");
    return static_cast<Index>(value_->size());
}

Json Json::at(Index position) const {
    require(position < size(), "it is too short");
    return {root_, &(*value_)[position]};
}

std::vector<Json> Json::items() const {
    std::vector<Json> all;
    for (Index position = 0; position < size(); ++position) {
        all.push_back(at(position));
    }
    return all;
}

std::string Json::text() const {
    require(isText(), "it must be a string");
    return value_->get_ref<const std::string&>();
}

bool Json::flag() const {
    require(isFlag() || (isNumber() && (number() == 0 || number() == 1)), "it must be true or false");
    return isFlag() ? value_->get<bool>() : number() == 1;
}

double Json::number() const {
    if (isNumber()) {
        return value_->get<double>();
    }
    const std::string word = isText() ? upperCase(text()) : "";
    const bool isSigned = word.starts_with('-') || word.starts_with('+');
    const std::string magnitude = word.substr(isSigned ? 1 : 0);
    require(magnitude == "NAN" || magnitude == "INF" || magnitude == "INFINITY",
            R"(it must be a number, "nan", "inf" or "-inf")");
    return std::copysign(magnitude == "NAN" ? NAN : INFINITY, word[0] == '-' ? -1.0 : 1.0);
}

Index Json::integer(Index lowest, Index highest) const {
    const bool isWhole = isNumber() && number() == std::trunc(number()) && std::abs(number()) < 0x1p63;
    const Index whole = isWhole ? value_->get<Index>() : 0;
    if (!isWhole || whole < lowest || whole > highest) {
        refuse(fmt::format("it must be a whole number from {} to {}", lowest, highest));
    }
    return whole;
}

Scalar Json::scalar(DataType type) const {
    // JavaScript can write a 64-bit integer only as a string.
    if (isText() && !text().empty() && text().find_first_not_of("-0123456789") == std::string::npos) {
        return withinPlaceOf(*this, [&] { return parse(text()).scalar(type); });
    }
    if (isFlag()) {
        return Scalar::of<Index>(type, flag() ? 1 : 0);
    }
    if (value_->is_number_unsigned()) {
        const auto whole = value_->get<std::uint64_t>();
        if (isFloat(type) || whole <= highestOf(type)) {
            return Scalar::of(type, whole);
        }
    } else if (value_->is_number_integer()) {
        const auto whole = value_->get<Index>();
        if (isFloat(type) || whole >= lowestOf(type)) {
            return Scalar::of(type, whole);
        }
    } else if (isFloat(type)) {
        return Scalar::of(type, number());
    } else if (isNumber()) {
        const double whole = number() - std::remainder(number(), 1.0);
        if (whole >= static_cast<double>(lowestOf(type)) && whole <= static_cast<double>(highestOf(type))) {
            if (std::abs(whole) < 0x1p53) {
                return Scalar::of(type, whole);
            }
            refuse(fmt::format("so large an integer must lie within {} and be written without a point or an exponent",
                               type));
        }
    }
    refuse(fmt::format("{} holds whole numbers from {} to {}", type, lowestOf(type), highestOf(type)));
}

Json Json::without(const std::string& key) const {
    require(isObject(), "it must be an object");
    const auto copy = std::make_shared<Value>(*value_);
    copy->erase(key);
    return {copy, copy.get()};
}

std::string Json::dump() const {
    return value_->dump();
}

Json Json::asRoot() const {
    return {std::shared_ptr<const Value>(root_, value_), value_};
}

std::string Json::place() const {
    return *placeOf(value_, *root_, "");
}

void Json::refuse(std::string_view rule) const {
    const std::string where = place();
    throw FormatError(fmt::format("{} is {}: {}", where.empty() ? "it" : where, describe(*value_), rule));
}

void Json::require(bool holds, std::string_view rule) const {
    if (!holds) {
        refuse(rule);
    }
}

} // namespace dmlref::format
