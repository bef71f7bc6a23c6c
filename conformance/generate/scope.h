#pragma once

#include "core/desc.h"

namespace dmlref::generate {

/// What the backend under test has. A suite stays within it.
struct Scope {
    /// Every tensor has one of these types. None means any of DirectML's.
    TypeSet types = 0;
    /// Whether the tensors of a product may differ in type.
    bool mixesTypes = false;
    Index minRank = 1;
    Index maxRank = 8;
    /// The most elements of one tensor.
    Index maxElements = INT64_MAX;
    bool strides = true;
    /// FusedActivation and ScaleBias.
    bool fusion = true;
    /// Offsets, alignments, and bindings that are in place or owned.
    bool bindings = true;
    bool invalidDescs = true;

    /// Those of DirectML's types, and of the extension types that go with them, that lie within the scope.
    TypeSet typesAmong(TypeSet own) const;
    /// Those of a tensor field that lie within the scope. There may be none.
    TypeSet typesOf(const FieldSchema& field) const;
    /// The rank nearest to `rank` that the field takes, within the scope if there is one there.
    Index nearestRank(const FieldSchema& field, Index rank) const;
    bool admits(const OperatorDesc& desc) const;
    /// Whether some of the operator table is out of reach.
    bool isNarrowed() const;
};

/// Whether the field asks for a second operation in the same kernel.
bool isFusion(const FieldSchema& field);

} // namespace dmlref::generate
