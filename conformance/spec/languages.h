// Desc structs for callers in other languages.
#pragma once

#include "spec/notes.h"

namespace dmlref::conformance {

/// How a language declares a type with members. In each text, <type> stands for the declared type's name, <name> for a
/// member's, <value> for its type or its number, and <index> for its position.
struct Declaration {
    std::string_view open;
    std::string_view member;
    std::string_view close;
};

struct Language {
    std::string_view name;
    std::string_view comment;
    std::string_view prologue;
    std::string_view epilogue;
    /// Its names for those of `primitiveTypes`, separated by spaces.
    std::string_view primitives;
    /// To anything, to one <value>, and to an array of them. Each may be null.
    std::string_view opaquePointer;
    std::string_view pointer;
    std::string_view arrayPointer;
    Declaration enumeration;
    Declaration structure;
    Declaration overlay;
    /// The field names that are keywords, and how to write such a <name>.
    std::string_view keywords = "";
    std::string_view escape = "";
};

inline constexpr std::string_view primitiveTypes = "INT8 UINT8 INT16 UINT16 INT UINT INT64 UINT64 FLOAT DOUBLE BOOL";

std::span<const Language> allLanguages();

/// A source file with the operators' desc structs and every type that a caller needs to fill them.
std::string declarationsIn(const Language& language, std::span<const OperatorSchema* const> operators);

} // namespace dmlref::conformance
