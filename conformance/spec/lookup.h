// Finds operators by the names that they have elsewhere, and by their text.
#pragma once

#include "spec/notes.h"

namespace dmlref::conformance {

/// A name of an operator.
struct Meaning {
    /// "DirectML", "ONNX", "PyTorch" or "WebNN"
    std::string_view framework;
    std::string name;
    const OperatorSchema* schema;
};

/// All that a name may mean, the likeliest first: one operator for each framework, unless a prefix such as "torch."
/// names the framework. Throws InvalidArgument, with the nearest names, when there is none.
std::vector<Meaning> meaningsOf(const std::string& name);

struct SearchHit {
    const OperatorSchema* schema;
    /// The sentence that holds most of the words.
    std::string sentence;
};

/// The operators whose names, fields and text hold all the words, in any letter case; the closest matches first.
std::vector<SearchHit> search(std::string_view words);

} // namespace dmlref::conformance
