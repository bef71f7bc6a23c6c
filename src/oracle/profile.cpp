#include "oracle/profile.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace dmlref::oracle {
namespace {

using model::Allowance;
using model::Allowances;

struct Preset {
    const char* name;
    const char* meaning;
};

constexpr Preset presets[] = {
    {"default", ""},
    {"tf32", "operands=tf32"},
    {"half", "operands=float16, accumulator=float16, intermediates=float16, steps=float16"},
    {"directml", "BATCH_NORMALIZATION FLOAT16: steps=float16; ROI_ALIGN_GRAD FLOAT16: accumulator=float16; "
                 "MULTIHEAD_ATTENTION MULTIHEAD_ATTENTION1 FLOAT16: truncation"},
};

constexpr std::string_view blanks = " \t\r";

/// The parts between separators, without blanks at their ends. Empty ones stay.
std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> parts;
    for (std::size_t first = 0; first <= text.size();) {
        const std::size_t end = std::min(text.find_first_of(separators, first), text.size());
        std::string_view part = text.substr(first, end - first);
        part.remove_prefix(std::min(part.find_first_not_of(blanks), part.size()));
        parts.push_back(part.substr(0, part.find_last_not_of(blanks) + 1));
        first = end + 1;
    }
    return parts;
}

std::string upperCase(std::string_view word) {
    std::string upper;
    for (const char c : word) {
        if (blanks.find(c) == blanks.npos) {
            upper += c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
        }
    }
    return upper;
}

std::string withoutPrefix(std::string word, std::string_view prefix) {
    return word.starts_with(prefix) ? word.substr(prefix.size()) : word;
}

TypeSet typeNamed(std::string_view word) {
    const std::string name = withoutPrefix(upperCase(word), "DML_TENSOR_DATA_TYPE_");
    for (std::uint32_t value = 0; value < 32; ++value) {
        const auto type = static_cast<DataType>(value);
        if (bitsOf(type) != 0 && toString(type) == name) {
            return typeSet({type});
        }
    }
    return 0;
}

std::string quoted(std::string_view word) {
    constexpr std::size_t mostShown = 60;
    return fmt::format("\"{}{}\"", word.substr(0, mostShown), word.size() > mostShown ? "..." : "");
}

} // namespace

Profile::Profile(Allowances allowances) {
    add({.allowances = allowances});
}

Profile Profile::parse(std::string_view text) {
    constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
    text.remove_prefix(text.starts_with(byteOrderMark) ? byteOrderMark.size() : 0);
    require(text.find('\0') == text.npos, "The profile", "not UTF-8 text", "it holds zero bytes, as UTF-16 does");
    Profile profile;
    const std::vector<std::string_view> lines = split(text, "\n");
    for (std::size_t line = 0; line < lines.size(); ++line) {
        const std::string place = lines.size() > 1 ? fmt::format("line {} of the profile", line + 1) : "the profile";
        // A carriage return alone ends a line too, and with it a comment.
        for (const std::string_view part : split(lines[line], "\r")) {
            for (const std::string_view declaration : split(part.substr(0, part.find('#')), ";")) {
                profile.parseDeclaration(declaration, place);
            }
        }
    }
    return profile;
}

void Profile::parseDeclaration(std::string_view text, const std::string& place) {
    Declaration declaration;
    const std::size_t colon = text.find(':');
    for (const std::string_view word : split(colon == text.npos ? "" : text.substr(0, colon), " \t,")) {
        if (const OperatorSchema* schema = findOperator(withoutPrefix(upperCase(word), "DML_OPERATOR_"))) {
            declaration.operators.push_back(schema->type);
        } else if (!word.empty()) {
            require(typeNamed(word) != 0, "A word in " + place, quoted(word),
                    "before a colon stand operators, such as GEMM, and types, such as FLOAT16");
            declaration.types |= typeNamed(word);
        }
    }
    for (const std::string_view word : split(text.substr(colon + 1), ",")) {
        const auto isNamed = [&](const char* name) { return upperCase(name) == upperCase(word); };
        const std::span<const char* const> names = model::allowanceNames();
        const auto allowance = std::find_if(names.begin(), names.end(), isNamed);
        const auto* preset =
            std::find_if(std::begin(presets), std::end(presets), [&](const Preset& row) { return isNamed(row.name); });
        if (allowance != names.end()) {
            declaration.allowances =
                declaration.allowances | Allowances{static_cast<Allowance>(allowance - names.begin())};
        } else if (preset != std::end(presets)) {
            for (const Declaration& part : parse(preset->meaning).declarations_) {
                const bool selects = !part.operators.empty();
                require(!selects || colon == text.npos, "A word in " + place, quoted(word),
                        "this preset names its own operators, so it cannot follow a colon");
                add(selects ? part : Declaration{declaration.operators, declaration.types, part.allowances});
            }
        } else {
            require(word.empty(), "A word in " + place, quoted(word), "it must be {}", help());
        }
    }
    add(std::move(declaration));
}

std::string Profile::help() {
    return fmt::format("a preset (default, tf32, half, directml) or an allowance ({})",
                       fmt::join(model::allowanceNames(), ", "));
}

void Profile::add(Declaration declaration) {
    std::vector<OperatorType>& operators = declaration.operators;
    std::sort(operators.begin(), operators.end());
    operators.erase(std::unique(operators.begin(), operators.end()), operators.end());
    for (Declaration& known : declarations_) {
        if (known.operators == operators && known.types == declaration.types) {
            known.allowances = known.allowances | declaration.allowances;
            return;
        }
    }
    if (!declaration.allowances.empty()) {
        declarations_.push_back(std::move(declaration));
    }
}

Profile Profile::operator|(const Profile& other) const {
    Profile both = *this;
    for (const Declaration& declaration : other.declarations_) {
        both.add(declaration);
    }
    return both;
}

Allowances Profile::inForce(const OperatorDesc& desc) const {
    TypeSet types = 0;
    for (const FieldValue& field : desc.fields) {
        for (const TensorDesc& tensor : field.tensors) {
            types |= bitsOf(tensor.type) != 0 ? typeSet({tensor.type}) : 0;
        }
    }
    Allowances allowances;
    for (const Declaration& declaration : declarations_) {
        const std::vector<OperatorType>& operators = declaration.operators;
        if ((operators.empty() || std::binary_search(operators.begin(), operators.end(), desc.type())) &&
            (declaration.types == 0 || (declaration.types & types) != 0)) {
            allowances = allowances | declaration.allowances;
        }
    }
    return allowances;
}

std::string Profile::text() const {
    std::vector<std::string> parts;
    for (const Declaration& declaration : declarations_) {
        std::vector<std::string> selectors;
        for (const OperatorType type : declaration.operators) {
            selectors.emplace_back(schemaOf(type).name);
        }
        if (declaration.types != 0) {
            selectors.push_back(namesOf(declaration.types));
        }
        parts.push_back(fmt::format("{}{}{}", fmt::join(selectors, " "), selectors.empty() ? "" : ": ",
                                    declaration.allowances.text()));
    }
    return parts.empty() ? "default" : fmt::format("{}", fmt::join(parts, "; "));
}

} // namespace dmlref::oracle
