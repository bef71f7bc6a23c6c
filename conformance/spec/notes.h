// What `dmlref spec` knows of an operator beyond its schema.
#pragma once

#include "format/case.h"

namespace dmlref::conformance {

using Strings = std::vector<std::string>;

/// scripts/codegen/spec.py writes these from the operator table.
struct OperatorNotes {
    /// Separated by spaces.
    const char* onnxNames;
    /// A case without expectations, as JSON.
    const char* example;
};

const OperatorNotes& notesOf(const OperatorSchema& schema);

/// A row of data/equivalents.json: operations of other frameworks that one operator computes.
struct Equivalent {
    OperatorType type;
    /// Names, separated by spaces.
    const char* pytorch;
    const char* webnn;
    const char* onnx;
    /// What makes the operator equal to them, and where it is not. Either may be empty.
    const char* fields;
    const char* differences;

    /// Only the frameworks that have a name.
    std::vector<std::pair<std::string_view, Strings>> namesByFramework() const;
    /// "PyTorch silu: SigmoidInputScale = 1."
    std::string text() const;
};

std::span<const Equivalent> allEquivalents();
std::vector<Equivalent> equivalentsOf(const OperatorSchema& schema);

Strings wordsOf(std::string_view text);

/// The ONNX operators that map to this one.
Strings onnxNamesOf(const OperatorSchema& schema);

/// The other operators that are versions of this one, or serve one of its ONNX operators.
Strings relativesOf(const OperatorSchema& schema);

/// "DML_GEMM_OPERATOR_DESC"
std::string structNameOf(const OperatorSchema& schema);

/// "2_1"
std::string levelName(std::uint32_t level);

/// As in DirectML.h, without the pointer: "DML_TENSOR_DESC", "UINT".
std::string baseTypeOf(const FieldSchema& field);
bool isPointer(const FieldSchema& field);
/// "const UINT*"
std::string cTypeOf(const FieldSchema& field);

Strings fieldNames(const OperatorSchema& schema, FieldSet fields);
Strings typeNames(TypeSet types);
/// What a tensor takes beyond DirectML's types.
TypeSet extensionTypesOf(const FieldSchema& field);

/// The operators that an activation field takes.
Strings fusableInto(const FieldSchema& field);
/// The operators that take this one as an activation.
Strings fusionHostsOf(const OperatorSchema& schema);

/// The table's example, with what the reference kernel computes as its expectation. Undefined elements are ignored.
format::Case workedExample(const OperatorSchema& schema);

} // namespace dmlref::conformance
